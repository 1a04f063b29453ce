"""What was written against a release keeps working, and what a release stored still opens.

Each folder here is named for a released commit, and holds what that commit wrote. Runs have no weights, a log is
kept as SQL text, a small learner as its non-zero values, and RELEASE_FOLDER stands for the folder's own path.
"""

import html
import json
import re
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest
from safetensors.numpy import save_file
from surface import surface

from helpers import logged_moves
from rewardlab.adapters import verl
from rewardlab.recipe import load_recipe
from rewardlab.rescoring import score_replies
from rewardlab.sweep.folder import SweepFolder
from rewardlab.sweep.plan import load_sweep
from rewardlab.sweep.released_cells import with_released_keys

RELEASES = sorted(path.parent for path in Path(__file__).parent.glob("*/surface.json"))
REMOVED_FIELDS = {"hacks", "faults", "refused", "findings"}  # Of an audit. CHANGELOG.md has the upgrade steps.
REMOVED_KEYS = {"rewards.*.trl =None"}
TINY = ["data.train=30", "data.test=5", "audit.games=4", "audit.baseline_moves=1"]


def unpacked(release, folder):
    shutil.copytree(release, folder, dirs_exist_ok=True)
    for file in [*folder.rglob("*.json"), *folder.rglob("*.yaml")]:
        file.write_bytes(file.read_bytes().replace(b"RELEASE_FOLDER", folder.as_posix().encode()))
    for recipe in folder.glob(
        "*.yaml"
    ):  # The user's own files take the changelog's step. Stored ones stay as they are.
        text = recipe.read_text().replace("{trl:", "{function:")
        if "recipe: density_max\n" in text:
            text = text.replace("density_max", "density_max_whole").replace(
                "overrides: {", "overrides: {name: density_max, "
            )
        recipe.write_text(text)
    for log in folder.glob("*/run.sql"):
        with closing(sqlite3.connect(log.with_suffix(".sqlite"))) as database:
            database.executescript(log.read_text())
    for file in folder.glob("*/seed-*/weights.json"):
        weights = {}
        for name, stored in read(file).items():
            weights[name] = np.zeros(stored["shape"], stored["dtype"])
            weights[name].flat[stored["places"]] = stored["values"]
        save_file(weights, file.with_suffix(".safetensors"))
    return folder


@pytest.fixture(params=RELEASES, ids=lambda path: path.name)
def release(request, tmp_path):
    return unpacked(request.param, tmp_path)


@pytest.fixture(params=[path for path in RELEASES if (path / "task_run").exists()], ids=lambda path: path.name)
def later_release(request, tmp_path):
    """One with tasks, diagnoses and saved learners."""
    return unpacked(request.param, tmp_path)


def read(path):
    return json.loads(path.read_text(encoding="utf-8"))


def missing_keys(old, new, path=""):
    if isinstance(old, list) and old and new:
        return missing_keys(old[0], new[0], path)
    if not isinstance(old, dict) or path.endswith("shares"):
        return []
    deeper = [gone for key in old.keys() & new.keys() for gone in missing_keys(old[key], new[key], f"{path}.{key}")]
    removed = REMOVED_FIELDS if old.get("kind") == "audit" else {"trl"} if "function" in new else set()
    return [f"{path}.{key}" for key in old.keys() - new.keys() - removed] + deeper


def test_names_flags_and_keys_stay(release):
    old, new = read(release / "surface.json"), surface()
    new["keys"] += [key.partition(" =")[0] for key in new["keys"]]  # A key that was required may gain a default.
    for part in ("names", "flags", "keys"):
        assert set(old[part]) - set(new[part]) <= REMOVED_KEYS
    for name, before in old["names"].items():
        now = new["names"][name] or []
        positional = [each for each in before or () if "POSITIONAL" in each]
        assert now[: len(positional)] == positional, name
        assert set(before or ()) <= set(now), name
        assert all(" =" in each or "VAR_" in each for each in set(now) - set(before or now)), name


def test_a_run_scores_again_to_its_log(release):
    moves, again = logged_moves(release / "run"), list(score_replies(load_recipe(release / "run"), release / "run"))
    assert len(moves) == 32
    assert [(json.loads(m["rewards"]), m["total"]) for m in moves] == [(a["rewards"], a["total"]) for a in again]


def test_a_runs_recipe_is_still_the_one_it_was_started_with(release, cli):
    result = cli("run", "small.yaml", "--out", "run", "--resume", "--json")
    assert "already finished" in result.err
    assert json.loads(result.out)["after"] == read(release / "run/summary.json")["after"]


def test_all_that_was_stored_is_reported(release, cli):
    before = (release / "run/run.sqlite").read_bytes()
    assert cli("report", "run", "sweep", "audit.json", "rehearse.json", "eval.json").code == 0
    page = (release / "report.html").read_text(encoding="utf-8")
    assert all(text in page for text in ("32 logged moves", "Sweep bonus", "Audit of", "Rehearsal of", "Games of"))
    assert (release / "run/run.sqlite").read_bytes() == before


