"""A planted fault for each conformance check."""

import re
from itertools import count

import numpy as np
import pytest
from hypothesis import given
from PIL import Image

from helpers import EXAMPLES, plugin_file
from rewardlab import Episode
from rewardlab.testing import (
    game_checks,
    malformed_replies,
    renderer_checks,
    reward_checks,
    states,
    well_formed_replies,
)
from rewardlab_plugins.game2048 import Board, Game2048
from rewardlab_plugins.game2048.compiled import BoardArrays
from rewardlab_plugins.sudoku import Sudoku

TICKS = count()
CLAIMS = {"bounds": (0, 1), "symmetric": True, "illegal_never_wins": True, "ignores_reasoning": True}


class Unspawned(BoardArrays):
    def chance(self, rows, seeds):
        return rows, 0


def wipe(state):
    object.__setattr__(state, "exponents", bytes([1] * 16))
    return 0.0


FAULTY_REWARDS = {
    "finite": lambda turn: np.inf if turn.points else 0,
    "survives_illegal_moves": lambda turn: 0 if turn.action is None else turn.after.highest,
    "survives_unparsed_replies": lambda turn: len(turn.action),
    "deterministic": lambda turn: next(TICKS),
    "no_mutation": lambda turn: wipe(turn.before),
    "bounded": lambda turn: turn.points,
    "symmetric": lambda turn: turn.action == "down",
    "illegal_never_wins": lambda turn: turn.after is None,
    "ignores_reasoning": lambda turn: len(turn.completion) > 300,
}
FAULTY_RENDERERS = {
    "image_or_text": lambda game, state, seed: np.zeros((4, 4)),
    "deterministic": lambda game, state, seed: Image.new("L", (4, 4), next(TICKS) % 256),
    "no_mutation": lambda game, state, seed: str(wipe(state)),
}
FAULTY_GAMES = {
    "over_arrays": (Game2048, {"over_arrays": lambda self: Unspawned()}),
    "immutable_states": (Sudoku, {"initial": lambda self, seed: [], "legal": lambda self, state: []}),
    "round_trip": (Sudoku, {"decode": lambda self, data: data}),
    "legal_actions": (Sudoku, {"legal": lambda self, state: Sudoku.legal(self, state) * 2}),
    "finite": (Sudoku, {"difficulty": lambda self, state: np.nan}),
    "deterministic": (Sudoku, {"initial": lambda self, seed: Sudoku.initial(self, next(TICKS))}),
    "no_mutation": (
        Sudoku,
        {"chance": lambda self, state, seed: setattr(self, "ticks", next(TICKS)) or state},
    ),
    "outcomes": (Game2048, {"outcomes": lambda self, state: [(1, state)]}),
    "symmetries": (
        Game2048,
        {"symmetries": lambda self, state, action: [(Board(state.exponents[::-1]), action)]},
    ),
    "features": (Sudoku, {"features": lambda self, states: np.zeros((len(states), 3))}),
    "baselines": (Game2048, {"baselines": lambda self: {"blind": lambda state, seed: "up"}}),
    "bulk_play": (Sudoku, {"bulk_play": lambda self, player, seeds: [Episode(0, [self.initial(0)])]}),
}


def assert_caught(checks, faults, name):
    by_name = {str(check).rpartition("-")[2]: check for check in checks}
    assert by_name.keys() == faults.keys()
    with pytest.raises(AssertionError, match=rf"(?s){name}: .*seed: "):
        by_name[name]()


@pytest.mark.parametrize("name", FAULTY_REWARDS)
def test_faulty_rewards(name):
    assert_caught(reward_checks(FAULTY_REWARDS[name], "2048", **CLAIMS), FAULTY_REWARDS, name)


@pytest.mark.parametrize("name", FAULTY_RENDERERS)
def test_faulty_renderers(name):
    assert_caught(renderer_checks(FAULTY_RENDERERS[name], "2048"), FAULTY_RENDERERS, name)


@pytest.mark.parametrize("name", FAULTY_GAMES)
def test_faulty_games(name):
    base, methods = FAULTY_GAMES[name]
    assert_caught(game_checks(type("Faulty", (base,), methods)()), FAULTY_GAMES, name)


@given(well_formed_replies("sudoku"), malformed_replies("sudoku"), states("sudoku"))
def test_strategies_are_what_they_say(good, bad, state):
    game = Sudoku()
    shape = r"\s*<think>(?:(?!</?(?:think|answer)>).)*</think>\s*<answer>\s*([^<>]*?)\s*</answer>\s*"
    # By a pattern of its own, since the strategies are built on `is_well_formed`.
    named = [(found := re.fullmatch(shape, reply, re.S)) and found[1].lower() for reply in (good, bad)]
    assert [name in game.actions for name in named] == [True, False]
    assert game.legal(state)


@pytest.mark.slow
def test_the_command_draws_the_smallest_failure(cli, tmp_path):
    plugin = plugin_file(tmp_path, "return 2 * (turn.before.highest >= 8)")
    result = cli("check", "density_max_whole", *plugin, "rewards={mine: null}", "check.mine.bounds=[0, 1]")
    assert result.code == 1
    lines = result.out.splitlines()
    assert lines[:2] == ["FAILED mine-bounded", "paid 2.0, outside 0.0 to 1.0"]
    assert max(int(cell) for line in lines[3:7] for cell in line.split() if cell != ".") == 8
    assert lines[8] in ("reply: ''", "reply: '<think></think><answer>up</answer>'")
    assert lines[-1].endswith("1 failed.")


@pytest.mark.slow
def test_tictactoe_passes(cli):
    result = cli("check", EXAMPLES / "tictactoe.yaml")
    assert (result.code, result.out) == (0, "25 checks passed, 0 failed.\n")
