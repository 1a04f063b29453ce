"""The Python front door, in a script and in a notebook."""

import json
import math
import pickle
import shutil
import subprocess
import sys
import threading
import xml.sax.saxutils
from importlib.metadata import version
from typing import get_type_hints

import nbformat
import numpy as np
import pytest
from nbclient import NotebookClient

import helpers
import rewardlab
from helpers import EXAMPLES, SMALL, logged_moves, paid
from rewardlab import Lab, UserError, reply_for
from rewardlab.recipe import build, load_recipe
from rewardlab.recipe.prompts import View
from rewardlab.recipe.sources import written_out
from rewardlab.rescoring import score_replies
from rewardlab.rollout import from_player

SCALE = {"left": 2.0}
ARRAY = np.ones(3)
SCRIPT = """
import json, rewardlab

def corner(turn):
    return float(turn.after is not None and turn.after.tiles[0] == turn.after.highest)

lab = rewardlab.Lab("density_max_whole", rewards={"corner": corner}, overrides=["audit.games=50"])
print(json.dumps(lab.audit()))
"""


def root(value):
    return math.sqrt(value) if value >= 0 else -root(-value)


@rewardlab.for_game("2048")
def rooted(turn: rewardlab.Turn, *, extra: float = 0.0):
    return SCALE.get(turn.action, 1) * root(turn.points) + extra


class Counting:
    def __init__(self, *, step: int):
        self.step = step

    @rewardlab.group_reward
    def __call__(self, turns):
        return [self.step * number for number in range(len(turns))]


@pytest.mark.slow
def test_a_function_from_main_gives_the_same_with_one_worker_and_two(monkeypatch):
    outputs = []
    for workers in "12":
        monkeypatch.setenv("REWARDLAB_WORKERS", workers)
        outputs.append(subprocess.run([sys.executable, "-c", SCRIPT], check=True, capture_output=True).stdout)
    assert outputs[0] == outputs[1]
    result = json.loads(outputs[0])
    assert (list(result["terms"]), result["follower"]["games"]) == (["corner"], 50)


@pytest.mark.slow
def test_the_example_notebook_runs_in_a_kernel_with_two_workers(quick, tmp_path, monkeypatch):
    monkeypatch.setenv("REWARDLAB_WORKERS", "2")
    notebook = nbformat.read(EXAMPLES / "notebook.ipynb", as_version=4)
    stored = f"rewardlab.Lab('smoke', rewards=rewards, overrides={quick('llama')!r}).run('run')"
    notebook.cells.append(nbformat.v4.new_code_cell(stored))
    NotebookClient(notebook, resources={"metadata": {"path": tmp_path}}).execute()
    shown = [out["data"]["text/html"] for cell in notebook.cells for out in cell.get("outputs", ()) if "data" in out]
    assert len(shown) == 5
    assert all("<table>" in html for html in shown)
    assert all("<svg" in html for html in shown[:-1])
    again = score_replies(load_recipe(tmp_path / "run"), tmp_path / "run")
    assert [line["total"] for line in again] == [move["total"] for move in logged_moves(tmp_path / "run")]


def test_a_dict_is_a_recipe_and_is_left_as_it_was():
    data = {
        "extends": "density_max_whole",
        "rewards": {"rooted": {"use": rooted, "weight": 3, "extra": 1}, "points": None},
    }
    before = repr(data)
    assert paid(Lab(data, overrides=["rewards.rooted.extra=2"]), reply_for("left")) == [([6, 4], 22)]
    assert repr(data) == before
    with pytest.raises(UserError, match=r"rewards\.mine: its parameters must be \(turn.*'function'"):
        Lab(data, rewards={"mine": lambda prompts, completions: []})


def test_results_are_plain_data_with_attributes_that_show_text_as_text():
    result = Lab("density_max_whole", rewards={"<b>x</b>": rooted}, overrides=SMALL).audit()
    assert json.loads(json.dumps(result)) == pickle.loads(pickle.dumps(result)) == result
    assert result.keys() == get_type_hints(type(result)).keys()
    assert result.follower is result["follower"]
    assert "&lt;b&gt;x" in result._repr_html_() and "<b>" not in result._repr_html_()


