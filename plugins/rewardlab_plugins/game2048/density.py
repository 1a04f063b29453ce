"""The rewards of the Agent 2048 method. Density is the sum of the tiles over their number."""

import math
from functools import lru_cache
from operator import itemgetter

import numpy as np
from numpy.typing import NDArray

from rewardlab import Turn, TurnArrays, for_game, over_arrays
from rewardlab_plugins.game2048.board import VALUES, Board

_TILES = np.array(VALUES)


@for_game("2048")
def density_ratio(turn: Turn[Board]) -> float:
    """Pay new density over old if it rose with the move and its spawn."""
    if turn.after is None:
        return 0.0
    # Whole numbers, so that rounding cannot pass off an equal density as a rise.
    (old_sum, old_count), (new_sum, new_count) = _mass(turn.before.exponents), _mass(turn.after.exponents)
    new, old = new_sum * old_count, old_sum * new_count
    return new / old if new > old else 0.0


@lru_cache(maxsize=16)
def _mass(exponents: bytes) -> tuple[int, int]:
    """Return the sum of the tiles and the number of tiles."""
    return sum(itemgetter(*exponents)(VALUES)), 16 - exponents.count(0)


@for_game("2048")
def log_density(turn: Turn[Board]) -> float:
    """Pay 1 + ln(ratio) if density rose."""
    ratio = density_ratio(turn)
    return 1 + math.log(ratio) if ratio else 0.0


@for_game("2048")
def exp_density(turn: Turn[Board]) -> float:
    """Pay e^ratio if density rose."""
    ratio = density_ratio(turn)
    return math.exp(ratio) if ratio else 0.0


@for_game("2048")
def highest_tile(turn: Turn[Board], *, bonus: float = 5.0) -> float:
    """Pay `bonus` when the move makes a new highest tile on this board. A spawned 4 does not count."""
    if turn.moved is None or not turn.points:
        return 0.0
    return bonus if turn.moved.highest > turn.before.highest else 0.0


@over_arrays(density_ratio)
def _density_ratios(turns: TurnArrays) -> NDArray[np.float64]:
    (old_sum, old_count), (new_sum, new_count) = (
        (_TILES.take(rows).sum(1), (rows > 0).sum(1)) for rows in (turns.before, turns.after)
    )
    new, old = new_sum * old_count, old_sum * new_count
    return np.where(new > old, new / old.clip(1), 0)


@over_arrays(highest_tile)
def _highest_tiles(turns: TurnArrays, *, bonus: float = 5.0) -> NDArray[np.float64]:
    return np.where(turns.moved.max(1) > turns.before.max(1), bonus, 0.0)


REWARDS = (density_ratio, log_density, exp_density, highest_tile)
