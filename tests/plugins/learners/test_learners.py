import json
import shutil
import subprocess
import sys

import numpy as np
import pytest
import torch
from torch import nn

from helpers import EXAMPLES, lab_of
from rewardlab import Lab, PluginError
from rewardlab.models.renewal import Renewal
from rewardlab.models.student import Student
from rewardlab.recipe import load_recipe
from rewardlab.rehearse import rehearse
from rewardlab.testing import learner_checks
from rewardlab_plugins.game2048 import Game2048

TINY = ["data={train: 20, test: 30}", "rehearse={seeds: 1, steps: 3, boards_per_step: 16, games: 3}"]
PIXELS = ["rewards={board_shape: null}", *TINY]
LEARNER = """import itertools
import numpy as np
import rewardlab

TICKS = itertools.count()

class Sound(rewardlab.Learner):
    def __init__(self, setup):
        self.bias = np.zeros(setup.actions)
    def logits(self, seen):
        return np.tile(self.bias, (len(seen), 1))
    def learn(self, lesson):
        self.bias += lesson.slope(self.logits(lesson.seen)).mean(0)
    def weights(self):
        return dict(bias=self.bias)
    def restore(self, weights):
        self.bias = weights["bias"]

class Mine(Sound):
    {}

@rewardlab.hookimpl
def rewardlab_learners():
    return dict(mine=Mine)
"""


def own_learner(folder, body):
    (folder / "mine.py").write_text(LEARNER.format(body))
    return [f"plugins=[{folder / 'mine.py'}]", "rehearse.learner=mine"]


@pytest.fixture(scope="module")
def dino(tmp_path_factory):
    from transformers import Dinov2Config, Dinov2Model

    torch.manual_seed(0)
    folder = tmp_path_factory.mktemp("dino")
    Dinov2Model(Dinov2Config(hidden_size=32, num_hidden_layers=1, num_attention_heads=2)).save_pretrained(folder)
    return folder


@pytest.mark.parametrize(
    "learner",
    [
        "use: table",
        "use: table, tuples: [[0, 1], [5]]",
        "use: conv, width: 16",
        "use: dinov2, width: 16, model: DINO",
        "use: dinov2, width: 16, model: DINO, by_window: false",
        "use: jepa, width: 16",
        "use: jepa, width: 16, encoder: dinov2, model: DINO, grid: 3",
    ],
)
def test_the_built_ins_conform(learner, dino):
    for check in learner_checks(load_recipe("pixels", [f"rehearse.learner={{{learner.replace('DINO', str(dino))}}}"])):
        check()


@pytest.mark.parametrize(
    ("check", "body"),
    [
        ("climbs_the_slope", "def learn(self, lesson): self.bias -= lesson.slope(self.logits(lesson.seen)).mean(0)"),
        ("deterministic", "def __init__(self, setup): self.bias = np.arange(4.0) * next(TICKS)"),
        ("boards_stand_alone", "def logits(self, seen): return super().logits(seen) * len(seen) / 16"),
        ("restores_its_weights", "def restore(self, weights): pass"),
    ],
)
def test_each_check_finds_its_fault(check, body, tmp_path):
    checks = learner_checks(load_recipe("density_max_whole", own_learner(tmp_path, body)))
    assert f"mine-{check}" in [str(each) for each in checks if each.failure()]


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("def learn(self, lesson): pass", "must call `lesson.slope` once"),
        ("def logits(self, seen): return self.bias", r"shape \(4,\), not \(16, 4\)"),
        ("def logits(self, seen): return super().logits(seen) * np.nan", "not finite"),
        ("def weights(self): 1 / 0", "learner mine raised ZeroDivisionError"),
    ],
)
def test_a_faulty_learner_is_named_and_leaves_the_folder_empty(body, message, tmp_path):
    with pytest.raises(PluginError, match=message):
        rehearse(load_recipe("density_max_whole", [*TINY, *own_learner(tmp_path, body)]), tmp_path / "out")
    assert not any((tmp_path / "out").iterdir())


def test_a_learner_of_images_is_given_no_state_and_no_game(tmp_path):
    spy = """sees = "images"
    def __init__(self, setup):
        assert setup.game is None
        super().__init__(setup)
    def logits(self, seen):
        assert all(image.size == (64, 64) for image in seen)
        return super().logits(seen)"""
    assert rehearse(load_recipe("pixels", [*PIXELS, *own_learner(tmp_path, spy)])).seeds[0]["blank"]["games"] == 3


@pytest.mark.parametrize("learner", ["conv", "jepa"])
def test_a_reward_is_learned_from_pixels(learner):
    overrides = [f"rehearse.learner={{use: {learner}, width: 64}}", "rewards={legal_move: null}"]
    overrides += ["train.legal_only=false", "data={source: random, train: 1500, test: 300, drop_flat: true}"]
    overrides += ["rehearse={steps: 120, boards_per_step: 48, entropy_coef: 0.2, games: 2}"]
    [seed] = rehearse(load_recipe("pixels", overrides)).seeds
    assert seed["gain"] > 0.3
    if learner == "jepa":
        assert seed["measures"]["next_board_found"]["mean"] > 0.45  # By chance, a quarter.
        assert seed["measures"]["embedding_variance"]["mean"] > 0.3


def test_another_game_with_images():
    for check in learner_checks(load_recipe("sudoku", ["rehearse.learner={use: jepa, width: 8}"]))[:1]:
        check()


