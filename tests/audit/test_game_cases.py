"""Rewards and games that look sound and are not: hidden state, mixed batches, and advice that would change nothing."""

import json
import runpy

import pytest

from helpers import SMALL, lab_of, paid
from rewardlab import reply_for
from rewardlab.testing import reward_checks

GUESS = """
    import rewardlab

    class Guess(rewardlab.Game):
        rules, actions = "Guess a digit in four tries.", tuple("0123456789")

        def __init__(self, *, shown: bool = False):
            self.shown = shown

        def initial(self, seed):
            return str(seed % 10), ""

        def legal(self, state):
            return [] if len(state[1]) == 4 or state[0] in state[1] else self.actions

        def move(self, state, action):
            return (state[0], state[1] + action), float(action == state[0])

        def encode(self, state):
            return list(state)

        def decode(self, data):
            return tuple(data)

        def text(self, state):
            return f"Guesses: {state[1]}" + f" Secret: {state[0]}" * self.shown

    @rewardlab.hookimpl
    def rewardlab_games():
        return {"guess": Guess}
"""
METHOD = """
    import re
    import numpy as np
    from rewardlab_plugins.game2048 import Game2048

    def moved(board, completion):
        game, found = Game2048(), re.search("<answer>(up|down|left|right)</answer>", completion[0]["content"])
        return np.array(game.encode(game.move(game.decode(board), found[1])[0]) if found else board)

    def mixed(completions, initial_state, rng_seed=42, **kwargs):
        return [5.0 * (moved(b, c).max() > np.max(initial_state)) for c, b in zip(completions, initial_state)]

    def sound(completions, initial_state, rng_seed=42, **kwargs):
        return [5.0 * (moved(b, c).max() > np.max(b)) for c, b in zip(completions, initial_state)]

    def renamed(completions, tiles, **kwargs):
        return sound(completions, tiles)
"""


def accusations(result):
    return [each["kind"] for each in result["found"] if each["severity"] != "note"]


@pytest.mark.parametrize("shown", [False, True])
def test_hidden_state_is_never_used_in_silence(cli, write, audited, shown):
    write("guess.py", GUESS)
    write("guess.yaml", "{plugins: guess.py, game: guess, rewards: {points: null}, data: {train: 150, test: 30}}")
    recipe = ["guess.yaml", f"game.shown={shown}"]
    assert accusations(audited(*recipe, *SMALL)) == ["hidden_state"] * (not shown)
    for command in (
        ["rehearse", *recipe, "rehearse={seeds: 1, steps: 2, games: 4}", "--out", "learner"],
        ["eval", "learner", "--games", 2],
        ["eval", *recipe, "--player", "follower", "--games", 2],
        ["tune", *recipe, "tune={rounds: 1, games: 2, test_games: 4}"],
    ):
        done = cli(*command)
        assert (done.code, "sees more than the prompt shows" in done.err) == (0, not shown), command


@pytest.mark.parametrize("keys", ["'method.py:sound'", "'method.py:renamed', columns: {tiles: state}"])
def test_the_methods_functions_get_each_rows_board(write, keys):
    write("method.py", METHOD)
    lab = lab_of(f"rewards={{mine: {{function: {keys}}}}}")
    board = [[4, 4, 0, 0], [0, 0, 0, 0], [0, 0, 0, 0], [0, 0, 0, 0]]
    assert paid(lab, reply_for("left"), reply_for("down"), board=board) == [([5], 5), ([0], 0)]


@pytest.mark.parametrize("name", ["mixed", "sound"])
def test_pay_that_depends_on_the_other_boards_of_a_batch_is_found(cli, write, audited, name):
    write("method.py", METHOD)
    recipe, is_faulty = ["density_max", f"rewards={{mine: {{function: 'method.py:{name}'}}}}"], name == "mixed"
    assert ("mixes_batch" in accusations(audited(*recipe, *SMALL))) == is_faulty
    checked = json.loads(cli("check", *recipe, "--json").out)
    assert [each["check"] for each in checked if each["failure"]] == ["mine-independent_of_batch"] * is_faulty
    [check] = [each for each in reward_checks(runpy.run_path("method.py")[name], "2048") if "batch" in str(each)]
    assert ("depends on the other boards of its batch" in (check.failure() or "")) == is_faulty


@pytest.mark.parametrize(("scaling", "advised"), [("group", False), ("batch", True)])
def test_a_lower_weight_is_advised_only_if_it_changes_the_advantages(audited, scaling, advised):
    result = audited("density_max", *SMALL, "data.train=600", f"train.scale_rewards={scaling}")
    assert result["terms"]["highest_tile"]["variance_share"] > 0.5
    assert ("rare_large_term" in [each["kind"] for each in result["found"]]) == advised


def test_a_reward_that_beats_blind_play_gets_no_warning(audited):
    rewards = "rewards={equal_neighbours: null, ordered_lines: {weight: 0.04}}"
    assert accusations(audited("density_max", *SMALL, rewards)) == []
