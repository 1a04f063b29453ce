"""Evaluate a model in full games beside the baselines, watch it play, or export it."""

from rewardlab.evaluation.games import evaluate
from rewardlab.evaluation.takeaway import load_player
from rewardlab.evaluation.watching import Frame, play

__all__ = ["Frame", "evaluate", "load_player", "play"]
