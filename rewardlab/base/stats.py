"""Means with their intervals."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray


def ci95(values: Sequence[float] | NDArray[np.float64], comparisons: int = 1) -> list[float] | None:
    """Return a symmetric 95% interval for the mean of the values, or None if there is only one value.

    It is Student's, which is too narrow for wins and losses and has no width for equal values. So where there are at
    most two distinct values it also covers Clopper and Pearson's. If all are equal, the value not yet seen is taken
    to lie as far from them as they do from 0, or 1 away from 0 itself. With `comparisons`, that many such
    intervals all hold together 95% of the time.
    """
    from scipy.special import betaincinv, stdtrit  # Slow to import, and worker processes seldom need it.

    if (count := len(values)) < 2:
        return None
    tail = 0.025 / comparisons
    mean, margin = np.mean(values), stdtrit(count - 1, 1 - tail) * np.std(values, ddof=1) / count**0.5
    distinct, times = np.unique(values, return_counts=True)
    if len(distinct) <= 2:
        span, most = distinct[-1] - distinct[0] or abs(distinct[0]) or 1, times.max()
        margin = max(margin, span * (most / count - betaincinv(most, count - most + 1, tail)))
    return [float(mean - margin), float(mean + margin)]


def share_ci95(shares: Sequence[float]) -> list[float] | None:
    """Return a 95% interval for the mean of values from 0 to 1, such as accuracies. The interval stays in that range.

    It is Clopper and Pearson's, with the sum as the count. No such values vary more than wins and losses do.
    """
    from scipy.special import betaincinv

    if len(shares) < 2:
        return None
    wins, losses = sum(shares), len(shares) - sum(shares)
    low = betaincinv(wins, losses + 1, 0.025) if wins > 0 else 0
    return [float(low), float(betaincinv(wins + 1, losses, 0.975) if losses > 0 else 1)]


def with_margin(mean: float | None, interval: Sequence[float] | None = None) -> str:
    """Format a mean with half of its interval, as in `1,934 ± 12` or `0.35 ± 0.02`."""
    if mean is None:
        return "–"
    margin = (interval[1] - interval[0]) / 2 if interval else 0
    form = ",.0f" if max(abs(mean), margin) >= 100 else "z.2f"
    return f"{mean:{form}} ± {margin:{form}}" if interval else f"{mean:{form}}"
