"""Rewards that rank a move among the board's legal moves: 1 for the best and 0 for the worst.

They read the board before the move alone, so the real spawn never reaches them.
"""

from collections.abc import Mapping
from typing import Annotated

from pydantic import Field

from rewardlab import Turn, for_game
from rewardlab_plugins.game2048 import compiled
from rewardlab_plugins.game2048.board import Board, slides


@for_game("2048")
def merge_points(turn: Turn[Board]) -> float:
    """Pay the move's points as a share of the most that any move scores on this board."""
    if not turn.points:
        return 0.0
    return turn.points / max(points for _, points in slides(turn.before.exponents).values())


@for_game("2048")
def board_shape(turn: Turn[Board], *, illegal: float = -0.5) -> float:
    """Pay 0 to 1 for empty cells, equal neighbours and ordered lines after the move."""
    return _rank(turn, compiled.expectimax(turn.before, 1), illegal)


@for_game("2048")
def expectimax(turn: Turn[Board], *, depth: Annotated[int, Field(ge=1, le=4)] = 2, illegal: float = -0.5) -> float:
    """Pay 0 to 1 for the expected board shape after `depth` moves, this one and then the best."""
    return _rank(turn, compiled.expectimax(turn.before, depth), illegal)


@for_game("2048")
def rollout(
    turn: Turn[Board],
    *,
    moves: Annotated[int, Field(ge=1, le=1_000)] = 5,
    samples: Annotated[int, Field(ge=1, le=10_000)] = 20,
    illegal: float = -0.5,
) -> float:
    """Pay 0 to 1 for the mean points of this move and `moves` random ones, over `samples` tries."""
    return _rank(turn, compiled.rollouts(turn.before, moves, samples), illegal)


def _rank(turn: Turn[Board], values: Mapping[str, float], illegal: float) -> float:
    if turn.action is None or turn.moved is None:
        return illegal
    worst, best = min(values.values()), max(values.values())
    # Deep searches add in an order that depends on the board's orientation, which leaves rounding noise.
    return (values[turn.action] - worst) / (best - worst) if best - worst > 1e-6 else 1.0


REWARDS = (merge_points, board_shape, expectimax, rollout)
