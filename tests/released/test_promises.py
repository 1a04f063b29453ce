"""What was written against a release keeps working, and what a release stored still opens.

Each folder here is named for a released commit, and holds what that commit wrote. The run has no weights, and its
log is kept as SQL text.
"""

import json
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest
from surface import surface

from helpers import logged_moves
from rewardlab.adapters import verl
from rewardlab.recipe import load_recipe
from rewardlab.rescoring import score_replies

RELEASES = sorted(path.parent for path in Path(__file__).parent.glob("*/surface.json"))
TINY = ["data.train=30", "data.test=5", "audit.games=4", "audit.baseline_moves=1"]


@pytest.fixture(params=RELEASES, ids=lambda path: path.name)
def release(request, tmp_path):
    shutil.copytree(request.param, tmp_path, dirs_exist_ok=True)
    with closing(sqlite3.connect(tmp_path / "run/run.sqlite")) as database:
        database.executescript((tmp_path / "run/run.sql").read_text())
    return tmp_path


def read(path):
    return json.loads(path.read_text(encoding="utf-8"))


def missing_keys(old, new, path=""):
    if isinstance(old, list) and old and new:
        return missing_keys(old[0], new[0], path)
    if not isinstance(old, dict) or path.endswith("shares"):
        return []
    deeper = [gone for key in old.keys() & new.keys() for gone in missing_keys(old[key], new[key], f"{path}.{key}")]
    return [f"{path}.{key}" for key in old.keys() - new.keys()] + deeper


def test_names_flags_and_keys_stay(release):
    old, new = read(release / "surface.json"), surface()
    new["keys"] += [key.partition(" =")[0] for key in new["keys"]]  # A key that was required may gain a default.
    for part in ("names", "flags", "keys"):
        assert set(old[part]) - set(new[part]) == set()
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
