"""The usual one-move terms for 2048. They read the board before its spawn, and look no further ahead.

Most are a formula over one line, which is a row or a column of four exponents with 0 for an empty cell.
"""

from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from rewardlab import Turn, TurnArrays, for_game, over_arrays
from rewardlab_plugins.game2048.board import Board
from rewardlab_plugins.game2048.lines import paid_for_the_change

CORNERS = [0, 3, 12, 15]


@paid_for_the_change
def empty_cells(line: bytes) -> float:
    """Pay for each cell that the move frees."""
    return line.count(0) / 2  # A cell is in two lines.


@paid_for_the_change
def equal_neighbours(line: bytes) -> float:
    """Pay for each further pair of equal tiles that lie side by side."""
    return sum(a == b != 0 for a, b in pairwise(line))


@paid_for_the_change
def ordered_lines(line: bytes) -> float:
    """Pay for making rows and columns rise or fall steadily. Large tiles count most, by their exponents' squares."""
    steps = [b**2 - a**2 for a, b in pairwise(line)]
    return -min(sum(step for step in steps if step > 0), sum(-step for step in steps if step < 0))


@paid_for_the_change
def smoothness(line: bytes) -> float:
    """Pay for bringing the exponents of neighbouring tiles closer together."""
    return -sum(abs(a - b) for a, b in pairwise(line.replace(b"\0", b"")))


@for_game("2048")
def highest_in_corner(turn: Turn[Board]) -> float:
    """Pay 1 if a corner holds the highest tile after the move."""
    return float(turn.moved is not None and turn.moved.highest in [turn.moved.tiles[cell] for cell in CORNERS])


@over_arrays(highest_in_corner)
def _highest_in_corners(turns: TurnArrays) -> NDArray[np.bool_]:
    cells = np.ascontiguousarray(turns.moved.T)
    return np.asarray(turns.legal & (cells[CORNERS].max(0) == cells.max(0)))


REWARDS = (empty_cells, equal_neighbours, ordered_lines, smoothness, highest_in_corner)
