"""A reward that is learned: temporal-difference values of afterstates (Szubert and Jaśkowski, 2014)."""

import warnings
from hashlib import sha256
from itertools import accumulate
from pathlib import Path
from typing import Annotated, Literal

import numpy as np
from filelock import FileLock
from numpy.typing import NDArray
from platformdirs import user_cache_path
from pydantic import Field
from xxhash import xxh3_64_hexdigest

from rewardlab import Turn, TurnArrays, for_game, luck, progress
from rewardlab_plugins.game2048 import compiled
from rewardlab_plugins.game2048.board import Board, slides
from rewardlab_plugins.game2048.lines import GRID, LINES, with_illegal_moves_last

Shape = Literal["cells", "pairs", "rows_and_squares"]
Cells = Annotated[tuple[Annotated[int, Field(ge=0, le=15)], ...], Field(min_length=1, max_length=5)]

SHAPES: dict[Shape, list[list[int]]] = {
    "cells": [[cell] for cell in range(16)],
    "pairs": [line[start : start + 2] for line in LINES for start in range(3)],
    "rows_and_squares": LINES + [GRID[r : r + 2, c : c + 2].ravel().tolist() for r in range(3) for c in range(3)],
}
# The learning rate in each third of the games.
RATES = (0.1, 0.02, 0.004)
GAMES_A_CHUNK = 250


@for_game("2048")
class LearnedValue:
    """Pay the move's points plus the points to come after it, as tables learned from play estimate them.

    `tuples` names the cells that each table reads, or lists them, numbered 0 to 15 in reading order. The tables
    are learned in `games` games on first use, and cached. An illegal move earns 0, or as little as the worst legal one.
    """

    def __init__(
        self,
        *,
        tuples: Shape | Annotated[tuple[Cells, ...], Field(min_length=1, max_length=64)] = "pairs",
        games: Annotated[int, Field(ge=1, le=10_000_000)] = 30_000,
        seed: Annotated[int, Field(ge=0, lt=2**32)] = 0,
    ) -> None:
        cells = SHAPES[tuples] if isinstance(tuples, str) else [list(each) for each in tuples]
        *starts, size = accumulate((16 ** len(each) for each in cells), initial=0)
        width = max(map(len, cells))
        rows = [[start, *each, *[-1] * (width - len(each))] for start, each in zip(starts, cells, strict=True)]
        self._tuples = np.array(rows), tuple(range(width))
        name = sha256(repr((cells, games, seed, RATES, GAMES_A_CHUNK)).encode()).hexdigest()[:16]
        path = user_cache_path("rewardlab", ensure_exists=True) / f"learned-value-{name}.npy"
        # One process learns while the others wait, and then all map the same file.
        with FileLock(path.with_suffix(".lock")):
            if not _is_whole(path):
                _save(_learn(self._tuples, size, games, seed), path)
        self._weights = np.asarray(np.load(path, mmap_mode="r"))

    def __call__(self, turn: Turn[Board]) -> float:
        if turn.moved is None:
            return min([0.0, *(self._worth(*slide) for slide in slides(turn.before.exponents).values())])
        return self._worth(*slides(turn.before.exponents)[str(turn.action)])

    def over_arrays(self, turns: TurnArrays) -> NDArray[np.float64]:
        return with_illegal_moves_last(
            turns, lambda _, moved, points: points + compiled.afterstate_values(self._weights, self._tuples, moved)
        )

    def _worth(self, moved: bytes, points: float) -> float:
        return points + compiled.afterstate_value(self._weights, self._tuples, Board(moved))


def _learn(tuples: compiled.Tuples, size: int, games: int, seed: int) -> NDArray[np.float32]:
    weights = np.zeros(size, np.float32)
    with progress("Learning values, once", games) as advance:
        for start in range(0, games, GAMES_A_CHUNK):
            seeds = [luck(seed, "values", game) for game in range(start, min(start + GAMES_A_CHUNK, games))]
            score = compiled.learn_values(weights, tuples, seeds, RATES[len(RATES) * start // games])
            advance(len(seeds), f"score {score:,.0f}")
    return weights


def _save(weights: NDArray[np.float32], path: Path) -> None:
    draft = path.with_suffix(".draft.npy")
    np.save(draft, weights)
    path.with_suffix(".sum").write_text(_checksum(draft))
    draft.replace(path)


def _is_whole(path: Path) -> bool:
    """Check a file of values against its checksum. A damaged file would otherwise load without an error."""
    if not (path.exists() and path.with_suffix(".sum").exists()):
        return False
    if not (whole := path.with_suffix(".sum").read_bytes() == _checksum(path).encode()):
        warnings.warn(f"{path}: the cached values are damaged, and are learned again.", stacklevel=1)
    return whole


def _checksum(path: Path) -> str:
    return xxh3_64_hexdigest(path.read_bytes())
