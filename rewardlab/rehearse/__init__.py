"""Whether a learner can pick a reward up: real GRPO on a tiny policy, across seeds."""

from rewardlab.rehearse.comparison import compare
from rewardlab.rehearse.runner import rehearse

__all__ = ["compare", "rehearse"]
