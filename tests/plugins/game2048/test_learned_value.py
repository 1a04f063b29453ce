import os
from pathlib import Path

import pytest

from helpers import PAIR, SMALL, lab_of, paid
from rewardlab import Lab, UserError, reply_for
from rewardlab.testing import make_turn, reward_checks
from rewardlab_plugins.game2048 import compiled
from rewardlab_plugins.game2048.value import LearnedValue


def follower(**options):
    overrides = [*SMALL, "audit.games=20"]
    return Lab("density_max_whole", rewards={"learned_value": options}, overrides=overrides).audit().follower


@pytest.mark.slow
def test_more_games_and_richer_tuples_make_a_better_teacher():
    learned = follower(games=3000)
    for poorer in (follower(games=3), follower(games=3000, tuples="cells")):
        assert learned["ci95"][0] > poorer["ci95"][1]


def test_it_is_learned_once_from_its_seed_and_then_read_from_the_cache(monkeypatch):
    turn, cache = make_turn("2048", PAIR, "left"), Path(os.environ["XDG_CACHE_HOME"], "rewardlab")
    first, other = (LearnedValue(tuples=((0, 1), (5,)), games=50, seed=seed)(turn) for seed in (0, 1))
    assert first != other
    for file in cache.glob("*.npy"):
        file.unlink()
    assert LearnedValue(tuples=((0, 1), (5,)), games=50)(turn) == first
    monkeypatch.setattr(compiled, "learn_values", lambda *_: pytest.fail("it was learned again"))
    assert LearnedValue(tuples=((0, 1), (5,)), games=50)(turn) == first


def test_it_pays_points_plus_a_value_of_the_moved_board_whatever_the_spawn():
    lab = lab_of("rewards={learned_value: {games: 200}}")
    merged = [[4, 0, 0, 0], *PAIR[1:]]
    [(_, merging)], [(_, sliding)] = (
        paid(lab, reply_for("left"), board=[row, *merged[1:]], seed=seed)
        for seed, row in enumerate(([2, 2, 0, 0], [0, 4, 0, 0]))
    )
    assert merging == pytest.approx(sliding + 4)
    assert paid(lab, reply_for("up"))[0][1] == 0 < sliding


@pytest.mark.parametrize("tuples", ["triples", "[[0, 16]]", "[[0, 1, 2, 3, 4, 5]]", "[]"])
def test_bad_tuples_are_refused(tuples):
    with pytest.raises(UserError, match=r"learned_value\.tuples"):
        lab_of(f"rewards.learned_value.tuples={tuples}")


def test_it_conforms():
    for check in reward_checks(LearnedValue(games=250), "2048", illegal_never_wins=True, ignores_reasoning=True):
        check()


@pytest.mark.parametrize("damage", [lambda data: data[:128] + bytes(len(data) - 128), lambda data: data[:-8]])
def test_a_damaged_cache_is_learned_again(damage, tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    turn = make_turn("2048", PAIR, "left")
    first = LearnedValue(games=50)(turn)
    [file] = tmp_path.rglob("*.npy")
    file.write_bytes(damage(file.read_bytes()))
    with pytest.warns(match="damaged"):
        assert LearnedValue(games=50)(turn) == first
