"""What a reward prefers and how well that plays, in seconds and without a learner."""

from rewardlab.audit.runner import audit

__all__ = ["audit"]
