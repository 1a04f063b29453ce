"""The path over arrays gives what the plain one does."""

from functools import partial, wraps

import numpy as np
import pytest

from helpers import lab_of
from rewardlab import Lab, PluginError, luck, over_arrays
from rewardlab.api.arrays import array_form
from rewardlab.api.luck import lucks
from rewardlab.rehearse import rehearse
from rewardlab.scoring import action_rewards
from rewardlab.scoring.arrays import terms_over_arrays
from rewardlab.testing import game_checks, reward_checks
from rewardlab_plugins.game2048 import Game2048
from rewardlab_plugins.game2048.compiled import BoardArrays
from rewardlab_plugins.game2048.density import highest_tile
from rewardlab_plugins.game2048.value import LearnedValue


def failure(checks):
    return next(check for check in checks if str(check).endswith("over_arrays")).failure()


def test_luck_over_arrays():
    seeds, steps = [0, 1, 2**63 - 1], [5, 0, 40_000]
    assert lucks(np.array(seeds), np.array(steps)).tolist() == list(map(luck, seeds, steps))


@pytest.mark.parametrize("legal_only", ["true", "false"])
def test_a_rehearsal_is_the_same_on_both_paths(legal_only, monkeypatch):
    # Games end, reach their limit and meet held-out boards.
    monkeypatch.setattr(Game2048, "max_moves", 110)
    overrides = ["rehearse={seeds: 1, steps: 130, boards_per_step: 8, games: 2}", "rewards.survival={}"]
    overrides += ["rewards.learned_value.games=20", "data={source: own_play, train: 5, test: 400}"]
    lab = lab_of(*overrides, f"train.legal_only={legal_only}")
    assert len(terms_over_arrays(lab)) == len(lab.rewards)
    fast = rehearse(lab.recipe)
    monkeypatch.setattr(Game2048, "over_arrays", lambda self: None)
    assert rehearse(lab.recipe) == fast
    assert fast.seeds[0]["curve"][-1]["score"] > 0


@pytest.mark.parametrize(
    ("method", "wrong"),
    [
        ("unpack", lambda self, rows: BoardArrays().unpack(rows[:, ::-1])),
        ("legal", lambda self, rows: np.ones((len(rows), 4), bool)),
        ("move", lambda self, rows, actions: (BoardArrays().move(rows, actions)[0], np.zeros(len(rows)))),
        ("chance", lambda self, rows, seeds: BoardArrays().chance(rows, seeds // 2)),
    ],
)
def test_a_game_whose_arrays_differ_fails_its_check(method, wrong):
    arrays = type("Wrong", (BoardArrays,), {method: wrong})()
    assert "`over_arrays`" in failure(game_checks(type("Game", (Game2048,), {"over_arrays": lambda self: arrays})()))


def test_a_reward_whose_arrays_differ_fails_its_check():
    def scaled(turn, *, factor=1):
        return factor * turn.points

    over_arrays(scaled)(lambda turns, factor=1: turns.points)
    assert failure(reward_checks(scaled, "2048")) is None
    assert "over arrays" in failure(reward_checks(partial(scaled, factor=2), "2048"))


def test_a_changed_rule_or_reward_does_not_inherit_the_path():
    class Still(Game2048):
        def chance(self, state, seed):
            return state

    class Doubled(LearnedValue):
        def __call__(self, turn):
            return 2 * super().__call__(turn)

    assert Still().over_arrays() is None
    assert array_form(LearnedValue) and not array_form(Doubled)
    assert array_form(highest_tile) and not array_form(wraps(highest_tile)(lambda turn: 2 * highest_tile(turn)))


@pytest.mark.parametrize("fast", [lambda turns: [1, 2], lambda turns: np.inf, lambda turns: 1 / 0])
def test_a_faulty_path_is_named(fast):
    def mine(turn):
        return 0

    over_arrays(mine)(fast)
    lab = Lab("density_max_whole", rewards={"mine": mine})
    with pytest.raises(PluginError, match=r"rewards\.mine .* over arrays"):
        action_rewards(lab, [(lab.game.initial(0), 0)])