def test_a_saved_rehearsal_plays_again_anywhere(cli, tmp_path, monkeypatch):
    monkeypatch.setattr(Game2048, "max_moves", 40)
    overrides = [*PIXELS, "rehearse={seeds: 2, learner: {width: 16}}"]
    first, second = json.loads(cli("rehearse", "pixels", *overrides, "--out", "made", "--json").out)["seeds"]
    assert "not empty" in cli("rehearse", "pixels", *overrides, "--out", "made").err
    shutil.move(tmp_path / "made", tmp_path / "moved")

    def scores(*arguments, player="trained"):
        rules = ["--greedy", "--illegal", "next", "--games", 3, "--json", "--player", player]
        return json.loads(cli("eval", *arguments, *rules).out)["players"][player]["scores"]

    assert scores("moved") == scores("pixels", player="moved") == first["scores"] != scores("moved", player="untrained")
    assert scores("moved", "seed=1") == second["scores"]
    assert scores("moved", player="blank") == first["blank"]["scores"]
    assert scores("moved", "renderer.styles=[night]") != first["scores"]
    assert cli("play", "moved", "--moves", 2, "--out", "game.gif").code == 0
    assert "other actions" in cli("eval", "sudoku", "--player", "moved").err

    again = json.loads(cli("rehearse", "moved", "start_from=moved", "rehearse.steps=0", "--json").out)["seeds"]
    assert [seed["gain"] for seed in again] == [first["gain"], second["gain"]]
    assert "rehearse.learner.width is 16 in" in cli("rehearse", "pixels", "start_from=moved").err
    assert "not a run folder" in cli("run", "smoke", "start_from=moved").err
    (tmp_path / "moved" / "seed-0" / "weights.safetensors").write_bytes(b"half")
    assert "missing or damaged" in cli("eval", "moved").err


def test_a_lab_evaluates_what_it_rehearsed_with_a_reward_in_memory(tmp_path):
    def leftwards(turn):
        return float(turn.action == "left")

    lab = Lab("density_max_whole", rewards={"leftwards": leftwards}, overrides=TINY)
    rehearsed = lab.rehearse(tmp_path / "out").seeds[0]["scores"]
    for each in (lab, Lab(tmp_path / "out")):
        assert each.evaluate(games=3, greedy=True, illegal="next").players["trained"]["scores"] == rehearsed


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        (["rehearse.learner=covn"], "Did you mean conv?"),
        (["rehearse.learner=conv", "renderer=text"], "learns from images"),
        (["continual.rate=0.01"], "has no units to renew"),
        (["rehearse.learner.tuples=[[16]]"], "places 0 to 15"),
        (["start_from=nowhere"], "not the folder of a finished rehearsal"),
    ],
)
def test_refusals(cli, overrides, message):
    result = cli("rehearse", "density_max_whole", *TINY, *overrides)
    assert (result.code, message in result.err) == (2, True)


def test_a_learning_rate_stays_with_its_learner():
    rates = [load_recipe(*each).rehearse.learning_rate for each in (["smoke"], ["best", ["rehearse.learner=conv"]])]
    assert rates == [0.4, 0.01]


def test_the_table_learner_imports_no_torch():
    program = f"import rewardlab, sys; rewardlab.Lab({str(EXAMPLES / 'tictactoe.yaml')!r}, overrides={TINY}).rehearse()"
    assert subprocess.run([sys.executable, "-c", f"{program}; sys.exit('torch' in sys.modules)"]).returncode == 0


def test_renewal_replaces_the_least_useful_mature_unit():
    torch.manual_seed(0)
    first, second = nn.Linear(3, 4), nn.Linear(8, 2)  # Two places share the four units, as in a convolution.
    with torch.no_grad():
        second.weight.fill_(1)[:, [2, 6]] = 1e-3
    optimizer = torch.optim.Adam([*first.parameters(), *second.parameters()], lr=0)
    renewal, before = Renewal([(first, second)], {"rate": 0.1, "maturity": 2, "decay": 0.9}), first.weight.clone()
    for step in range(5):  # From the third on, 0.4 of a unit falls due in each.
        assert torch.equal(first.weight, before)
        second(first(torch.randn(16, 2, 3)).flatten(1)).sum().backward()
        optimizer.step()
        renewal.step([optimizer], step)
    assert (first.weight != before).any(1).tolist() == [False, False, True, False]
    for values in (second.weight, optimizer.state[second.weight]["exp_avg"]):
        assert (values == 0).all(0).nonzero().ravel().tolist() == [2, 6]
    assert not optimizer.state[first.weight]["exp_avg_sq"][2].any()


@pytest.mark.parametrize("learner", ["conv", "jepa"])
@pytest.mark.slow
def test_the_neural_learners_renew(learner, tmp_path):
    overrides = [*PIXELS, f"rehearse.learner={{use: {learner}, width: 64}}"]

    def idle_columns(name, *extra):
        rehearse(load_recipe("pixels", [*overrides, *extra]), tmp_path / name)
        weights = Student(lab_of(*overrides, source="pixels"), tmp_path / name / "seed-0").learner.weights()
        return sum(int(np.sum(~values.any(0))) for values in weights.values() if values.ndim == 2)

    assert idle_columns("plain") == 0 < idle_columns("renewed", "continual={rate: 0.1, maturity: 1}")
