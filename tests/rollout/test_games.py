"""Games that users write: subclasses, chance that pays, few states, faults, and slow work."""

import re
from itertools import product
from threading import Event

import numpy as np
import pytest

from helpers import lab_of, paid
from rewardlab import Lab, PluginError, UserError, progress, reply_for
from rewardlab.base.stats import ci95
from rewardlab.boards import make_boards
from rewardlab.rollout import episodes

GAMES = """
import rewardlab
from rewardlab_plugins.game2048 import Board, Game2048

class Eights(Game2048):
    def chance(self, state, seed):
        return Board(state.exponents.replace(b"\\0", b"\\3", 1))

class Ice(rewardlab.Game):
    rules, actions = "Reach 11.", ("walk", "run")
    def initial(self, seed): return 0
    def legal(self, state): return self.actions if state < 11 else ()
    def move(self, state, action): return state, 0
    def chance(self, state, seed): return state + seed % 2
    def chance_points(self, moved, after): return float(after == 11)
    def encode(self, state): return state
    def decode(self, data): return data

class Faulty(Ice):
    def __init__(self, *, method: str):
        sound = getattr(Ice, method)
        def faulty(self, state, *rest):
            return 1 / 0 if state == 5 else sound(self, state, *rest)
        faulty.__code__ = faulty.__code__.replace(co_name=method)
        self.__class__ = type("Faulty", (Ice,), {method: faulty})

@rewardlab.hookimpl
def rewardlab_games():
    return {"eights": Eights, "ice": Ice, "faulty": Faulty}

@rewardlab.hookimpl
def rewardlab_renderers():
    return {"smudge": lambda game, state, seed: 1 / 0}
"""


@pytest.fixture
def recipe(tmp_path):
    (tmp_path / "games.py").write_text(GAMES)
    (tmp_path / "ice.yaml").write_text("plugins: games.py\ngame: ice\nrewards: {points: }\naudit: {games: 8}")
    return tmp_path / "ice.yaml"


def test_a_subclass_plays_its_own_rules_with_its_parents_plugins(recipe):
    lab = lab_of("game=eights", "rewards={density_ratio: null}", source=recipe)
    [game] = episodes(lab, "random", [0])
    assert min(tile for state in game.states for tile in state.tiles if tile) == 8
    assert (lab.recipe.renderer.use, lab.game.outcomes(game.states[0])) == ("tiles", None)
    with pytest.raises(UserError, match="is for the game 2048"):
        lab_of("rewards={density_ratio: null}", source=recipe)


def test_chance_can_pay_points(recipe):
    lab = Lab(recipe)
    assert [paid(lab, reply_for("walk"), board=10, seed=seed)[0][1] for seed in (0, 1)] == [0, 1]
    assert lab.audit().follower["mean_score"] == 1


def test_a_game_with_few_states_uses_what_there_is_unless_a_size_is_typed(recipe, capsys):
    boards = make_boards(lab_of(source=recipe))
    assert (len(boards.test), sorted(sample.state for sample in boards.train + boards.test)) == (2, list(range(11)))
    assert "data.train: using 9 boards" in capsys.readouterr().err
    for split, most in (("train", 9), ("test", 10)):
        with pytest.raises(UserError, match=f"Set data.{split}={most} or less"):
            make_boards(lab_of(f"data.{split}={most + 1}", source=recipe))
        assert len(getattr(make_boards(lab_of(f"data.{split}={most}", source=recipe)), split)) == most


@pytest.mark.parametrize(
    ("command", "method", "workers"),
    [
        ("audit", "chance", "2"),
        ("rehearse", "difficulty", "1"),
        ("eval --player random", "legal", "1"),
        ("dataset --out d", "encode", "1"),
        ("play --player random", "move", "1"),
    ],
)
def test_a_game_that_raises_is_named_with_its_state(cli, recipe, monkeypatch, command, method, workers):
    monkeypatch.setenv("REWARDLAB_WORKERS", workers)
    result = cli(*command.split(), recipe, f"game={{use: faulty, method: {method}}}")
    assert result.code == 2
    assert re.search(rf"game faulty from .*games.py: `{method}` raised ZeroDivisionError.*\n  state: 5\n", result.err)


def test_a_renderer_that_raises_is_named_with_its_state(cli, recipe):
    result = cli("dataset", recipe, "renderer=smudge", "--out", "boards")
    assert (result.code, bool(re.search(r"renderer smudge raised .*\n  board: \d", result.err))) == (2, True)


@pytest.mark.parametrize("chances", [(0.1, 0, 0.9), (0.42, 0, 0.58), (0.8, 0, 0.2), (0.3, 0.1, 0.6), (0.05, 0.15, 0.8)])
def test_intervals_for_five_games_of_few_outcomes_cover_the_truth(chances):
    outcomes, coverage = np.array([0, 0.5, 1]), 0
    for games in map(list, product(range(3), repeat=5)):
        low, high = ci95(outcomes[games])
        assert high > low
        coverage += np.prod(np.array(chances)[games]) * (low <= outcomes @ chances <= high)
    assert coverage >= 0.95


def test_intervals_are_students_for_varied_values_and_narrow_for_many_equal_ones():
    assert ci95([1, 2, 3]) == pytest.approx([2 - 2.484, 2 + 2.484], abs=1e-3)
    assert ci95([16] * 1000) == pytest.approx([16, 16], abs=0.06)


def test_a_log_hears_of_slow_work_before_its_first_step_ends(monkeypatch):
    lines, heard = [], Event()
    monkeypatch.setattr("rewardlab.base.terminal.SECONDS_TO_FIRST_LINE", 0.001)
    monkeypatch.setattr("rewardlab.base.terminal.note", lambda line: (lines.append(line), heard.set()))
    with progress("Slow work", 7):
        assert heard.wait(60)
    assert lines[0] == "Slow work: 0/7"


def test_a_move_that_returns_no_points_is_named(monkeypatch):
    lab = lab_of()
    monkeypatch.setattr(type(lab.game), "move", lambda self, state, action: state)
    with pytest.raises(PluginError, match=r"game 2048.*`move` must return the next state and its points"):
        paid(lab, reply_for("left"))
