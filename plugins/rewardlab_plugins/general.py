"""Rewards and a renderer that suit any game."""

from collections.abc import Callable
from typing import Any

from rewardlab import Game, Turn, hookimpl, over_arrays


def legal_move(turn: Turn[Any]) -> float:
    """Pay 1 if the move is legal."""
    return float(turn.after is not None)


def survival(turn: Turn[Any]) -> float:
    """Pay 1 if the move is legal and the game goes on after it."""
    return float(turn.after is not None and len(turn.game.legal(turn.after)) > 0)


def points(turn: Turn[Any]) -> float:
    """Pay the points that the move scores in the game, unscaled."""
    return float(turn.points)


over_arrays(legal_move)(lambda turns: turns.legal)
over_arrays(survival)(lambda turns: turns.legal & turns.arrays.legal(turns.after).any(1))
over_arrays(points)(lambda turns: turns.points)


def text(game: Game[Any], state: Any, seed: int) -> str:
    """Show the board as the game's own text grid, for models with or without vision."""
    return game.text(state)


@hookimpl
def rewardlab_rewards() -> dict[str, Callable[..., float]]:
    return {reward.__name__: reward for reward in (legal_move, survival, points)}


@hookimpl
def rewardlab_renderers() -> dict[str, Callable[..., str]]:
    return {"text": text}
