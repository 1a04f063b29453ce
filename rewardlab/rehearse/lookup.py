"""A softmax over sums of looked-up weights, trained by the policy gradient with AdaGrad."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rewardlab.api.game import Game
from rewardlab.prompts import View
from rewardlab.rehearse.features import features
from rewardlab.rollout import Answer
from rewardlab.scoring.actions import Mask
from rewardlab.scoring.advantages import Floats

Slots = NDArray[np.int64]

_SLOT_BITS = 22
_SPREAD = np.uint64(0x9E3779B97F4A7C15)
# Where AdaGrad's sum of squares starts. It keeps a weight's first, noisy gradient from taking a full step.
_FIRST_SQUARES = 0.1
_RULED_OUT = -1e30  # Finite, so that its probability of 0 times it is 0.


class LookupPolicy:
    def __init__(self, game: Game[Any]) -> None:
        self._game = game
        self._weights = np.zeros(2**_SLOT_BITS)
        self._squares = np.full(2**_SLOT_BITS, _FIRST_SQUARES)
        self._gradient = np.zeros(2**_SLOT_BITS)

    def slots(self, states: Sequence[Any]) -> Slots:
        """Where the states' weights are. Padding lands in slot 0, which stays at zero."""
        hashed = features(self._game, states).view(np.uint64) * _SPREAD >> np.uint64(64 - _SLOT_BITS)
        return hashed.view(np.int64)

    def logits(self, slots: Slots) -> Floats:
        result: Floats = self._weights[slots].sum(2)
        return result

    def __call__(self, views: Sequence[View]) -> list[Answer]:
        logits = self.logits(self.slots([view.state for view in views]))
        return answers_from(self._game, log_softmax(logits), views[0].seed)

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


def log_softmax(logits: Floats, allowed: Mask | bool = True) -> Floats:
    shifted = np.where(allowed, logits, _RULED_OUT)
    shifted -= shifted.max(1, keepdims=True)
    result: Floats = shifted - np.log(np.exp(shifted).sum(1, keepdims=True))
    return result


def answers_from(game: Game[Any], log_probs: Floats, seed: int) -> list[Answer]:
    """The likeliest actions. Ties fall at random: a fixed order is a strategy, and would flatter a blank policy."""
    jitter = np.random.default_rng(seed).random(log_probs.shape)
    firsts = np.where(log_probs == log_probs.max(1, keepdims=True), jitter, -1).argmax(1).tolist()
    return [
        Answer(game.actions[first], None, row) for first, row in zip(firsts, np.exp(log_probs).tolist(), strict=True)
    ]


def slope(log_probs: Floats, draws: NDArray[np.int64], advantages: Floats, entropy_coef: float) -> Floats:
    """The gradient in the logits of GRPO's on-policy objective: advantage × log-probability, plus entropy."""
    probabilities = np.exp(log_probs)
    cells = draws + np.arange(len(draws))[:, None] * log_probs.shape[1]
    earned = np.bincount(cells.ravel(), advantages.ravel(), log_probs.size).reshape(log_probs.shape)
    policy = (earned - advantages.sum(1, keepdims=True) * probabilities) / draws.shape[1]
    entropy = -(probabilities * log_probs).sum(1, keepdims=True)
    return np.asarray(policy - entropy_coef * probabilities * (log_probs + entropy))
