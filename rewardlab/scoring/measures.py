"""Gain, and means with their intervals."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rewardlab.scoring.advantages import exceeds

Numbers = Sequence[float] | NDArray[np.float64]


def gain(earned: NDArray[np.float64], by_action: NDArray[np.float64]) -> dict[str, Any]:
    """How far a policy is from guessing (0) to the best action (1), with an interval over the boards.

    `earned` holds the policy's reward on each board, and `by_action` every action's. A reply that no
    term scores counts as 0. There is no gain if no action ever beats another.
    """
    table = np.nan_to_num(by_action)
    uniform, best = table.mean(1), table.max(1)
    if not exceeds(best.mean(), uniform.mean()):
        return {"gain": None, "gain_ci95": None}
    won, room = np.nan_to_num(earned) - uniform, best - uniform
    ratio = float(won.mean() / room.mean())
    # The delta method: to first order, a ratio of means varies as the mean of these values.
    return {"gain": ratio, "gain_ci95": ci95(ratio + (won - ratio * room) / room.mean())}


def ci95(values: Numbers) -> list[float] | None:
    """The ends of Student's 95% interval for the mean. One value has none."""
    from scipy.special import stdtrit  # Slow to import, and worker processes never need it.

    if len(values) < 2:
        return None
    margin = stdtrit(len(values) - 1, 0.975) * np.std(values, ddof=1) / len(values) ** 0.5
    return [float(np.mean(values) - margin), float(np.mean(values) + margin)]


def with_margin(mean: float | None, interval: Sequence[float] | None = None) -> str:
    """A figure for people: `1,934 ± 12` or `0.35 ± 0.02`."""
    if mean is None:
        return "–"
    margin = (interval[1] - interval[0]) / 2 if interval else 0
    form = ",.0f" if max(abs(mean), margin) >= 100 else "z.2f"
    return f"{mean:{form}} ± {margin:{form}}" if interval else f"{mean:{form}}"
