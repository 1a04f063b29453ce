import csv
import json
import subprocess
import sys
import time

import pytest

from helpers import EXAMPLES, plugin_file
from rewardlab.results.ranking import conclusion, rank
from rewardlab.sweep.plan import load_sweep
from rewardlab.sweep.spreadsheet import as_csv

AUDIT = "overrides: {data: {train: 30, test: 5}, audit: {games: 8}}\nrung: audit\n"
TICTACTOE = f"recipe: {EXAMPLES / 'tictactoe.yaml'}\n"


def test_differences_are_paired_by_seed():
    noise = {0: 0, 1: 500, 2: 1000}
    ranking = rank(
        {
            "steadily lower": {seed: value + 8 + seed / 10 for seed, value in noise.items()},
            "best": {seed: value + 10 for seed, value in noise.items()},
            "erratic": {0: 40, 1: 400, 2: 1020},
            "one seed": {0: -100},
            "failed": {},
        }
    )
    verdicts = {row["variant"]: row["verdict"] for row in ranking}
    assert verdicts == {
        "best": "first",
        "steadily lower": "worse",
        "erratic": "no clear difference",
        "one seed": "no clear difference",
    }
    assert "no clear difference from erratic; one seed" in conclusion(ranking, "score")


def test_csv_cells_stay_text():
    text = as_csv([{"variant": "=1+1", "score": -2.5, "error": "@x,\n\x1b", "settings": {"+key": " -cmd"}}])
    assert list(csv.reader(text.splitlines(keepends=True))) == [
        ["variant", "score", "error", "'+key"],
        ["'=1+1", "-2.5", "'@x,\n\\x1b", "' -cmd"],
    ]


@pytest.mark.slow
def test_a_killed_sweep_resumes_without_repeating_cells(cli, tmp_path):
    (tmp_path / "s.yaml").write_text(TICTACTOE + AUDIT + "seeds: 2\ngrid: {rewards.points.weight: [1, -1]}")

    def finished():
        return {path: path.stat().st_mtime_ns for path in tmp_path.glob("runs/sweep-s/cells/*/result.json")}

    with subprocess.Popen([sys.executable, "-m", "rewardlab", "sweep", "s.yaml"]) as process:
        while len(finished()) < 2 and process.poll() is None:
            time.sleep(0.02)
        process.kill()
    before = finished()
    assert 2 <= len(before) < 4

    result = cli("sweep", "s.yaml", "--json")
    assert len(finished()) == 4
    assert before.items() <= finished().items()
    assert [row["variant"] for row in json.loads(result.out)["ranking"]] == [
        f"rewards.points.weight={w}" for w in (1, -1)
    ]
    assert len((tmp_path / "runs/sweep-s/results.csv").read_text().splitlines()) == 5


def test_a_failed_cell_loses_no_other_and_is_tried_again(cli, tmp_path, monkeypatch):
    plugin = plugin_file(tmp_path, "return 1 / ('MENDED' in os.environ)")
    grid = "grid: {rewards: [{points: null}, {mine: null}]}\nseeds: 1\n"
    (tmp_path / "s.yaml").write_text(TICTACTOE + grid + "overrides: {rehearse: {steps: 2, games: 4}}")
    result = cli("sweep", "s.yaml", *plugin, "--json")
    found = json.loads(result.out)
    assert (result.code, len(found["ranking"])) == (1, 1)
    assert "ZeroDivisionError" in found["failed"][0]["error"]
    monkeypatch.setenv("MENDED", "1")
    result = cli("sweep", "s.yaml", *plugin)
    assert (result.code, "1 of 2 cells have already finished" in result.err) == (0, True)


@pytest.mark.slow
def test_a_sweep_of_real_runs_and_its_report(cli, quick, tmp_path):
    (tmp_path / "s.yaml").write_text("recipe: sudoku\nrung: run\nseeds: 1\ngames: 2\ngrid: {train.beta: [0.1]}")
    [cell] = json.loads(cli("sweep", "s.yaml", *quick("llama", "think"), "train.warmup.steps=0", "--json").out)["cells"]
    assert cell["error"] is None
    assert cell["score"] > 0 > cell["gain"]
    assert cli("report", "runs/sweep-s").code == 0
    assert all(
        text in (tmp_path / "report.html").read_text() for text in ("Sweep s", "Survival", "train.beta=0.1, seed 0")
    )


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("grid: {train.stepz: [1]}", "Did you mean steps?"),
        ("grid: {data.train: [5, 5]}", "twice"),
        ("grid: {seed: [1, 2]}", "under `seeds`"),
        ("grid: {data.train: 5}", "list"),
        ("grid: {data.train: [5]}\nseeds: 5000", "limit of 1,000"),
        ("grid: {data.train: [5]}\nrung: audit\nmetric: gain", "no gain"),
        ("seeds: 2", "grid: is required"),
    ],
)
def test_faults_are_found_before_any_cell_runs(cli, tmp_path, text, message):
    (tmp_path / "s.yaml").write_text(f"recipe: density_max\n{text}")
    result = cli("sweep", "s.yaml")
    assert (result.code, message in result.err) == (2, True)
    assert not (tmp_path / "runs").exists()


def test_an_edited_plugin_makes_new_cells(tmp_path):
    keys = [
        {cell.key for cell in load_sweep("dataset_size", plugin_file(tmp_path, f"return {value}"))[2]}
        for value in (1, 1, 2)
    ]
    assert keys[0] == keys[1]
    assert not keys[0] & keys[2]
