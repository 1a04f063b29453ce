"""Rewards for sudoku."""

from rewardlab import Turn, for_game
from rewardlab_plugins.sudoku.grid import Grid, candidates, solvable


@for_game("sudoku")
def correct_digit(turn: Turn[Grid]) -> float:
    """Pay 1 if the digit is legal and the grid can still be solved."""
    return float(turn.after is not None and solvable(turn.after))


@for_game("sudoku")
def forced_digit(turn: Turn[Grid]) -> float:
    """Pay 1 for filling a cell in which only one digit was legal."""
    if turn.after is None:
        return 0.0
    return float(any(turn.after[cell] and len(digits) == 1 for cell, digits in candidates(turn.before).items()))


@for_game("sudoku")
def solved(turn: Turn[Grid]) -> float:
    """Pay 1 for the move that completes the grid."""
    return float(turn.after is not None and 0 not in turn.after)
