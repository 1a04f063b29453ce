"""A model in full games: measured beside the baselines, or watched."""

from rewardlab.evaluation.games import evaluate
from rewardlab.evaluation.watching import Frame, play

__all__ = ["Frame", "evaluate", "play"]
