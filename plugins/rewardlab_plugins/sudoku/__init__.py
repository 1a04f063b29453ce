"""Sudoku: the game, its image renderer and its rewards. Type a reward's turn as `Turn[Grid]`."""

from collections.abc import Callable
from typing import Any

from rewardlab import hookimpl
from rewardlab_plugins.sudoku.game import Sudoku
from rewardlab_plugins.sudoku.grid import Grid
from rewardlab_plugins.sudoku.picture import sudoku_grid
from rewardlab_plugins.sudoku.rewards import correct_digit, forced_digit, solved

__all__ = ["Grid", "Sudoku"]


@hookimpl
def rewardlab_games() -> dict[str, Callable[..., Any]]:
    return {"sudoku": Sudoku}


@hookimpl
def rewardlab_renderers() -> dict[str, Callable[..., Any]]:
    return {"sudoku_grid": sudoku_grid}


@hookimpl
def rewardlab_rewards() -> dict[str, Callable[..., Any]]:
    return {reward.__name__: reward for reward in (correct_digit, forced_digit, solved)}
