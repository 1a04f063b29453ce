"""Call the compiled kernels with boards. numba loads on first use, so that listing plugins stays quick."""

from collections.abc import Callable, Sequence
from functools import cache, lru_cache
from importlib import import_module
from typing import Any, overload

import numpy as np
from numpy.typing import NDArray

from rewardlab import Arrays, Episode
from rewardlab_plugins.game2048.board import ACTIONS, Board

PLAYERS = ("random", "blind", "search")
Tuples = tuple[NDArray[np.int64], tuple[int, ...]]  # As the kernels describe it.


@lru_cache(maxsize=64)  # A reward asks once for each reply of a group.
def expectimax(board: Board, depth: int) -> dict[str, float]:
    """Return the expected board shape after each legal move and `depth - 1` more."""
    return _legal(_kernel("expectimax")(_tables(), board.exponents, depth))


@lru_cache(maxsize=64)
def rollouts(board: Board, moves: int, samples: int) -> dict[str, float]:
    """Return the mean points of each legal move and `moves` random ones after it."""
    return _legal(_kernel("rollouts")(_tables(), board.exponents, moves, samples))


def afterstate_value(weights: NDArray[np.float32], tuples: Tuples, moved: Board) -> float:
    """Estimate the points still to come after a move, by adding up one looked-up weight for each tuple of cells."""
    return float(_kernel("afterstate_value")(weights, tuples, moved.exponents))


def afterstate_values(weights: NDArray[np.float32], tuples: Tuples, moved: NDArray[np.uint8]) -> NDArray[np.float64]:
    return np.asarray(_kernel("afterstate_values")(weights, tuples, moved))


def learn_values(weights: NDArray[np.float32], tuples: Tuples, seeds: Sequence[int], rate: float) -> float:
    """Play one game for each seed, improve `weights` in place, and return the mean score."""
    return float(_kernel("learn_values")(_tables(), weights, tuples, np.array(seeds, np.int64), rate))


def play(player: str, seeds: Sequence[int], max_moves: int) -> list[Episode[Board]]:
    """Let one of `PLAYERS` play a whole game for each seed."""
    words = np.array(seeds, np.int64)
    scores, ends, history = _kernel("play")(_tables(), PLAYERS.index(player), words, max_moves)
    ends = ends.tolist()
    return [
        Episode(score, _History(history[start:end]))
        for score, start, end in zip(scores.tolist(), [0, *ends], ends, strict=False)
    ]


class BoardArrays(Arrays[Board]):
    """A row is a board's sixteen exponents."""

    def pack(self, states: Sequence[Board]) -> NDArray[np.uint8]:
        return np.frombuffer(bytearray().join([board.exponents for board in states]), np.uint8).reshape(-1, 16)

    def unpack(self, rows: NDArray[np.uint8]) -> list[Board]:
        cells = rows.tobytes()
        return [Board(cells[start : start + 16]) for start in range(0, len(cells), 16)]

    def legal(self, rows: NDArray[np.uint8]) -> NDArray[np.bool_]:
        return np.asarray(_kernel("legal_moves")(_tables(), rows))

    def move(self, rows: NDArray[np.uint8], actions: NDArray[np.int64]) -> tuple[NDArray[Any], NDArray[Any]]:
        slid, points = _kernel("slide_all")(_tables(), rows, np.ascontiguousarray(actions))
        return slid, points

    def chance(self, rows: NDArray[np.uint8], seeds: NDArray[np.int64]) -> tuple[NDArray[Any], float]:
        return _kernel("spawn_all")(rows, seeds), 0.0


class _History(Sequence[Board]):
    """A game's boards, unpacked only when they are read."""

    def __init__(self, packed: NDArray[np.int32]) -> None:
        self._packed = packed

    def __len__(self) -> int:
        return len(self._packed)

    @overload
    def __getitem__(self, index: int) -> Board: ...
    @overload
    def __getitem__(self, index: slice) -> Sequence[Board]: ...
    def __getitem__(self, index: int | slice) -> Board | Sequence[Board]:
        if isinstance(index, slice):
            return _History(self._packed[index])
        rows = self._packed[index].tolist()
        return Board(bytes([row >> shift & 31 for row in rows for shift in (0, 5, 10, 15)]))


def _legal(values: NDArray[np.float64]) -> dict[str, float]:
    return {action: value for action, value in zip(ACTIONS, values.tolist(), strict=True) if value > -np.inf}


@cache
def _kernel(name: str) -> Callable[..., Any]:
    function: Callable[..., Any] = getattr(import_module("rewardlab_plugins.game2048.kernels"), name)
    return function


@cache
def _tables() -> NDArray[np.int64]:
    tables = np.zeros((2**20, 4), np.int64)
    _kernel("fill_tables")(tables)
    return tables
