"""TRL's advantages, in NumPy. Throughout, NaN stands for a reward that does not apply."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rewardlab.recipe.schema import Train

Floats = NDArray[np.float64]

# Differences below this share of the reward (or of 1) are float noise, and count as ties.
TIE = 1e-9


def totals(raw: Floats, weights: Sequence[float]) -> Floats:
    """The weighted sum over the last axis. A missing term is 0 beside one that applies."""
    return np.where(np.isnan(raw).all(-1), np.nan, np.nansum(raw * np.asarray(weights), -1))


def advantages(raw: Floats, weights: Sequence[float], train: Train) -> Floats:
    """Advantages of shape (groups, replies) for one batch of raw rewards (groups, replies, terms)."""
    if train.scaling == "normalize_then_sum":
        rewards = totals(_centred(raw, 1) / (_deviation(raw, 1) + 1e-4), weights)
        return np.nan_to_num(_centred(rewards, None) / (_deviation(rewards, None) + 1e-4))
    rewards = totals(raw, weights)
    if train.scale_rewards == "none":
        return np.nan_to_num(_centred(rewards, 1))
    deviation = _deviation(rewards, 1 if train.scale_rewards == "group" else None)
    return np.nan_to_num(_centred(rewards, 1) / (deviation + 1e-4))


def exceeds(first: Any, second: Any) -> Any:
    """Whether `first` is greater by more than float noise."""
    return first - second > TIE * (1 + abs(first))


def flat(rewards: Floats) -> NDArray[np.bool_]:
    """Whether all the rewards that apply along the last axis tie."""
    return ~np.asarray(exceeds(np.fmax.reduce(rewards, -1), np.fmin.reduce(rewards, -1)), np.bool_)


def separates(raw: Floats) -> NDArray[np.bool_]:
    """For rewards of shape (boards, actions, terms), whether each term tells actions apart on each board."""
    return ~flat(np.nan_to_num(raw).swapaxes(1, 2))


def _count(values: Floats, axis: int | None) -> Any:
    return (~np.isnan(values)).sum(axis, keepdims=True)


def _centred(values: Floats, axis: int | None) -> Floats:
    mean: Floats = np.nansum(values, axis, keepdims=True) / np.maximum(_count(values, axis), 1)
    return values - mean


def _deviation(values: Floats, axis: int | None) -> Floats:
    """The sample standard deviation. As in TRL, it is NaN for fewer than two values."""
    count = _count(values, axis)
    squares = np.nansum(_centred(values, axis) ** 2, axis, keepdims=True)
    variance: Floats = squares / np.where(count > 1, count - 1, np.nan)
    return np.sqrt(variance)
