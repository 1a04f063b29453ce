"""Score replies without a model: typed ones, or those of a file, an old run or another trainer's log."""

from rewardlab.rescoring.runner import score_replies
from rewardlab.rescoring.typed import score_typed

__all__ = ["score_replies", "score_typed"]
