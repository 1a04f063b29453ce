"""A grid, its constraints, and a solver."""

import random
from collections.abc import Iterator
from functools import cache, lru_cache
from math import isqrt
from typing import TypeAlias

Grid: TypeAlias = tuple[int, ...]
"""The digits in reading order, 0 for empty."""


def size_of(grid: Grid) -> int:
    return isqrt(len(grid))


def box_shape(size: int) -> tuple[int, int]:
    """Return the height and width of a box."""
    return isqrt(size), size // isqrt(size)


@cache
def units(size: int) -> list[tuple[list[int], ...]]:
    """List for each cell the cells of its row, its column and its box."""
    height, width = box_shape(size)
    places = [(row, column, (row // height, column // width)) for row in range(size) for column in range(size)]
    return [
        tuple([cell for cell, other in enumerate(places) if other[kind] == place[kind]] for kind in range(3))
        for place in places
    ]


@lru_cache(maxsize=4096)
def candidates(grid: Grid) -> dict[int, list[int]]:
    """List for each empty cell the digits that its row, column and box do not hold yet."""
    size = size_of(grid)
    return {
        cell: sorted(set(range(1, size + 1)) - {grid[other] for unit in cell_units for other in unit})
        for cell, cell_units in enumerate(units(size))
        if not grid[cell]
    }


def filled(grid: Grid, cell: int, digit: int) -> Grid:
    return (*grid[:cell], digit, *grid[cell + 1 :])


def solutions(grid: Grid, rng: random.Random | None = None) -> Iterator[Grid]:
    """Yield every way to complete the grid, in a random order if there is an `rng`."""
    options = candidates(grid)
    if not options:
        yield grid
        return
    cell = min(options, key=lambda cell: len(options[cell]))
    for digit in rng.sample(options[cell], len(options[cell])) if rng else options[cell]:
        yield from solutions(filled(grid, cell, digit), rng)


def solvable(grid: Grid) -> bool:
    return next(solutions(grid), None) is not None
