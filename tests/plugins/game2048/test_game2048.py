from statistics import fmean

import pytest
from hypothesis import given
from hypothesis import strategies as st

from helpers import grid
from rewardlab.testing import make_turn
from rewardlab_plugins.game2048 import Board, Game2048, compiled
from rewardlab_plugins.game2048.tiles import STYLES, tiles

GAME = Game2048()
boards = st.lists(st.sampled_from([0, 0, 1, 2, 15, 16, 17]) | st.integers(0, 17), min_size=16, max_size=16)
boards = boards.map(bytes).map(Board)


def row_board(row):
    return [row, [0] * 4, [0] * 4, [0] * 4]


@pytest.mark.parametrize(
    ("row", "action", "after", "points"),
    [
        ([2, 2, 4, 0], "right", [0, 0, 4, 4], 4),
        ([2, 2, 2, 0], "right", [0, 0, 2, 4], 4),
        ([2, 2, 2, 2], "left", [4, 4, 0, 0], 8),
        ([4, 0, 4, 8], "left", [8, 8, 0, 0], 8),
        ([32768, 32768, 65536, 65536], "left", [65536, 131072, 0, 0], 196608),
    ],
)
def test_rows(row, action, after, points):
    turn = make_turn(GAME, row_board(row), action)
    assert (GAME.encode(turn.moved), turn.points) == (row_board(after), points)


def test_columns():
    before = grid("""
        2 . 4 2
        2 . . 4
        . 8 4 2
        2 . . 4""")
    after = grid("""
        . . . 2
        . . . 4
        2 . . 2
        4 8 8 4""")
    assert GAME.encode(make_turn(GAME, before, "down").moved) == after


def test_a_move_that_changes_nothing_spawns_nothing():
    turn = make_turn(GAME, row_board([2, 4, 0, 0]), "left")
    assert (turn.action, turn.moved, turn.after, turn.points) == ("left", None, None, 0)


@given(boards, st.integers(0, 2**63 - 1))
def test_moves_keep_the_sum_and_spawns_add_one_tile(board, seed):
    for action in GAME.legal(board):
        moved, points = GAME.move(board, action)
        assert sum(moved.tiles) == sum(board.tiles)
        assert (points > 0) == (moved.empty > board.empty)
        changes = [pair for pair in zip(moved.tiles, GAME.chance(moved, seed).tiles, strict=True) if len(set(pair)) > 1]
        assert changes in ([(0, 2)], [(0, 4)])


def test_spawns_are_nine_twos_in_ten_and_evenly_placed():
    spawns = [GAME.chance(Board(bytes(16)), seed) for seed in range(16_000)]
    assert fmean(board.highest == 2 for board in spawns) == pytest.approx(0.9, abs=0.01)
    assert [sum(board.tiles[cell] > 0 for board in spawns) for cell in range(16)] == pytest.approx(
        [1000] * 16, rel=0.12
    )


def shape(board):
    total = 0
    for index in range(4):
        for line in (board.exponents[4 * index : 4 * index + 4], board.exponents[index::4]):
            filled = [tile for tile in line if tile]
            steps = [line[cell + 1] ** 4 - line[cell] ** 4 for cell in range(3)]
            total += 200_000 + 270 * line.count(0) - 11 * sum(tile**3.5 for tile in line)
            total += 1400 * sum(filled[cell] == filled[cell + 1] for cell in range(len(filled) - 1))
            total -= 47 * min(sum(step for step in steps if step > 0), -sum(step for step in steps if step < 0))
    return total


def searched(board, depth):
    def value(moved):
        if depth == 1:
            return shape(moved)
        return sum(odds * max(searched(after, depth - 1).values(), default=0) for odds, after in GAME.outcomes(moved))

    return {action: value(GAME.move(board, action)[0]) for action in GAME.legal(board)}


@given(boards, st.sampled_from([1, 2]))
def test_compiled_search_agrees_with_the_definition(board, depth):
    assert compiled.expectimax(board, depth) == pytest.approx(searched(board, depth), abs=4)  # Lines are rounded.


@pytest.mark.parametrize(
    "data",
    [None, [[2] * 4] * 3, row_board([3, 0, 0, 0]), row_board([True, 0, 0, 0]), row_board([2**18, 0, 0, 0])],
)
def test_bad_boards(data):
    with pytest.raises(ValueError, match=r"four rows|not a tile"):
        GAME.decode(data)


@pytest.mark.parametrize("style", STYLES)
def test_every_tile_looks_different_and_its_number_fits(style):
    cells = [
        tiles(GAME, Board(bytes([exponent] * 16)), 0, styles=(style,)).crop((0, 0, 64, 64)) for exponent in range(18)
    ]
    assert len({cell.tobytes() for cell in cells}) == 18
    for cell in cells[1:]:
        darkest, lightest = cell.convert("L").crop((8, 16, 56, 48)).getextrema()
        assert lightest - darkest > 110
        assert len(cell.crop((1, 24, 2, 40)).getcolors()) == 1


def test_the_seed_picks_one_of_four_styles():
    assert len({tiles(GAME, GAME.initial(0), seed).tobytes() for seed in range(40)}) == 4
