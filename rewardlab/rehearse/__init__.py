"""Find out whether a reward can be learned, by running real GRPO on a tiny policy with several seeds."""

from rewardlab.rehearse.comparison import compare
from rewardlab.rehearse.runner import rehearse

__all__ = ["compare", "rehearse"]
