"""Turn a formula over one row or column into a reward, for single turns and over arrays."""

from collections.abc import Callable
from functools import cache

import numpy as np
from numpy.typing import NDArray

from rewardlab import Turn, TurnArrays, for_game, over_arrays
from rewardlab_plugins.game2048.board import Board, slides

Floats = NDArray[np.float64]
Rows = NDArray[np.uint8]

GRID = np.arange(16).reshape(4, 4)
LINES = [*GRID.tolist(), *GRID.T.tolist()]
_DIGITS = 32 ** np.arange(4)
# A board times this matrix gives each line as a number in base 32, which float32 holds exactly.
_TO_NUMBERS = np.array([np.bincount(line, _DIGITS, 16) for line in LINES], np.float32)


def paid_for_the_change(formula: Callable[[bytes], float]) -> Callable[[Turn[Board]], float]:
    """Make a reward that pays the change in the formula's sum over a board's eight lines.

    An illegal move earns 0, or as little as the worst legal one.
    """
    of_line, known = cache(formula), cache(lambda: np.full(32**4, np.nan))

    def of_board(cells: bytes) -> float:
        return sum(of_line(cells[4 * n : 4 * n + 4]) + of_line(cells[n::4]) for n in range(4))

    def reward(turn: Turn[Board]) -> float:
        before = turn.before.exponents
        if turn.moved is None:
            return min([0.0, *(of_board(moved) - of_board(before) for moved, _ in slides(before).values())])
        return float(of_board(turn.moved.exponents) - of_board(before))

    def of_boards(rows: Rows) -> Floats:
        numbers, table = (_TO_NUMBERS @ rows.T).astype(np.intp), known()
        if (new := np.isnan(values := table[numbers])).any():
            for number in np.unique(numbers[new]):
                table[number] = formula(bytes((number // _DIGITS % 32).tolist()))
            values = table[numbers]
        return np.asarray(values.sum(0))

    def fast(turns: TurnArrays) -> Floats:
        return with_illegal_moves_last(turns, lambda before, moved, _: of_boards(moved) - of_boards(before))

    reward.__name__, reward.__qualname__ = formula.__name__, formula.__qualname__
    reward.__doc__, reward.__module__ = formula.__doc__, formula.__module__
    over_arrays(reward)(fast)
    return for_game("2048")(reward)


def with_illegal_moves_last(turns: TurnArrays, worth: Callable[[Rows, Rows, Floats], Floats]) -> Floats:
    """Pay each legal move `worth(before, moved, points)`, and an illegal one 0 or as little as the worst legal one."""
    paid = worth(turns.before, turns.moved, turns.points)
    if (stuck := np.flatnonzero(~turns.legal)).size:
        boards, actions = turns.arrays.legal(turns.before[stuck]).nonzero()
        before = turns.before[stuck[boards]]
        paid[stuck] = 0
        np.minimum.at(paid, stuck[boards], worth(before, *turns.arrays.move(before, actions)))
    return paid
