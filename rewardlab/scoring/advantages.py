"""The weighted sum, and TRL's advantages, in NumPy. Throughout, NaN stands for a reward that does not apply."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from rewardlab.recipe.schema import Recipe
from rewardlab.recipe.training_keys import Train

Floats = NDArray[np.float64]

# Differences below this share of the reward (or of 1) are float noise, and count as ties.
TIE = 1e-9


def progress_at(step: int, steps: int) -> float:
    """Return the share of training that is done: 0 at step 0, and 1 at the last step."""
    return min(1.0, step / max(1, steps - 1))


def weights_at(recipe: Recipe, progress: float | Floats) -> Floats:
    """Return each term's weight at this progress. For an array of progresses, the terms are the last axis."""
    start, end = np.array([term.weight_ends for term in recipe.rewards.values()]).T
    weights: Floats = start + np.multiply.outer(progress, end - start)
    return weights


def totals(raw: Floats, weights: Floats) -> Floats:
    """Add up the weighted terms on the last axis.

    A missing term counts as 0, unless all of a reply's terms are missing.
    """
    missing = np.isnan(raw)
    if not missing.any():
        return np.asarray((raw * weights).sum(-1))
    return np.where(missing.all(-1), np.nan, (np.where(missing, 0, raw) * weights).sum(-1))


def settled(raw: Floats, train: Train, like: Floats | None = None) -> Floats:
    """Replace each None in raw rewards of shape (groups, replies, terms) with a value that gives the same advantages.

    A reply that no term scores is neither better nor worse than its group, so it gets the group's mean. So does any
    missing term under `normalize_then_sum`. Elsewhere that counts as 0. `like` holds other groups to take means from.
    """
    if not np.isnan(raw).any():
        return raw

    def zeroed(values: Floats) -> Floats:
        neutral = True if train.scaling == "normalize_then_sum" else np.isnan(values).all(-1, keepdims=True)
        return np.where(np.isnan(values) & np.logical_not(neutral), 0, values)

    values = zeroed(raw)
    return np.where(np.isnan(values), _mean(values if like is None else zeroed(like), 1), values)


def advantages(raw: Floats, weights: Floats, train: Train) -> Floats:
    """Compute advantages as TRL does.

    `raw` has the shape (groups, replies, terms), and the result (groups, replies).
    """
    if train.scaling == "normalize_then_sum":
        normalised = np.nan_to_num(_centred(raw, 1) / (_deviation(raw, 1) + 1e-4))
        rewards = totals(np.where(np.isnan(raw), np.nan, normalised), weights)
        return np.nan_to_num(_centred(rewards, None) / (_deviation(rewards, None) + 1e-4))
    rewards = totals(raw, weights)
    if train.scale_rewards == "none":
        return np.nan_to_num(_centred(rewards, 1))
    deviation = _deviation(rewards, 1 if train.scale_rewards == "group" else None)
    return np.nan_to_num(_centred(rewards, 1) / (deviation + 1e-4))


def mean_total(rewards: Floats) -> float:
    """Return the mean over the replies that have a total."""
    return float(_mean(rewards, None).item())


def exceeds(first: Any, second: Any) -> Any:
    """Tell whether `first` is greater by more than float noise."""
    return first - second > TIE * (1 + abs(first))


def flat(rewards: Floats) -> NDArray[np.bool_]:
    """Tell whether all the rewards that apply along the last axis tie."""
    return ~np.asarray(exceeds(np.fmax.reduce(rewards, -1), np.fmin.reduce(rewards, -1)), np.bool_)


def separates(raw: Floats, train: Train) -> NDArray[np.bool_]:
    """Tell for each board and term whether the term pays some actions differently.

    `raw` is (boards, actions, terms).
    """
    return ~flat(settled(raw, train).swapaxes(1, 2))


def _count(values: Floats, axis: int | None) -> Any:
    return (~np.isnan(values)).sum(axis, keepdims=True)


def _mean(values: Floats, axis: int | None) -> Floats:
    mean: Floats = np.nansum(values, axis, keepdims=True) / np.maximum(_count(values, axis), 1)
    return mean


def _centred(values: Floats, axis: int | None) -> Floats:
    return values - _mean(values, axis)


def _deviation(values: Floats, axis: int | None) -> Floats:
    """Return the sample standard deviation. As in TRL, it is NaN for fewer than two values."""
    count = _count(values, axis)
    squares = np.nansum(_centred(values, axis) ** 2, axis, keepdims=True)
    variance: Floats = squares / np.where(count > 1, count - 1, np.nan)
    return np.sqrt(variance)
