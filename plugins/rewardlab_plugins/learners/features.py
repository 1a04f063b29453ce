"""Turn a board into the features whose weights the table learner looks up."""

from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import Any
from zlib import crc32

import numpy as np
from numpy.typing import NDArray

from rewardlab import Game, PluginError

# Pairs grow with the square of the values in a state, so larger states get their values alone.
MOST_VALUES_FOR_PAIRS = 32


def features(game: Game[Any], states: Sequence[Any]) -> NDArray[np.int64]:
    """Return feature ids of shape (states, actions, features). A state with fewer features is padded with 0."""
    own = game.features(states)
    if own is None:
        return _from_encodings(game, states)
    if np.ndim(own) != 3 or own.shape[:2] != (len(states), len(game.actions)) or own.dtype.kind not in "iu":
        raise PluginError("game: `features` must return integers of the shape (states, actions, features).")
    return own.astype(np.int64) + 1


def places(game: Game[Any], states: Sequence[Any]) -> NDArray[Any]:
    """Return each state as a row of integers, from the game's arrays or else from the values that `encode` lists."""
    if arrays := game.over_arrays():
        return arrays.rows_of(states)
    rows = [list(map(_identify, _leaves(game.encode(state), ()))) for state in states]
    if len(set(map(len, rows))) > 1:
        raise PluginError("rehearse.learner.tuples: this game's states differ in size, so they have no fixed places.")
    return np.array(rows)


def _from_encodings(game: Game[Any], states: Sequence[Any]) -> NDArray[np.int64]:
    """Make features for a game that defines none: each value of the encoded state, and each pair of values."""
    rows = []
    for state in states:
        singles = np.array([1, *map(_identify, _leaves(game.encode(state), ()))])
        first, second = _pairs(len(singles) if len(singles) <= MOST_VALUES_FOR_PAIRS + 1 else 0)
        rows.append(np.concatenate([singles, singles[first] * 1_000_003 + singles[second]]))
    ids = np.zeros((len(rows), 1, max(map(len, rows))), np.int64)
    for index, row in enumerate(rows):
        ids[index, 0, : len(row)] = row
    return np.where(ids == 0, 0, ids * len(game.actions) + np.arange(len(game.actions))[:, None])


def _leaves(data: Any, place: tuple[Any, ...]) -> Iterator[tuple[Any, ...]]:
    if isinstance(data, dict):
        parts: Any = data.items()
    elif isinstance(data, list | tuple) or (isinstance(data, str) and len(data) > 1):
        parts = enumerate(data)
    else:
        yield (*place, data)
        return
    for key, part in parts:
        yield from _leaves(part, (*place, key))


@lru_cache(maxsize=2**16)
def _identify(leaf: tuple[Any, ...]) -> int:
    return 2 + crc32(repr(leaf).encode())


@lru_cache(maxsize=64)
def _pairs(count: int) -> tuple[Any, ...]:
    return np.triu_indices(count, 1)
