"""A reply, parsed and played."""

from typing import Any

from rewardlab.api.faults import game_fault
from rewardlab.api.game import Game
from rewardlab.api.replies import format_of
from rewardlab.api.turn import Turn
from rewardlab.errors import excerpt


def play_reply(game: Game[Any], state: Any, completion: str, seed: int) -> Turn[Any]:
    action = format_of(game).action(completion)
    return turn_of(game, state, completion, action, action in game.legal(state), seed, 0.0)


def turn_of(
    game: Game[Any], state: Any, completion: str, action: str | None, legal: bool, seed: int, progress: float
) -> Turn[Any]:
    if action is None or not legal:
        return Turn(game, completion, action, state, None, None, 0, seed, progress)
    moved, after, points = transition(game, state, action, seed)
    return Turn(game, completion, action, state, moved, after, points, seed, progress)


def transition(game: Game[Any], state: Any, action: str, seed: int) -> tuple[Any, Any, float]:
    """The state after a legal action, the state after chance too, and the points of both."""
    result = game.move(state, action)
    try:
        moved, points = result
        points += 0
    except (TypeError, ValueError):
        raise game_fault(game, f"`move` must return the next state and its points, not {excerpt(result)}") from None
    after = game.chance(moved, seed)
    return moved, after, points + game.chance_points(moved, after)
