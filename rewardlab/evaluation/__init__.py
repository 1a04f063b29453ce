"""A model in full games: measured beside the baselines, watched, or taken away."""

from rewardlab.evaluation.games import evaluate
from rewardlab.evaluation.takeaway import load_player
from rewardlab.evaluation.watching import Frame, play

__all__ = ["Frame", "evaluate", "load_player", "play"]
