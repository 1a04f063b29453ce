"""The rules of 2048, as a `Game`."""

from collections.abc import Mapping, Sequence
from functools import lru_cache
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rewardlab import Arrays, Episode, Game, Player, luck
from rewardlab_plugins.game2048 import compiled
from rewardlab_plugins.game2048.board import ACTIONS, VALUES, Board, slides
from rewardlab_plugins.game2048.views import SYMMETRIES, features

_EXPONENT_OF = {value: exponent for exponent, value in enumerate(VALUES[:18])}


class Game2048(Game[Board]):
    """Slide and merge tiles on a 4×4 board. A board encodes as four rows of tile values, 0 for empty."""

    rules = (
        "You are playing 2048 on a 4x4 board. A move slides every tile up, down, left or right. "
        "Two equal tiles that meet merge into their sum. After each move a 2 or a 4 appears in an empty "
        "cell. A move must change the board, and the game ends when none can. Build the highest tile you can."
    )
    actions = ACTIONS
    max_moves = 20_000
    renderer = "tiles"
    tuning_terms = ("empty_cells", "equal_neighbours", "ordered_lines", "smoothness", "highest_in_corner", "survival")

    def initial(self, seed: int) -> Board:
        return self.chance(self.chance(Board(bytes(16)), luck(seed, 0)), luck(seed, 1))

    def legal(self, state: Board) -> Sequence[str]:
        return tuple(slides(state.exponents))

    def move(self, state: Board, action: str) -> tuple[Board, float]:
        cells, points = slides(state.exponents).get(action, (state.exponents, 0))
        return Board(cells), points

    def chance(self, state: Board, seed: int) -> Board:
        """Put a 2 (nine times in ten) or a 4 in an empty cell. One seed gives one value on any board."""
        cells = state.exponents
        if not (empty := cells.count(0)):
            return state
        place, tenth = _spawn_draw(seed)
        # Hide the empty cells before the chosen one, fill the first that is left, and show the others again.
        hidden = cells.replace(b"\0", b"\xff", place % empty)
        return Board(hidden.replace(b"\0", b"\1" if tenth else b"\2", 1).replace(b"\xff", b"\0"))

    def outcomes(self, state: Board) -> Sequence[tuple[float, Board]]:
        cells = state.exponents
        spawns = [
            (probability / state.empty, Board(bytes([*cells[:cell], exponent, *cells[cell + 1 :]])))
            for cell in range(16)
            if not cells[cell]
            for exponent, probability in ((1, 0.9), (2, 0.1))
        ]
        return spawns or [(1.0, state)]

    def encode(self, state: Board) -> list[list[int]]:
        return [list(row) for row in state.rows]

    def decode(self, data: Any) -> Board:
        if not (_is_four(data) and all(map(_is_four, data))):
            raise ValueError("a board is four rows of four tile values, 0 for empty")
        values = [value for row in data for value in row]
        for value in values:
            if type(value) not in (int, float) or value not in _EXPONENT_OF:
                raise ValueError(f"{value!r:.40} is not a tile: use a number, 0 or a power of two to 131072")
        return Board(bytes(_EXPONENT_OF[value] for value in values))

    def text(self, state: Board) -> str:
        width = len(str(state.highest))
        return "\n".join(" ".join(f"{tile or '.':>{width}}" for tile in row) for row in state.rows)

    def difficulty(self, state: Board) -> float:
        """Rate a board by a weighted sum of crowding, the highest tile, roughness and disorder, each about 0 to 1."""
        cells = state.exponents
        lines = [cells[start : start + 4] for start in (0, 4, 8, 12)] + [cells[start::4] for start in range(4)]
        roughness, disorder = map(sum, zip(*map(_unevenness, lines), strict=True))
        return 0.4 * (1 - state.empty / 16) + 0.2 * (max(cells) / 11 + roughness / 48 + disorder / 16)

    def stats(self, state: Board) -> Mapping[str, float]:
        return {"highest_tile": state.highest}

    def symmetries(self, state: Board, action: str) -> Sequence[tuple[Board, str]]:
        return [
            (Board(bytes(state.exponents[cell] for cell in cells)), renamed[action]) for cells, renamed in SYMMETRIES
        ]

    def features(self, states: Sequence[Board]) -> NDArray[np.int64]:
        return features(states)

    def baselines(self) -> Mapping[str, Player[Board]]:
        return {"blind": _blind, "search": _search}

    def over_arrays(self) -> Arrays[Board] | None:
        return compiled.BoardArrays()

    def bulk_play(self, player: str, seeds: Sequence[int]) -> Sequence[Episode[Board]] | None:
        if player not in compiled.PLAYERS:
            return None
        return compiled.play(player, seeds, self.max_moves)


@lru_cache(maxsize=2**17)
def _unevenness(line: bytes) -> tuple[int, int]:
    """Measure how much the exponents change along a line, and how much of that goes against the line's trend."""
    steps = [after - before for before, after in pairwise(line.replace(b"\0", b""))]
    travel = sum(map(abs, steps))
    return travel, (travel - abs(sum(steps))) // 2


def _blind(board: Board, seed: int) -> str:
    """Play the first legal move of a fixed order of keys, without looking at the tiles."""
    return next(action for action in ("down", "left", "right", "up") if action in slides(board.exponents))


def _search(board: Board, seed: int) -> str:
    """Play the move that an expectimax search of two moves rates highest for board shape."""
    values = compiled.expectimax(board, 2)
    return max(values, key=values.__getitem__)


@lru_cache(maxsize=16)  # All the replies of a group come with one seed.
def _spawn_draw(seed: int) -> tuple[int, int]:
    return divmod(luck(seed, 0), 10)


def _is_four(data: Any) -> bool:
    return isinstance(data, list | tuple) and len(data) == 4
