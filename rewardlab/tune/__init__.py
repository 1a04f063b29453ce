"""Search for the terms and weights of a game's reward whose greedy player scores most."""

from rewardlab.tune.runner import tune

__all__ = ["tune"]
