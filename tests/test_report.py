import json
import shutil
import sqlite3
from contextlib import closing
from statistics import fmean

import pytest

from helpers import SMALL, logged_moves
from rewardlab.report.runs import read_run
from rewardlab.runlog import RunFolder

HOSTILE = "</td></svg><script>console.error(1)</script><img src=x> $\\frac$"


def edit_log(folder, sql, *parameters):
    with closing(sqlite3.connect(folder / "run.sqlite")) as database, database:
        database.execute(sql, parameters)


@pytest.fixture
def run_copy(finished_run, tmp_path):
    return shutil.copytree(finished_run, tmp_path / "run")


def test_the_curves_are_the_logs(finished_run):
    moves, points = logged_moves(finished_run), read_run(RunFolder(finished_run), "run").points
    assert len(points) == 4
    for point in points:
        step = [move for move in moves if move["step"] == point["step"]]
        assert point["reward"] == pytest.approx(fmean(move["total"] for move in step))
        assert point["net"] == pytest.approx(point["reward"] - 3)
        assert point["survival"] == fmean(move["legal"] and not move["game_over"] for move in step)
        assert point["flat"] == fmean(len({move["total"] for move in step[at : at + 4]}) == 1 for at in (0, 4))


@pytest.mark.skipif(not shutil.which("chromium"), reason="needs a browser: `chromium` is not on the PATH")
def test_the_page_in_a_browser(cli, finished_run, run_copy, tmp_path):
    playwright = pytest.importorskip("playwright.sync_api")
    edit_log(run_copy, "UPDATE moves SET completion = ?, weighted = ?", HOSTILE, json.dumps({HOSTILE: 1}))
    (tmp_path / "audit.json").write_text(cli("audit", "sudoku", *SMALL, f"name='{HOSTILE}'", "--json").out)
    (tmp_path / "eval.json").write_text(cli("eval", "sudoku", "--player", "blind", "--json").out)
    (tmp_path / "rehearse.json").write_text(
        cli("rehearse", "sudoku", *SMALL, "rehearse={steps: 2, games: 2}", "--json").out
    )
    assert cli("report", finished_run, run_copy, "audit.json", "eval.json", "rehearse.json").code == 0

    with playwright.sync_playwright() as driver:
        quiet = ["--disable-background-networking", "--disable-component-update", "--disable-quic"]
        page = driver.chromium.launch(executable_path=shutil.which("chromium"), args=quiet).new_page()
        requests, errors = [], []
        page.on("request", lambda request: requests.append(request.url))
        page.on("console", lambda message: errors.append(message.text))
        page.on("pageerror", errors.append)
        page.goto(address := (tmp_path / "report.html").as_uri())

        assert (requests, errors) == ([address], [])
        assert page.locator("h2").first.inner_text() == "Conclusions"
        titles = page.locator("figure h3").all_inner_texts()
        assert titles[:4] == ["Reward", "Survival", "Reply length", "Net reward"]
        assert {"Terms", "Flat groups", "Action mix", "Score"} <= set(titles)
        assert page.locator("figure svg").count() == len(titles)
        assert page.locator("script, img").count() == 0
        assert HOSTILE in page.locator(".reply").all_inner_texts()
        page.set_viewport_size({"width": 375, "height": 700})
        assert page.evaluate("document.documentElement.scrollWidth") == 375


@pytest.mark.parametrize(("kept", "said"), [(2, "step 2 of 4"), (0, "no step yet")])
def test_a_run_in_progress(cli, run_copy, tmp_path, kept, said):
    (run_copy / "summary.json").unlink()
    edit_log(run_copy, "DELETE FROM moves WHERE step > ?", kept)
    assert cli("report", run_copy).code == 0
    assert said in (tmp_path / "report.html").read_text()


def test_refusals(cli, run_copy, tmp_path):
    (tmp_path / "mine.html").write_text("mine")
    assert "--force" in cli("report", run_copy, "--out", "mine.html").err
    assert (tmp_path / "mine.html").read_text() == "mine"
    assert "not a run folder" in cli("report", "mine.html").err
    edit_log(run_copy, "PRAGMA user_version = 3")
    assert "has format 3" in cli("report", run_copy).err
    (run_copy / "run.sqlite").write_text("damaged, and long enough for SQLite to read its header" * 9)
    assert "damaged" in cli("report", run_copy).err
