"""Compiled play and search. A board is four rows, and a row four 5-bit exponents in one integer.

Actions are numbered as in `board.ACTIONS`. `tables` gives, for each row, its slide to the left and to
the right, the points of a slide, and its shape.

They stay in one file because numba's cache does not notice a change to a function of another.
"""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba
import numpy as np

Rows = tuple[int, int, int, int]
Array = Any
# For each tuple a row: its table's start, then its cells, padded with -1. Beside it, a number for each place in the
# longest tuple, which lets the compiler unroll the loop over them.
Tuples = tuple[Array, tuple[int, ...]]
Function = TypeVar("Function", bound=Callable[..., Any])

LEFT, RIGHT, POINTS, SHAPE = range(4)
RANDOM, BLIND, SEARCH = range(3)
ILLEGAL = -np.inf

_signed = cast(Callable[[Any], int], np.int64)


def kernel(function: Function) -> Function:
    return cast(Function, numba.njit(cache=True, nogil=True, error_model="numpy")(function))


def inlined(function: Function) -> Function:
    return cast(Function, numba.njit(cache=True, forceinline=True, error_model="numpy")(function))


@kernel
def fill_tables(tables: Array) -> None:
    """Precompute the slide of every possible row. Merges in a row can make exponents up to 19."""
    line: Array = np.zeros(4, np.int64)
    for index in range(20**4):
        row = 0
        for cell in range(4):
            line[cell] = index // 20**cell % 20
            row |= line[cell] << 5 * cell
        slid = filled = points = last = 0
        for tile in line:
            if tile and tile == last:
                slid += 1 << 5 * (filled - 1)
                points += 2 << tile
                last = 0
            elif tile:
                slid |= tile << 5 * filled
                filled += 1
                last = tile
        tables[row, LEFT] = slid
        tables[_reverse(row), RIGHT] = _reverse(slid)
        tables[row, POINTS] = points
        tables[row, SHAPE] = round(_line_shape(line))


@kernel
def _line_shape(line: Array) -> float:
    """Rate one row or column of a board, with the weights of nneonneo/2048-ai."""
    empty = pairs = last = 0
    rise = fall = mass = 0.0
    for cell in range(4):
        tile = line[cell]
        mass += tile**3.5
        if tile == 0:
            empty += 1
        else:
            pairs += tile == last
            last = tile
        if cell:
            step = tile**4 - line[cell - 1] ** 4
            rise += max(step, 0)
            fall += max(-step, 0)
    return 200_000 + 270 * empty + 1_400 * pairs - 47 * min(rise, fall) - 11 * mass


@inlined
def _reverse(row: int) -> int:
    return row >> 15 | (row >> 5 & 31 << 5) | (row << 5 & 31 << 10) | (row & 31) << 15


@inlined
def _column(rows: Rows, shift: int) -> int:
    a, b, c, d = rows
    return (a >> shift & 31) | (b >> shift & 31) << 5 | (c >> shift & 31) << 10 | (d >> shift & 31) << 15


@inlined
def _transpose(rows: Rows) -> Rows:
    return _column(rows, 0), _column(rows, 5), _column(rows, 10), _column(rows, 15)


@inlined
def _look_up(tables: Array, lines: Rows, table: int) -> Rows:
    a, b, c, d = lines
    return tables[a, table], tables[b, table], tables[c, table], tables[d, table]


@inlined
def _total(tables: Array, lines: Rows, table: int) -> int:
    a, b, c, d = _look_up(tables, lines, table)
    return a + b + c + d


@inlined
def _move(tables: Array, rows: Rows, action: int) -> tuple[Rows, int]:
    lines = _transpose(rows) if action < 2 else rows
    slid = _look_up(tables, lines, action & 1)
    return _transpose(slid) if action < 2 else slid, _total(tables, lines, POINTS)


@inlined
def _legal_mask(tables: Array, rows: Rows) -> int:
    columns = _transpose(rows)
    return (
        (_look_up(tables, columns, LEFT) != columns)
        | (_look_up(tables, columns, RIGHT) != columns) << 1
        | (_look_up(tables, rows, LEFT) != rows) << 2
        | (_look_up(tables, rows, RIGHT) != rows) << 3
    )


@inlined
def _luck(seed: int, step: int) -> int:
    """Compute `rewardlab.luck(seed, step)` in compiled code."""
    word = np.uint64
    mixed = word(seed) * word(0xD1342543DE82EF95) + word(step + 1) * word(0x9E3779B97F4A7C15)
    mixed = (mixed ^ mixed >> word(30)) * word(0xBF58476D1CE4E5B9)
    mixed = (mixed ^ mixed >> word(27)) * word(0x94D049BB133111EB)
    return _signed((mixed ^ mixed >> word(31)) >> word(1))