def test_a_run_stores_the_source_of_rewards_in_memory(quick, tmp_path):
    rewards = {"points": {"use": rooted, "extra": 0.5}, "count": {"use": Counting, "step": 2}}
    lab = Lab("density_max_whole", rewards=rewards, overrides=quick("llama"))
    lab.run(tmp_path / "run")
    assert lab.run(tmp_path / "run", resume=True).steps == 4
    assert next(iter(lab.evaluate(games=1).players)) == "trained"
    folder = shutil.move(tmp_path / "run", tmp_path / "elsewhere")
    command = [sys.executable, "-m", "rewardlab", "score", folder, folder]
    lines = subprocess.run(command, check=True, capture_output=True, cwd=tmp_path).stdout.splitlines()
    assert [json.loads(line)["total"] for line in lines] == [move["total"] for move in logged_moves(folder)]


def test_a_run_says_why_it_cannot_store_one(tmp_path):
    def weighed(turn):
        return ARRAY[0]

    for reward, cause in ((weighed, "ARRAY is a ndarray"), (lambda turn: 1, "a lambda")):
        with pytest.raises(UserError, match=rf"rewards\.mine: its source cannot be stored.*{cause}.*`plugins`"):
            Lab("smoke", rewards={"mine": reward}).run(tmp_path / "run")
    assert not (tmp_path / "run").exists()


def test_the_version_is_the_installed_one():
    assert rewardlab.__version__ == version("rewardlab")


def stored(reward, folder):
    """What the reward pays once it is written out and loaded again."""
    return paid(build(written_out(Lab("smoke", rewards={"mine": reward}).recipe, folder)), reply_for("left"))[0][1]


def test_stored_source_keeps_the_defaults_of_its_definition(tmp_path):
    rewards = []
    for k in (1, 2):

        def scaled(turn, k=k, *, more=k + 10):
            return k * more

        rewards.append(scaled)
    assert stored(rewards[0], tmp_path) == 11


def test_stored_source_imports_submodules_and_refuses_local_modules(tmp_path):
    def escaped(turn):
        return len(xml.sax.saxutils.escape("<"))

    def local(turn):
        return len(helpers.PAIR)

    assert stored(escaped, tmp_path) == 4
    assert "import xml.sax.saxutils" in (tmp_path / "stored_mine.py").read_text()
    with pytest.raises(UserError, match="helpers is a module of your own"):
        stored(local, tmp_path)


def test_a_default_that_json_would_change_stays_the_plugins_own(capsys):
    def looked_up(turn, *, table={4: 7.0}, scale=ARRAY):  # noqa: B006
        return table.get(turn.points, 0) * scale[0]

    assert paid(build(Lab("smoke", rewards={"mine": looked_up}).recipe), reply_for("left"))[0][1] == 7
    Lab("smoke", rewards={"mine": {"use": looked_up, "table": {4: 1}}})
    assert "rewards.mine.table: its keys arrive as text" in capsys.readouterr().err


def test_a_reward_that_no_worker_can_be_sent_is_refused_by_its_cause(monkeypatch):
    monkeypatch.setenv("REWARDLAB_WORKERS", "2")
    lock = threading.Lock()
    with pytest.raises(UserError, match="cannot be copied to a worker"):
        Lab("smoke", rewards={"mine": lambda turn: float(lock.locked())}, overrides=SMALL).audit()


def test_a_player_may_name_its_action_in_any_case_and_must_not_be_a_list():
    lab, player = Lab(EXAMPLES / "tictactoe.yaml"), lambda state, seed: " Left"
    assert from_player(Lab("smoke").game, player, "mine")([View(None, 0)])[0].action == "left"
    with pytest.raises(UserError, match="each as an argument of its own"):
        lab.evaluate([player])
