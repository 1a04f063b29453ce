import math
from dataclasses import replace

import pytest
from hypothesis import given

from helpers import PAIR, grid, lab_of, paid
from rewardlab.registry import discover
from rewardlab.testing import game_checks, make_turn, renderer_checks, reward_checks, turns
from rewardlab_plugins import formats, general, sudoku
from rewardlab_plugins.game2048 import density, lookahead

GOOD = "<think>a</think><answer>up</answer>"
BOUNDS = {
    "density_ratio": (0, 16),
    "log_density": (0, 4),
    "exp_density": (0, math.exp(16)),
    "highest_tile": (0, 5),
    "points": (0, 2**21),
    **dict.fromkeys(("empty_cells", "equal_neighbours", "ordered_lines", "smoothness"), (-3000, 3000)),
    **dict.fromkeys(("board_shape", "expectimax", "rollout"), (-0.5, 1)),
}


def builtin_checks():
    for plugin in discover().plugins:
        game = plugin.game or "2048"
        # The others need options or a task, and are checked in their own files.
        if (
            plugin.distribution != "rewardlab"
            or plugin.kind in ("learner", "task", "reasoner", "relation")
            or {plugin.name, game} & {"gymnasium", "task"}
        ):
            continue
        if plugin.kind == "game":
            yield from game_checks(plugin.name, name=plugin.name)
        elif plugin.kind == "renderer":
            yield from renderer_checks(plugin.target, game)
        elif not plugin.is_class_reward:  # Those are checked where they can be set up small.
            yield from reward_checks(
                plugin.target,
                game,
                bounds=BOUNDS.get(plugin.name, (0, 1)),
                symmetric=plugin.name != "rollout",  # Its random continuations are not mirrored.
                illegal_never_wins=True,
                ignores_reasoning=True,
            )


@pytest.mark.parametrize("check", list(builtin_checks()), ids=str)
def test_builtins_conform(check):
    check()


@pytest.mark.parametrize(
    ("reply", "action", "presence", "order", "strict"),
    [
        (GOOD, "up", 1, 1, 1),
        ("\n<think>\na\nb\n</think>\n\n<answer>\n Up\n</answer>\n", "up", 1, 1, 1),
        ("<think></think><answer></answer>", None, 1, 1, 0),
        ("<think></think><answer>up down</answer>", None, 1, 1, 0),
        ("<think>b</think>" + GOOD, "up", 1, 1, 0),
        (GOOD + "<answer>down</answer>", "up", 1, 1, 0),
        (GOOD + " done", "up", 1, 1, 0),
        ("so " + GOOD, "up", 1, 1, 0),
        ("<think>a</think> so <answer>up</answer>", "up", 1, 1, 0),
        ("<answer>up</answer><think>a</think>", "up", 1, 0, 0),
        ("<think><answer>up</think></answer>", None, 1, 0, 0),
        ("<think>a</think><answer>up", None, 0.75, 0, 0),
        ("up</answer>", None, 0.25, 0, 0),
        ("<think>" * 14_000, None, 0.25, 0, 0),
        ("", None, 0, 0, 0),
    ],
    ids=lambda value: repr(value)[:50],
)
def test_format(reply, action, presence, order, strict):
    turn = make_turn("2048", PAIR, reply)
    assert turn.action == action
    assert formats.valid_action(turn) == (action is not None)
    assert (formats.tag_presence(turn), formats.tag_order(turn), formats.strict_format(turn)) == (
        presence,
        order,
        strict,
    )


def test_density_counts_the_spawn():
    turn = make_turn("2048", PAIR, "right")
    ratio = {10: 1.25, 12: 1.5}[sum(turn.after.tiles)]  # Three tiles before and after.
    assert density.density_ratio(turn) == pytest.approx(ratio)
    assert density.log_density(turn) == pytest.approx(1 + math.log(ratio))
    assert density.exp_density(turn) == pytest.approx(math.exp(ratio))


