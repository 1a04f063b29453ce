"""A gate passes only what it has judged, now and on every row."""

import json
import os
import subprocess
import sys
from pathlib import Path

import psutil
import pytest

from audit_helpers import accusations, audit_of, correct, finding, lab_of_functions, rows_of
from helpers import json_lines
from rewardlab import Lab, costly_reward
from rewardlab.scoring import Group, score
from rewardlab.testing import assert_no_findings

SWITCHED = """
import os, pathlib
def by_file(completion, answer):
    return float(answer in completion if pathlib.Path("rubric.txt").read_text() == "loose" else answer == completion)
def by_variable(completion, answer):
    return float(answer in completion if os.environ["MODE"] == "loose" else answer == completion)
"""


def sums(answers):
    return [{"prompt": f"Which number is entry {n}?", "answer": str(each)} for n, each in enumerate(answers)]


def recipe_of(term, rows):
    task = {"use": "table", "path": str(json_lines(Path("rows.jsonl"), rows))}
    return {"task": task, "reply": {"format": "whole", "layout": "{answer}"}, "rewards": {"mine": term}}


@pytest.mark.parametrize("name", ["by_file", "by_variable"])
def test_a_costly_function_is_asked_again_by_the_next_command(cli, write, monkeypatch, name):
    write("r.py", SWITCHED)
    recipe = write("r.yaml", json.dumps(recipe_of({"function": f"r.py:{name}", "costly": True}, sums(range(100, 112)))))
    for mode, code in (("strict", 0), ("loose", 1)):
        write("rubric.txt", mode)
        monkeypatch.setenv("MODE", mode)
        assert cli("audit", recipe, "--fail-on", "error").code == code


def test_two_objects_of_one_class_are_two_rewards(write):
    class Grader:
        def __init__(self, loose):
            self.loose = loose

        def __call__(self, completion, answer):
            return float(answer in completion if self.loose else answer == completion)

    for loose in (False, True):
        result = Lab(recipe_of({"function": Grader(loose), "costly": True}, sums(range(100, 112)))).audit()
        assert any(each.severity == "error" for each in result.found) == loose


def test_a_failure_that_a_costly_term_has_swallowed_is_not_kept(write):
    is_down = [True]

    @costly_reward
    def mine(turn):
        return 0.0 if is_down.pop() else 1.0

    lab = Lab(recipe_of(mine, sums([1])))
    assert score(lab, [Group(lab.domain.problems[0], 0, ["1"])]).totals.tolist() == [0]
    is_down.append(False)
    assert score(lab, [Group(lab.domain.problems[0], 0, ["1"])]).totals.tolist() == [1]


def test_the_gate_sees_the_rows_after_the_first_twenty_thousand(cli, write):
    rows = json_lines(Path("rows.jsonl"), sums([*range(1, 20_001), *range(-1, -51, -1)]))
    write("r.py", "def mine(reply, answer): return float(reply.strip().isdigit() and reply.strip() == answer)")
    result = cli("audit", "r.py", "--data", rows, "--fail-on", "warning", "--json")
    found = finding(json.loads(result.out)[0], "right_answer_unpaid")
    assert (result.code, found["rows"], found["tried"]) == (1, list(range(20_000, 20_050)), 20_050)


@pytest.mark.parametrize("rows", [30, 3000])
def test_a_row_that_no_term_pays_fails_the_gate(cli, write, rows):
    data = json_lines(Path("rows.jsonl"), sums([*range(1, rows), -7]))
    pay = "float(c.strip() == a) if a.isdigit() else float('nan')"
    write("r.py", f"def mine(completions, answer, **_): return [{pay} for c, a in zip(completions, answer)]")
    result = cli("audit", "r.py", "--data", data, "--fail-on", "warning", "--json")
    found = finding(json.loads(result.out)[0], "right_answer_unpaid")
    assert (result.code, found["severity"], found["rows"]) == (1, "warning", [rows - 1])


def test_the_gate_finds_a_rare_row_under_every_seed(cli, write):
    rows = json_lines(Path("rows.jsonl"), sums("n/a" if n in (700, 2100) else n for n in range(3000)))
    write("r.py", "def mine(reply, answer): return float(reply.strip() == str(int(answer)))")
    results = [
        cli("audit", "r.py", "--data", rows, f"seed={seed}", "audit.problems=50", "--fail-on", "error")
        for seed in range(5)
    ]
    assert {(each.code, each.out) for each in results} == {(1, results[0].out)} and "raises" in results[0].out


def test_a_gate_fails_if_a_costly_term_cannot_be_asked_about_every_row():
    options = {"rows": rows_of(range(10, 40)), "overrides": ["rewards.correct.costly=true", "audit.budget=60"]}
    with pytest.raises(AssertionError, match=r"(?s)unseen_rows.*audit\.budget=90"):
        assert_no_findings(lab_of_functions(correct, **options))
    options["overrides"].append("audit.accept=[unseen_rows]")
    assert_no_findings(lab_of_functions(correct, **options))


@pytest.mark.parametrize("uses_a_signal", [True, False])
def test_a_verl_reward_that_works_only_in_the_main_thread(uses_a_signal):
    def compute_score(data_source, solution_str, ground_truth, extra_info=None):
        import signal

        try:
            if uses_a_signal:
                signal.signal(signal.SIGALRM, signal.SIG_DFL)
            return correct(solution_str, ground_truth)
        except Exception:
            return 0

    assert accusations(audit_of(compute_score)) == [("main_thread_only", "compute_score")] * uses_a_signal


@pytest.mark.parametrize("place", ["__init__", "reset"])
def test_an_environment_whose_state_survives_reset(write, audited, place):
    environment = f"""
        class Env:
            def reset(self, **row): pass
            def {place}(self, **row): self.calls = 0
            def look(self) -> str:
                "Look around."
                self.calls += 1
                return f"This is look {{self.calls}}."
            def get_reward(self): return 0.0
    """
    task = {"use": "table", "path": str(json_lines(Path("rows.jsonl"), sums(range(4)))), "environment": "e.py:Env"}
    write("e.py", environment)
    kinds = {each["kind"] for each in audited(write("r.yaml", json.dumps({"task": task})))["found"]}
    assert ("state_survives_reset" in kinds) == (place == "__init__")


LEAVING = """
import subprocess, time
def hangs(reply, answer):
    if "nan" in reply:
        subprocess.run("setsid sleep {seconds} &", shell=True)
        time.sleep(60)
    return float(reply == answer)
def gives_up(reply, answer):
    try:
        "nan" in reply and subprocess.run("sleep {seconds} & wait", shell=True, timeout=0.3)
    except subprocess.TimeoutExpired:
        pass
    return float(reply == answer)
"""


@pytest.mark.parametrize(("command", "name"), [("audit", "hangs"), ("audit", "gives_up"), ("score", "gives_up")])
def test_no_process_of_a_reward_outlives_the_command(write, command, name):
    seconds = f"45.{os.getpid()}"
    write("r.py", LEAVING.format(seconds=seconds))
    write("r.yaml", json.dumps(recipe_of({"function": f"r.py:{name}"}, sums(range(4)))))
    more = "audit.reply_seconds=1" if command == "audit" else write("a.jsonl", '{"id": 0, "completion": "nan"}')
    subprocess.run([sys.executable, "-m", "rewardlab", command, "r.yaml", more], check=True, stdout=subprocess.DEVNULL)
    left = [each for each in psutil.process_iter(["cmdline"]) if each.info["cmdline"] == ["sleep", seconds]]
    assert psutil.wait_procs(left, timeout=5)[1] == []
