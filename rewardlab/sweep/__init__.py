"""A grid of overrides across seeds, on any rung, ranked with paired intervals."""

from rewardlab.sweep.runner import sweep

__all__ = ["sweep"]
