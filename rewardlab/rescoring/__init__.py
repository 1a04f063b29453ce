"""Score replies from a file, an old run or another trainer's log, without a model."""

from rewardlab.rescoring.runner import score_replies

__all__ = ["score_replies"]
