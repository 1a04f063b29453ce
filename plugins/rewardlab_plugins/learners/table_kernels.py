"""The table learner's inner loops. `slots` has the shape (states, actions // width, features)."""

from collections.abc import Callable
from typing import Any

import numba
import numpy as np

WEIGHT, SQUARES, GRADIENT = range(3)

kernel: Callable[[Callable[..., Any]], Callable[..., Any]] = numba.njit(cache=True, nogil=True, error_model="numpy")


@kernel
def tuple_slots(values: Any, places: Any, numbers: Any, bits: int) -> Any:
    slots = np.empty((len(values), 1, len(places)), np.uint64)
    for state in range(len(values)):
        for each in range(len(places)):
            mixed = numbers[each, -1]
            for place in range(places.shape[1]):
                mixed += np.uint64(values[state, np.uint64(places[each, place])]) * numbers[each, place]
            slots[state, 0, each] = mixed >> np.uint64(64 - bits)
    return slots


@kernel
def logits(table: Any, slots: Any, width: int) -> Any:
    states, parts, count = slots.shape
    sums = np.zeros((states, parts * width))
    for state in range(states):
        for action in range(parts * width):
            part, offset, total = action // width, np.uint64(action % width), np.float32(0)
            for feature in range(count):
                total += table[slots[state, part, feature] + offset, WEIGHT]
            sums[state, action] = total
    return sums


@kernel
def ascend(table: Any, slots: Any, width: int, slope: Any, rate: float) -> None:
    """Take one step of AdaGrad on the batch's summed gradient."""
    touched, used = np.empty(slots.size * width, np.uint64), 0
    for state in range(len(slots)):
        for action in range(slope.shape[1]):
            part, offset, push = action // width, np.uint64(action % width), np.float32(slope[state, action])
            if push:
                for feature in range(slots.shape[2]):
                    slot = touched[used] = slots[state, part, feature] + offset
                    used += table[slot, GRADIENT] == 0
                    table[slot, GRADIENT] += push
    for slot in touched[:used]:
        gradient, table[slot, GRADIENT] = table[slot, GRADIENT], 0
        table[slot, SQUARES] += gradient * gradient
        table[slot, WEIGHT] += np.float32(rate) * gradient / np.sqrt(table[slot, SQUARES])
    table[0, WEIGHT] = 0
