"""2048: the game, its image renderer and its rewards. Type a reward's turn as `Turn[Board]`."""

from collections.abc import Callable
from typing import Any

from rewardlab import hookimpl
from rewardlab_plugins.game2048 import density, lookahead, shape
from rewardlab_plugins.game2048.board import Board
from rewardlab_plugins.game2048.game import Game2048
from rewardlab_plugins.game2048.reasoning import OpenMoves, true_reasoning
from rewardlab_plugins.game2048.tiles import tiles
from rewardlab_plugins.game2048.value import LearnedValue

__all__ = ["Board", "Game2048"]


@hookimpl
def rewardlab_games() -> dict[str, Callable[..., Any]]:
    return {"2048": Game2048}


@hookimpl
def rewardlab_renderers() -> dict[str, Callable[..., Any]]:
    return {"tiles": tiles}


@hookimpl
def rewardlab_rewards() -> dict[str, Callable[..., Any]]:
    functions = (*density.REWARDS, *shape.REWARDS, *lookahead.REWARDS, true_reasoning)
    return {reward.__name__: reward for reward in functions} | {"learned_value": LearnedValue}


@hookimpl
def rewardlab_reasoners() -> dict[str, Callable[..., Any]]:
    return {"open_moves": OpenMoves}
