"""A softmax over sums of looked-up weights, trained by the policy gradient with AdaGrad."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rewardlab.api.game import Game
from rewardlab.rehearse.features import features
from rewardlab.scoring.advantages import Floats

Slots = NDArray[np.int64]

_SLOT_BITS = 22
_SPREAD = np.uint64(0x9E3779B97F4A7C15)
# Where AdaGrad's sum of squares starts. It keeps a weight's first, noisy gradient from taking a full step.
_FIRST_SQUARES = 0.1


class TablePolicy:
    def __init__(self, game: Game[Any]) -> None:
        self._game = game
        self._weights = np.zeros(2**_SLOT_BITS)
        self._squares = np.full(2**_SLOT_BITS, _FIRST_SQUARES)
        self._gradient = np.zeros(2**_SLOT_BITS)

    def slots(self, states: Sequence[Any]) -> Slots:
        """Where the states' weights are. Padding lands in slot 0, which stays at zero."""
        hashed = features(self._game, states).view(np.uint64) * _SPREAD >> np.uint64(64 - _SLOT_BITS)
        return hashed.view(np.int64)

    def log_probs(self, slots: Slots) -> Floats:
        logits = self._weights[slots].sum(2)
        logits -= logits.max(1, keepdims=True)
        result: Floats = logits - np.log(np.exp(logits).sum(1, keepdims=True))
        return result

    def ascend(self, slots: Slots, slope: Floats, rate: float) -> None:
        """Take a step, given the objective's slope along each action's logit."""
        # At one rate, a game with many features would otherwise move its logits much further.
        rate /= slots.shape[2] ** 0.5
        touched = slots.ravel()
        np.add.at(self._gradient, touched, np.repeat(slope.ravel(), slots.shape[2]))
        gradient = self._gradient[touched]
        self._gradient[touched] = 0
        # A slot that is listed twice is assigned the same value twice.
        squares = self._squares[touched] = self._squares[touched] + gradient**2
        self._weights[touched] += rate * gradient / np.sqrt(squares)
        self._weights[0] = 0


def slope(log_probs: Floats, draws: NDArray[np.int64], advantages: Floats, entropy_coef: float) -> Floats:
    """The gradient in the logits of GRPO's on-policy objective: advantage × log-probability, plus entropy."""
    odds = np.exp(log_probs)
    drawn = draws[..., None] == np.arange(odds.shape[1])
    entropy = -(odds * log_probs).sum(1, keepdims=True)
    policy = (advantages[..., None] * (drawn - odds[:, None])).mean(1)
    return np.asarray(policy - entropy_coef * odds * (log_probs + entropy))