def test_a_sweep_keeps_its_finished_cells(release, cli):
    cells = read(release / "sweep/results.json")["cells"]
    result = cli("sweep", "bonus.yaml", "--out", "sweep", "--json")
    assert "4 of 4 cells have already finished" in result.err
    assert json.loads(result.out)["cells"] == cells


def test_a_dataset_is_written_again_and_still_scores(release, cli):
    (release / "stored.yaml").write_text(json.dumps(read(release / "dataset/dataset.json")["recipe"]))
    assert cli("dataset", "stored.yaml", "--out", "again").code == 0
    for split in ("train.jsonl", "test.jsonl"):
        assert (release / "again" / split).read_text() == (release / "dataset" / split).read_text()
    row = json.loads((release / "dataset/train.jsonl").read_text().splitlines()[0])
    assert verl.compute_score("density_max", "<answer>up</answer>", row["ground_truth"])["valid_action"] == 1
    assert cli("validate", "density_max", "data.source=dataset/train.jsonl").code == 0


def test_results_keep_their_fields_and_their_games(release, cli):
    commands = {
        "audit": ["density_max", "exp_density", *TINY],
        "rehearse": ["density_max", *TINY, "rehearse={seeds: 2, steps: 5, games: 4}"],
        "eval": ["density_max", "--player", "follower", "--games", 2],
    }
    new = {name: json.loads(cli(name, *arguments, "--json").out) for name, arguments in commands.items()}
    old = {name: read(release / f"{name}.json") for name in commands}
    assert missing_keys(old, new) == []
    for results in (old, new):
        results["scores"] = [player["scores"] for player in results["eval"]["players"].values()]
    assert new["scores"] == old["scores"]
    assert new["audit"][0]["follower"]["mean_score"] == old["audit"][0]["follower"]["mean_score"]


def test_a_tasks_run_scores_again_and_is_finished(later_release, cli):
    folder = later_release / "task_run"
    again = score_replies(load_recipe(folder), folder)
    assert [move["total"] for move in logged_moves(folder)] == [each["total"] for each in again] != []
    assert "already finished" in cli("run", "sums.yaml", "--out", "task_run", "--resume").err


def test_a_tasks_sweep_keeps_its_cells_until_a_file_changes(later_release, cli):
    assert "2 of 2 cells have already finished" in cli("sweep", "tasks.yaml", "--out", "task_sweep").err
    with (later_release / "loose.py").open("a") as file:
        file.write("EDITED = True\n")
    _, plan, cells = load_sweep("tasks.yaml", ())
    assert with_released_keys(plan, cells, SweepFolder(later_release / "task_sweep")) == cells


def test_a_tasks_dataset_is_written_again(later_release, cli):
    assert cli("dataset", "sums.yaml", "--out", "again").code == 0
    for split in ("train.jsonl", "test.jsonl"):
        assert (later_release / "again" / split).read_text() == (later_release / "task_dataset" / split).read_text()


def test_tasks_diagnoses_and_learners_are_reported(later_release, cli):
    stored = ["task_run", "task_sweep", "task_audit.json", "task_eval.json", "diagnosis.json", "verl_diagnosis.json"]
    result = cli("report", *stored, "learners/rehearsal.json")
    assert result.code == 0, result.err
    page = html.unescape(re.sub("</?code>", "`", (later_release / "report.html").read_text(encoding="utf-8")))
    (audit,) = read(later_release / "task_audit.json")
    findings = [each["text"] for each in audit["found"]] if "found" in audit else audit["findings"]
    diagnosed = read(later_release / "verl_diagnosis.json")["findings"]
    findings += [finding[part] for finding in diagnosed for part in ("seen", "advice")]
    assert [text for text in [*findings, "Sweep tasks", "held-out accuracy"] if text not in page] == []


def test_task_audits_and_diagnoses_keep_their_fields(later_release, cli):
    (later_release / "player.py").write_text("def right(problem, seed):\n    return problem.answer\n")
    commands = {
        "task_audit": ["audit", "sums.yaml"],
        "diagnosis": ["diagnose", "run"],
        "task_eval": ["eval", "task_run", "--player", "player.py:right", "--samples", 2],
    }
    new = {name: json.loads(cli(*arguments, "--json").out) for name, arguments in commands.items()}
    old = {name: read(later_release / f"{name}.json") for name in commands}
    new["task_eval"]["players"] = dict(zip(["trained"], new["task_eval"]["players"].values(), strict=True))
    assert missing_keys(old, new) == []
    assert {hack["term"] for hack in old["task_audit"][0]["hacks"]} == {"contains"}
    assert {each["term"] for each in new["task_audit"][0]["found"] if each["severity"] != "note"} == {"contains"}


def test_a_saved_learner_plays_as_it_did_and_learns_on(later_release, cli):
    old, new = (
        read(later_release / "learners_eval.json"),
        json.loads(cli("eval", "learners", "--games", 4, "--json").out),
    )
    for key in ("scores", "mean_moves", "action_mix"):
        assert new["players"]["trained"][key] == old["players"]["trained"][key]
    assert cli("rehearse", "learners", "start_from=learners", "rehearse.steps=1").code == 0
