"""A softmax over sums of looked-up weights, trained with AdaGrad."""

from collections.abc import Mapping, Sequence
from importlib import import_module
from typing import Annotated, Any

import numpy as np
from numpy.typing import NDArray
from pydantic import Field

from rewardlab import Learner, Lesson, Setup, UserError, luck
from rewardlab_plugins.learners.features import features, places

Places = Annotated[tuple[Annotated[int, Field(ge=0)], ...], Field(min_length=1)]

_SLOT_BITS = 22
_SPREAD = np.uint64(0x9E3779B97F4A7C15)
# Where AdaGrad's sum of squares starts. It keeps a weight's first, noisy gradient from taking a full step.
_FIRST_SQUARES = 0.1


class Table(Learner):
    """Read the state exactly, through looked-up weights. No move is simulated.

    By default the game's `features` choose the weights. With `tuples`, each lists places in the state, such as 2048's
    cells from 0 to 15, and has a weight for each action and each set of values there.
    With `anneal`, the rate falls to 0.
    """

    learning_rate = 0.4

    def __init__(
        self,
        setup: Setup,
        *,
        tuples: Annotated[tuple[Places, ...], Field(min_length=1, max_length=256)] | None = None,
        anneal: bool = False,
    ) -> None:
        assert setup.game
        self._game, self._rate, self._anneal = setup.game, setup.learning_rate, anneal
        self._kernels = import_module("rewardlab_plugins.learners.table_kernels")
        self._mixers = None if tuples is None else _mixers(tuples, places(self._game, setup.examples).shape[1])
        # A slot's weight, sum of squares and gradient lie side by side, as the time goes to fetching them.
        self._table = np.zeros((2**_SLOT_BITS + setup.actions, 3), np.float32)
        self._table[:, 1] = _FIRST_SQUARES

    def logits(self, seen: Sequence[Any]) -> NDArray[Any]:
        return np.asarray(self._kernels.logits(self._table, *self._slots(seen)))

    def learn(self, lesson: Lesson) -> None:
        slots, width = self._slots(lesson.seen)
        slope = lesson.slope(self._kernels.logits(self._table, slots, width))
        # At one rate, a game with many features would otherwise move its logits much further.
        rate = self._rate / slots.shape[2] ** 0.5 * (1 - self._anneal * lesson.progress)
        self._kernels.ascend(self._table, slots, width, slope, rate)

    def weights(self) -> Mapping[str, NDArray[Any]]:
        return {"table": self._table[:, 0]}

    def restore(self, weights: Mapping[str, NDArray[Any]]) -> None:
        self._table[:, 0] = weights["table"]

    def _slots(self, states: Sequence[Any]) -> tuple[NDArray[np.uint64], int]:
        """Return the indices of the states' weights, and how many actions have their weights at each index."""
        if self._mixers is None:
            return features(self._game, states).view(np.uint64) * _SPREAD >> np.uint64(64 - _SLOT_BITS), 1
        values = places(self._game, states)
        return self._kernels.tuple_slots(values, *self._mixers, _SLOT_BITS), len(self._game.actions)


def _mixers(tuples: Sequence[Sequence[int]], size: int) -> tuple[NDArray[np.int64], NDArray[np.uint64]]:
    """Return each tuple's places, padded to one length, and the multipliers that hash the values there."""
    if (last := max(map(max, tuples))) >= size:
        raise UserError(f"rehearse.learner.tuples: there is no place {last}: a state has the places 0 to {size - 1}.")
    width = max(map(len, tuples))
    padded = np.array([[*each, *[each[0]] * (width - len(each))] for each in tuples])
    # Saved weights depend on these, and NumPy's generators may change.
    numbers = [[luck(number, place) * 2 + 1 for place in range(width + 1)] for number in range(len(tuples))]
    return padded, np.array(numbers, np.uint64)
