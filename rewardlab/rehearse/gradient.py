"""GRPO on a softmax over actions: a group's draws, and the gradient that their advantages give."""

import numpy as np
from numpy.typing import NDArray

from rewardlab.models.student import log_softmax
from rewardlab.scoring.advantages import Floats


def draw(probabilities: Floats, size: int, rng: np.random.Generator) -> NDArray[np.int64]:
    """Sample actions by the inverse CDF. It loops over the actions, so that memory does not grow with their number."""
    cumulative, uniform = probabilities.cumsum(1), rng.random((size, len(probabilities)))
    draws = np.zeros(uniform.shape, np.int64)
    for threshold in (cumulative / cumulative[:, -1:]).T[:-1]:
        draws += uniform >= threshold
    return draws.T


def slope(log_probs: Floats, draws: NDArray[np.int64], advantages: Floats, entropy_coef: float) -> Floats:
    """Return the gradient, in the logits, of GRPO's objective: advantage × log-probability, plus an entropy bonus."""
    probabilities = np.exp(log_probs)
    cells = draws + np.arange(len(draws))[:, None] * log_probs.shape[1]
    earned = np.bincount(cells.ravel(), advantages.ravel(), log_probs.size).reshape(log_probs.shape)
    policy = (earned - advantages.sum(1, keepdims=True) * probabilities) / draws.shape[1]
    entropy = -(probabilities * log_probs).sum(1, keepdims=True)
    return np.asarray(policy - entropy_coef * probabilities * (log_probs + entropy))


def legality_slope(logits: Floats, legal: NDArray[np.bool_]) -> Floats:
    """Return the gradient, in the logits, of the log-probability of choosing a legal action."""
    return np.asarray(np.exp(log_softmax(logits, legal)) - np.exp(log_softmax(logits, True)))
