"""The board, and how its tiles slide."""

from dataclasses import dataclass
from functools import lru_cache

ACTIONS = ("up", "down", "left", "right")
VALUES = (0, *(2**exponent for exponent in range(1, 32)))

# For each action, the four lines of the board, each starting at the edge that the tiles slide to.
_LINES = {
    "up": [slice(column, None, 4) for column in range(4)],
    "down": [slice(12 + column, None, -4) for column in range(4)],
    "left": [slice(row, row + 4) for row in range(0, 16, 4)],
    "right": [slice(row + 3, row - 1 if row else None, -1) for row in range(0, 16, 4)],
}


@dataclass(frozen=True, slots=True)
class Board:
    """Sixteen cells in reading order, each the exponent of its tile, or 0 if it is empty."""

    exponents: bytes

    @property
    def tiles(self) -> tuple[int, ...]:
        """The sixteen tile values in reading order, 0 for empty."""
        return tuple([VALUES[exponent] for exponent in self.exponents])

    @property
    def rows(self) -> tuple[tuple[int, ...], ...]:
        """The tile values, row by row from the top."""
        tiles = self.tiles
        return tiles[:4], tiles[4:8], tiles[8:12], tiles[12:]

    @property
    def highest(self) -> int:
        """The value of the highest tile."""
        return VALUES[max(self.exponents)]

    @property
    def empty(self) -> int:
        """The number of empty cells."""
        return self.exponents.count(0)

    def __repr__(self) -> str:
        return f"Board({[list(row) for row in self.rows]})"


@lru_cache(maxsize=64)  # A turn asks which moves are legal, and then makes them.
def slides(exponents: bytes) -> dict[str, tuple[Board, int]]:
    """The board and the points after each move that changes something."""
    results = {}
    for action, lines in _LINES.items():
        cells, points = bytearray(16), 0
        for line in lines:
            cells[line], scored = _slide_line(exponents[line])
            points += scored
        if cells != exponents:
            results[action] = Board(bytes(cells)), points
    return results


@lru_cache(maxsize=2**17)
def _slide_line(line: bytes) -> tuple[bytes, int]:
    tiles = [exponent for exponent in line if exponent]
    slid, points = [], 0
    while tiles:
        tile = tiles.pop(0)
        if tiles and tiles[0] == tile:
            tile = tiles.pop(0) + 1
            points += VALUES[tile]
        slid.append(tile)
    return bytes(slid).ljust(4, b"\0"), points