@inlined
def _pick(mask: int, width: int, draw: int) -> int:
    """Choose one of the bits that are set in `mask`. It has no branches, as random ones would be slow."""
    count = 0
    for bit in range(width):
        count += mask >> bit & 1
    wanted = _signed(np.uint64(draw) % np.uint64(count))
    place = seen = 0
    for bit in range(width):
        seen += mask >> bit & 1
        place += seen <= wanted
    return place


@inlined
def _empty_mask(rows: Rows) -> int:
    mask = 0
    for index in range(4):
        row = rows[index]
        free = ~(row | row >> 1 | row >> 2 | row >> 3 | row >> 4)
        mask |= ((free & 1) | (free >> 4 & 2) | (free >> 8 & 4) | (free >> 12 & 8)) << 4 * index
    return mask


@inlined
def _place(rows: Rows, cell: int, exponent: int) -> Rows:
    tile, row = exponent << 5 * (cell & 3), cell >> 2
    a, b, c, d = rows
    return a | tile * (row == 0), b | tile * (row == 1), c | tile * (row == 2), d | tile * (row == 3)


@inlined
def _spawn(rows: Rows, seed: int) -> Rows:
    draw = _luck(seed, 0)
    return _place(rows, _pick(_empty_mask(rows), 16, draw // 10), 1 + (draw % 10 == 0))


@inlined
def _pack(cells: Any) -> Rows:
    rows = (0, 0, 0, 0)
    for cell in range(16):
        rows = _place(rows, cell, _signed(cells[cell]))
    return rows


@inlined
def _unpack(rows: Rows, cells: Array) -> None:
    for index in range(4):
        for cell in range(4):
            cells[4 * index + cell] = rows[index] >> 5 * cell & 31


@kernel
def legal_moves(tables: Array, boards: Array) -> Array:
    legal = np.empty((len(boards), 4), np.bool_)
    for board in range(len(boards)):
        mask = _legal_mask(tables, _pack(boards[board]))
        for action in range(4):
            legal[board, action] = mask >> action & 1
    return legal


@kernel
def slide_all(tables: Array, boards: Array, actions: Array) -> tuple[Array, Array]:
    slid, points = np.empty_like(boards), np.empty(len(boards))
    for board in range(len(boards)):
        rows, points[board] = _move(tables, _pack(boards[board]), actions[board])
        _unpack(rows, slid[board])
    return slid, points


@kernel
def spawn_all(boards: Array, seeds: Array) -> Array:
    spawned = np.empty_like(boards)
    for board in range(len(boards)):
        _unpack(_spawn(_pack(boards[board]), seeds[board]), spawned[board])
    return spawned


@kernel
def _value(tables: Array, moved: Rows, depth: int) -> float:
    """Return the expected shape after `depth` more best moves. A lost position is worth 0."""
    if depth == 0:
        return float(_total(tables, moved, SHAPE) + _total(tables, _transpose(moved), SHAPE))
    empty = _empty_mask(moved)
    tenths = 0.0  # Whole numbers at the last level, so that mirrored boards get equal values.
    cells = 0
    for cell in range(16):
        if empty >> cell & 1:
            cells += 1
            for exponent in range(1, 3):
                spawned = _place(moved, cell, exponent)
                best = ILLEGAL
                for action in range(4):
                    after, _ = _move(tables, spawned, action)
                    if after != spawned:
                        best = max(best, _value(tables, after, depth - 1))
                tenths += (9 if exponent == 1 else 1) * (0.0 if best == ILLEGAL else best)
    return tenths / (10 * cells)


@inlined
def _action_value(tables: Array, rows: Rows, action: int, depth: int) -> float:
    moved, _ = _move(tables, rows, action)
    return ILLEGAL if moved == rows else _value(tables, moved, depth - 1)


@kernel
def expectimax(tables: Array, cells: bytes, depth: int) -> Array:
    """Return each action's value when looking `depth` moves ahead, that action included."""
    rows, values = _pack(cells), np.empty(4)
    for action in range(4):
        values[action] = _action_value(tables, rows, action, depth)
    return values


@kernel
def rollouts(tables: Array, cells: bytes, moves: int, samples: int) -> Array:
    """Return each action's mean points over random continuations, whose randomness is seeded by the board."""
    rows, values = _pack(cells), np.full(4, ILLEGAL)
    seed = _luck(_luck(rows[0] << 20 | rows[1], rows[2]), rows[3])
    for action in range(4):
        moved, first_points = _move(tables, rows, action)
        if moved == rows:
            continue
        total = 0
        for sample in range(samples):
            board, sample_seed = moved, _luck(seed, sample)
            for step in range(moves):
                board = _spawn(board, _luck(sample_seed, 2 * step))
                legal = _legal_mask(tables, board)
                if not legal:
                    break
                board, points = _move(tables, board, _pick(legal, 4, _luck(sample_seed, 2 * step + 1)))
                total += points
        values[action] = first_points + total / samples
    return values


@inlined
def _choose(tables: Array, rows: Rows, legal: int, player: int, seed: int) -> int:
    if player == RANDOM:
        return _pick(legal, 4, seed)
    if player == BLIND:
        return 1 if legal & 2 else 2 if legal & 4 else 3 if legal & 8 else 0
    best, best_value = 0, ILLEGAL
    for action in range(4):
        value = _action_value(tables, rows, action, 2)
        if value > best_value:
            best, best_value = action, value
    return best


@kernel
def play(tables: Array, player: int, seeds: Array, max_moves: int) -> tuple[Array, Array, Array]:
    """Play a game a seed. Returns the scores, where each game ends in the history, and the history."""
    scores, ends = np.zeros(len(seeds), np.int64), np.zeros(len(seeds), np.int64)
    history = np.empty((128 * len(seeds) + max_moves + 1, 4), np.int32)
    end = 0
    for game in range(len(seeds)):
        if end + max_moves + 1 > len(history):
            history = np.concatenate((history, np.empty_like(history)))
        scores[game], length = _play_one(tables, player, seeds[game], max_moves, history[end:])
        end += length
        ends[game] = end
    return scores, ends, history


@kernel
def _play_one(tables: Array, player: int, seed: int, max_moves: int, history: Array) -> tuple[int, int]:
    start = _luck(seed, 0)
    rows = _spawn(_spawn((0, 0, 0, 0), _luck(start, 0)), _luck(start, 1))
    score = moves = 0
    while True:
        for row in range(4):
            history[moves, row] = rows[row]
        legal = _legal_mask(tables, rows)
        if not legal or moves == max_moves:
            return score, moves + 1
        rows, points = _move(tables, rows, _choose(tables, rows, legal, player, _luck(seed, 2 * moves + 1)))
        rows = _spawn(rows, _luck(seed, 2 * moves + 2))
        score += points
        moves += 1


@inlined
def _nibbles(rows: Rows) -> int:
    """Pack a board into one integer, with four bits for each cell. Tiles above 32768 count as 32768."""
    word = 0
    for index in range(4):
        row = rows[index]
        for cell in range(4):
            word |= min(row >> 5 * cell & 31, 15) << 16 * index + 4 * cell
    return word


@inlined
def _slot(nibbles: int, tuples: Tuples, number: int) -> Any:
    """Return the index of the weight for the tiles that lie under one tuple of cells."""
    cells, places = tuples
    index = 0
    for place in range(len(places)):
        cell = cells[number, place + 1]
        index = index << 4 | nibbles >> (4 * cell & 63) & 15 if cell >= 0 else index
    return np.uint64(cells[number, 0] + index)  # Unsigned, so that no negative index is looked out for.


@inlined
def _worth(weights: Array, tuples: Tuples, nibbles: int) -> float:
    total = 0.0
    for number in range(len(tuples[0])):
        total += weights[_slot(nibbles, tuples, number)]
    return total


@kernel
def afterstate_value(weights: Array, tuples: Tuples, cells: bytes) -> float:
    return _worth(weights, tuples, _nibbles(_pack(cells)))


@kernel
def afterstate_values(weights: Array, tuples: Tuples, boards: Array) -> Array:
    values = np.empty(len(boards))
    for board in range(len(boards)):
        values[board] = _worth(weights, tuples, _nibbles(_pack(boards[board])))
    return values


@kernel
def learn_values(tables: Array, weights: Array, tuples: Tuples, seeds: Array, rate: float) -> float:
    """Learn afterstate values by TD(0), in one greedy game for each seed.

    Change `weights`, and return the mean score.
    """
    total = 0
    for seed in seeds:
        rows, moves, last = _spawn(_spawn((0, 0, 0, 0), _luck(seed, 0)), _luck(seed, 1)), 0, 0
        while True:
            best, best_points, target = rows, 0, 0.0
            for action in range(4):
                moved, points = _move(tables, rows, action)
                if moved != rows:
                    value = points + _worth(weights, tuples, _nibbles(moved))
                    if best == rows or value > target:
                        best, best_points, target = moved, points, value
            if moves:
                step = rate * (target - _worth(weights, tuples, last)) / len(tuples[0])
                for number in range(len(tuples[0])):
                    weights[_slot(last, tuples, number)] += step
            if best == rows:
                break
            last, rows, moves, total = (
                _nibbles(best),
                _spawn(best, _luck(seed, moves + 2)),
                moves + 1,
                total + best_points,
            )
    return total / len(seeds)
