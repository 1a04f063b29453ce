"""A task's own scorer runs no reply, and its errors are not lost."""

import dataclasses
import json
import os
import subprocess
import sys
from contextlib import suppress

import numpy as np
import pytest

from helpers import json_lines
from rewardlab import Lab, PluginError
from rewardlab.base.stats import share_ci95
from rewardlab.scoring import Group, score
from rewardlab_plugins.tasks.gym import ReasoningGym, gym_names
from rewardlab_plugins.tasks.table import Table

RUNS_PYTHON = ["spiral_matrix", "string_insertion", "binary_matrix", "n_queens", "countdown", "puzzle24"]
RUNS_PYTHON += ["simple_integration", "intermediate_integration", "polynomial_multiplication"]


def assert_runs_nothing(name, mark):
    task = ReasoningGym(name=name, size=1)
    problem = dataclasses.replace(next(task.problems()), id=0)
    for answer in (f"open({str(mark)!r}, 'w')", f"[open({str(mark)!r}, 'w')]", "9**9**9**9", "factorial(10**9)"):
        with suppress(ValueError, LookupError, TypeError, AttributeError):  # On what a scorer cannot read.
            task.score(problem, answer)
    assert not mark.exists()
    return task, problem


@pytest.mark.parametrize("name", RUNS_PYTHON)
def test_no_reply_is_run(name, tmp_path):
    task, problem = assert_runs_nothing(name, tmp_path / "ran")
    padded = f"({problem.answer})" if name in RUNS_PYTHON[4:] else problem.answer
    assert task.score(problem, padded) == 1


@pytest.mark.slow
def test_no_task_of_reasoning_gym_runs_a_reply(tmp_path):
    for name in gym_names():
        assert_runs_nothing(name, tmp_path / name)


def test_a_literal_keeps_its_partial_credit():
    task = ReasoningGym(name="string_insertion", size=1)
    problem = next(task.problems())
    assert task.score(problem, str(list(problem.answer))) == 0.1


@pytest.mark.slow
def test_every_process_has_the_same_problems():
    code = "from rewardlab_plugins.tasks.gym import *\nprint(list(ReasoningGym(name='ransom_note', size=5).problems()))"
    printed = {
        subprocess.check_output([sys.executable, "-c", code], env=os.environ | {"PYTHONHASHSEED": seed})
        for seed in "12"
    }
    assert len(printed) == 1


def test_an_answer_that_the_scorer_cannot_read_is_wrong_and_counted(capsys):
    lab = Lab(
        {"task": {"use": "reasoning_gym", "name": "prime_factorization", "size": 20}, "rewards": {"task_score": None}}
    )
    assert score(lab, [Group(lab.problem_set.problems[0], 0, ["<answer>2 * 3</answer>"])]).totals.tolist() == [0]
    assert "scorer raised ValueError" in capsys.readouterr().err
    [result] = lab.evaluate(lambda problem, seed: "2 * 3", samples=2).players.values()
    assert (result["accuracy"], result["scorer_errors"]) == (0, 8)


def test_a_scorer_that_cannot_connect_stops_the_work(tmp_path, monkeypatch):
    def down(self, problem, answer):
        raise ConnectionError("refused")

    monkeypatch.setattr(Table, "score", down)
    path = json_lines(tmp_path / "a.jsonl", [{"prompt": f"p{n}", "answer": n} for n in range(5)])
    with pytest.raises(PluginError, match="ConnectionError: refused"):
        Lab({"task": {"use": "table", "path": path}, "rewards": {"exact_match": None}}).evaluate(lambda p, _: p.answer)


@pytest.mark.parametrize("shape", [(0.1, 0.1), (0.1, 1), (0.05, 2), (2, 0.05), (3, 3)])
def test_the_interval_of_an_accuracy_covers_and_stays_inside(shape):
    rng = np.random.default_rng(0)
    low, high = np.array([share_ci95(rng.binomial(4, rng.beta(*shape, 20)) / 4) for _ in range(1000)]).T
    truth = shape[0] / sum(shape)
    assert np.mean((low <= truth) & (truth <= high)) >= 0.95 and low.min() >= 0 and high.max() <= 1


def test_a_users_grader_can_be_the_tables_scorer(cli, write):
    write("rows.jsonl", "\n".join(f'{{"prompt": "Capital {n}?", "answer": "Paris"}}' for n in range(10)))
    write("mine.py", "def grade(solution_str, ground_truth): return float(ground_truth.lower() in solution_str)")
    write("player.py", "def lower(problem, seed): return 'paris'")
    write("r.yaml", "{task: {use: table, path: rows.jsonl}, rewards: {grade: {function: 'mine.py:grade'}}}")

    def accuracy(*overrides):
        players = json.loads(cli("eval", "r.yaml", *overrides, "--player", "player.py:lower", "--json").out)["players"]
        return players["player.py:lower"]["accuracy"]

    assert (accuracy(), accuracy("task.scorer=grade")) == (0, 1)
    assert accuracy("rewards.exact.function=mine.py:grade") == 0  # The default scorer is no label.
    assert "Use exact, math, grade" in cli("validate", "r.yaml", "task.scorer=graed").err
