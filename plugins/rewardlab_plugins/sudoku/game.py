"""The rules of sudoku, as a `Game`."""

import random
from collections.abc import Mapping, Sequence
from typing import Annotated, Any, Literal

import numpy as np
from numpy.typing import NDArray
from pydantic import Field

from rewardlab import Game, Player
from rewardlab_plugins.sudoku.grid import Grid, box_shape, candidates, filled, solutions, solvable, units


class Sudoku(Game[Grid]):
    """Fill a grid with one solution, a digit a move. `r2c3=4` puts a 4 in row 2, column 3.

    A digit is legal if it repeats none in its row, column or box, even if it is wrong. Each scores a
    point. `blanks` is the most empty cells at the start, by default five in eight. A grid encodes as
    rows of digits, 0 for empty.
    """

    renderer = "sudoku_grid"
    tuning_terms = ("forced_digit", "correct_digit", "survival")

    def __init__(self, *, size: Literal[4, 6, 9] = 4, blanks: Annotated[int, Field(ge=1)] | None = None) -> None:
        self.size, self.blanks = size, blanks or size * size * 5 // 8
        height, width = box_shape(size)
        self.rules = (
            f"You are solving a {size}x{size} sudoku. Each row, column and {height}x{width} box must hold every "
            f"digit from 1 to {size} once. Fill one empty cell: r2c3=4 puts a 4 in row 2, column 3."
        )
        self._placements = {
            self._action(cell, digit): (cell, digit) for cell in range(size * size) for digit in range(1, size + 1)
        }
        self.actions = tuple(self._placements)

    def initial(self, seed: int) -> Grid:
        rng, cells = random.Random(seed), self.size**2
        grid = next(solutions((0,) * cells, rng))
        for cell in rng.sample(range(cells), cells):
            emptied = filled(grid, cell, 0)
            rivals = (filled(grid, cell, digit) for digit in candidates(emptied)[cell] if digit != grid[cell])
            if grid.count(0) < self.blanks and not any(map(solvable, rivals)):
                grid = emptied
        return grid

    def legal(self, state: Grid) -> Sequence[str]:
        size = self.size
        return [self.actions[cell * size + digit - 1] for cell, digits in candidates(state).items() for digit in digits]

    def move(self, state: Grid, action: str) -> tuple[Grid, float]:
        return filled(state, *self._placements[action]), 1

    def encode(self, state: Grid) -> list[list[int]]:
        return [list(state[start : start + self.size]) for start in range(0, len(state), self.size)]

    def decode(self, data: Any) -> Grid:
        digits = range(self.size + 1)
        if (
            not isinstance(data, list)
            or [isinstance(row, list) and len(row) for row in data] != [self.size] * self.size
        ):
            raise ValueError(f"a grid is {self.size} rows of {self.size} digits, 0 for empty")
        if any(isinstance(digit, bool) or digit not in digits for row in data for digit in row):
            raise ValueError(f"each cell must be a whole number from 0 to {self.size}")
        grid = tuple(int(digit) for row in data for digit in row)
        for cell, cell_units in enumerate(units(self.size)):
            if grid[cell] and any(grid[other] == grid[cell] for unit in cell_units for other in unit if other != cell):
                raise ValueError(f"{self._action(cell, grid[cell])} repeats a digit of its row, column or box")
        return grid

    def text(self, state: Grid) -> str:
        return "\n".join(" ".join(str(digit or ".") for digit in row) for row in self.encode(state))

    def difficulty(self, state: Grid) -> float:
        """Rate a grid by the number of candidate digits that its empty cells have left."""
        return sum(map(len, candidates(state).values()))

    def stats(self, state: Grid) -> Mapping[str, float]:
        return {"solved": float(0 not in state)}

    def baselines(self) -> Mapping[str, Player[Grid]]:
        return {"blind": lambda state, seed: self.legal(state)[0], "search": self._solve}

    def symmetries(self, state: Grid, action: str) -> Sequence[tuple[Grid, str]]:
        cell, digit = self._placements[action]
        square = np.arange(len(state)).reshape(self.size, self.size)
        views = [view.ravel().tolist() for view in (square, square[::-1], square[:, ::-1], square[::-1, ::-1])]
        return [(tuple(state[source] for source in view), self._action(view.index(cell), digit)) for view in views]

    def features(self, states: Sequence[Grid]) -> NDArray[np.int64]:
        """Describe each possible placement by its row, column and box: whether they hold the digit, and how full they
        are.
        """
        grids = np.array(states)
        seen = grids[:, np.array(units(self.size))][:, :, None]  # (states, cells, 1, units, cells of a unit)
        present = (seen == np.arange(1, self.size + 1)[:, None, None]).any(-1)
        kind = np.arange(3) * 2 + (grids == 0)[:, :, None, None]
        ids: NDArray[np.int64] = (kind * 2 + present) * 10 + (seen > 0).sum(-1)
        return ids.reshape(len(states), len(self.actions), 3)

    def _solve(self, state: Grid, seed: int) -> str:
        solution = next(solutions(state), None)
        return self._action(state.index(0), solution[state.index(0)]) if solution else self.legal(state)[0]

    def _action(self, cell: int, digit: int) -> str:
        return f"r{cell // self.size + 1}c{cell % self.size + 1}={digit}"
