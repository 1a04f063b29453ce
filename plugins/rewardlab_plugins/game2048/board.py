"""The board, and how its tiles slide."""

from dataclasses import dataclass
from functools import lru_cache

ACTIONS = ("up", "down", "left", "right")
VALUES = (0, *(2**exponent for exponent in range(1, 32)))


@dataclass(frozen=True, slots=True)
class Board:
    """A board holds sixteen cells in reading order. Each is its tile's exponent, or 0 if the cell is empty."""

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


@lru_cache(maxsize=2048)  # Each game of a batch is asked for its legal moves, scored, and then moved.
def slides(exponents: bytes) -> dict[str, tuple[bytes, int]]:
    """Return the cells and the points after each move that changes something."""
    up, down, vertical = _slide_lines(exponents[::4], exponents[1::4], exponents[2::4], exponents[3::4])
    left, right, horizontal = _slide_lines(exponents[:4], exponents[4:8], exponents[8:12], exponents[12:])
    moves = {}
    if (cells := _transposed(up)) != exponents:
        moves["up"] = cells, vertical
    if (cells := _transposed(down)) != exponents:
        moves["down"] = cells, vertical
    if left != exponents:
        moves["left"] = left, horizontal
    if right != exponents:
        moves["right"] = right, horizontal
    return moves


def _transposed(cells: bytes) -> bytes:
    return cells[::4] + cells[1::4] + cells[2::4] + cells[3::4]


def _slide_lines(*lines: bytes) -> tuple[bytes, bytes, int]:
    a, b, c, d = map(_slide_both_ways, lines)
    return a[0] + b[0] + c[0] + d[0], a[1] + b[1] + c[1] + d[1], a[2] + b[2] + c[2] + d[2]


@lru_cache(maxsize=2**17)
def _slide_both_ways(line: bytes) -> tuple[bytes, bytes, int]:
    """Slide a line both ways. Return the two results, and the points, which are the same for both."""
    to_start, points = _slide_line(line)
    return to_start, _slide_line(line[::-1])[0][::-1], points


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