@pytest.mark.parametrize("action", ["up", "down"])
def test_density_pays_nothing_without_a_rise(action):
    turn = make_turn("2048", [[8, 16, 0, 0], *PAIR[1:]], action)
    assert [reward(turn) for reward in density.REWARDS] == [0, 0, 0, 0]


def test_highest_tile_is_each_boards_own():
    lab = lab_of("rewards={highest_tile: null}")
    rows = [[4, 4, 0, 0], [128, 4, 4, 0]]
    totals = [paid(lab, GOOD.replace("up", "left"), board=[row, *PAIR[1:]])[0][1] for row in rows]
    assert totals == [5, 0]


def test_a_spawned_four_is_no_new_highest_tile():
    moves = [make_turn("2048", [[2, 0, 0, 0], *PAIR[1:]], "down", seed) for seed in range(50)]
    assert any(turn.after.highest == 4 for turn in moves)
    assert not any(map(density.highest_tile, moves))


@pytest.mark.parametrize(
    ("name", "left", "down"),
    [
        ("empty_cells", 1, 0),
        ("equal_neighbours", 0, 0),
        ("ordered_lines", 3, 0),
        ("smoothness", 1, 0),
        ("highest_in_corner", 1, 0),
    ],
)
def test_one_move_terms(name, left, down):
    """The exponents of the top row go from 1 1 2 0 to 2 2 0 0."""
    reward = discover().find("reward", name).target
    board = [[2, 2, 4, 0], [0] * 4, [0] * 4, [0] * 4]
    assert [reward(make_turn("2048", board, action)) for action in ("left", "down")] == [left, down]


def test_survival_ends_with_the_game():
    board = grid("""
        .   8  16  32
        64 128  8  16
        8  16  32  64
        16 32  64 128""")
    turn = make_turn("2048", board, "left")
    assert (general.legal_move(turn), general.survival(turn)) == (1, 0)
    assert general.survival(make_turn("2048", PAIR, "left")) == 1


def test_merge_points_are_a_share_of_the_best():
    board = [[2, 2, 0, 8], [0, 0, 0, 8], [0] * 4, [0] * 4]
    assert [lookahead.merge_points(make_turn("2048", board, action)) for action in ("up", "left")] == [
        1,
        0.25,
    ]


@pytest.mark.parametrize("reward", lookahead.REWARDS)
@given(turn=turns("2048"))
def test_lookahead_does_not_peek_at_the_spawn(reward, turn):
    other = None if turn.moved is None else turn.game.chance(turn.moved, turn.seed + 1)
    assert reward(replace(turn, after=other, seed=turn.seed + 1)) == reward(turn)


@pytest.mark.parametrize(
    ("action", "legal", "correct", "forced"),
    [("r1c3=3", 1, 1, 1), ("r2c1=3", 1, 1, 0), ("r2c1=4", 1, 0, 0), ("r1c3=1", 0, 0, 0), ("r1c1=3", 0, 0, 0)],
)
def test_sudoku_rewards(action, legal, correct, forced):
    board = grid("""
        1 2 . 4
        . . 1 2
        2 . 4 .
        . 3 . 1""")
    turn = make_turn("sudoku", board, action)
    assert (general.legal_move(turn), sudoku.correct_digit(turn), sudoku.forced_digit(turn)) == (
        legal,
        correct,
        forced,
    )


@pytest.mark.parametrize("size", [4, 6, 9])
def test_a_sudoku_has_one_solution_and_search_finds_it(size):
    game = sudoku.Sudoku(size=size)
    state = game.initial(0)
    assert state.count(0) > size * size / 2
    assert len(list(sudoku.grid.solutions(state))) == 1
    while game.legal(state):
        turn = make_turn(game, game.encode(state), game.baselines()["search"](state, 0))
        state = turn.after
        assert sudoku.solved(turn) == (not game.legal(state))
