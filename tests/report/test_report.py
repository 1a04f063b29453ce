import json
import shutil
import sqlite3
from contextlib import closing
from operator import or_

import pytest

from helpers import EXAMPLES, SMALL, as_format_2, json_lines
from made_logs import Run, write_trl, write_verl
from rewardlab.audit import audit
from rewardlab.diagnosis import diagnose
from rewardlab.recipe import load_recipe
from rewardlab.report import write_report

HOSTILE = "</td></svg><script>console.error(1)</script><img src=x> $\\frac$"


def edit_log(folder, sql, *parameters):
    with closing(sqlite3.connect(folder / "run.sqlite")) as database, database:
        database.execute(sql, parameters)


@pytest.fixture
def run_copy(finished_run, tmp_path):
    return as_format_2(shutil.copytree(finished_run, tmp_path / "run"))


def test_a_run_is_named_and_its_constants_are_sentences(run_copy, tmp_path):
    write_report([run_copy], tmp_path / "page.html")
    page = (tmp_path / "page.html").read_text()
    for text in (
        "<h1>Run density_max_whole (run)</h1>",
        "<dt>Game</dt><dd><code>2048</code>",
        "<code>density_ratio</code>",
    ):
        assert text in page
    assert "<strong>Reply length.</strong> In tokens. It is 1 throughout." in page
    assert ("<h3>Term density_ratio</h3>" in page, "<h3>Term tag_order</h3>" in page) == (True, False)
    assert "`" not in page


def test_near_misses_are_counted_and_shown(run_copy, tmp_path):
    edit_log(run_copy, "UPDATE moves SET action = NULL, completion = '<answer>up or down</answer>' WHERE id < 6")
    edit_log(run_copy, "UPDATE moves SET completion = '<answer>Move LEFT.</answer>' WHERE id < 4")
    write_report(run_copy, tmp_path / "page.html")
    assert all(text in (tmp_path / "page.html").read_text() for text in ("Near misses: 3.", "Move LEFT."))


def test_a_gain_that_fell_is_judged_against_before(run_copy, tmp_path):
    summary = json.loads((run_copy / "summary.json").read_text())
    for stage, gain in {"before": 0.8, "after": 0.4, "blank": 0.0}.items():
        summary[stage] |= {"gain": gain, "gain_ci95": [gain - 0.1, gain + 0.1]}
    write_report(summary, tmp_path / "page.html")
    assert "clearly worse than before" in (tmp_path / "page.html").read_text()


@pytest.mark.slow
def test_results_in_memory_saved_learners_and_tasks(cli, tmp_path):
    recipe = EXAMPLES / "tictactoe.yaml"
    assert cli("rehearse", recipe, "rehearse={steps: 2, games: 2, seeds: 1}", "--out", "saved").code == 0
    json_lines(tmp_path / "p.jsonl", [{"prompt": f"Twice {n}?", "answer": str(2 * n)} for n in range(10)])
    task = {"use": "table", "path": "p.jsonl", "prompt": "prompt", "answer": "answer"}
    audits = audit(load_recipe({"task": task, "rewards": {"exact_match": None}}))
    diagnosis = diagnose(write_verl(tmp_path / "log", Run(fault="dead_term", start=1, steps=6).batches()))
    write_report(["saved", audits, diagnosis], "page.html")
    page = (tmp_path / "page.html").read_text()
    for text in ("Rehearsal of tictactoe", "<dt>Learner</dt>", "<dt>Task</dt>", "Diagnosis of log", "it is always 0"):
        assert text in page
    assert diagnosis._repr_html_().count('class="card best"') == page.count('class="card best"') > 0


@pytest.mark.skipif(not shutil.which("chromium"), reason="needs a browser: `chromium` is not on the PATH")
@pytest.mark.slow
def test_the_page_in_a_browser(cli, finished_run, run_copy, tmp_path):
    playwright = pytest.importorskip("playwright.sync_api")
    edit_log(run_copy, "UPDATE moves SET completion = ?, rewards = json_object(?, step)", HOSTILE, HOSTILE)
    batches = Run(fault="dead_term", start=1, steps=6).batches()
    hostile = ({"prompts": [HOSTILE] * 32, "terms": {f"`{HOSTILE}`": each["terms"]["style"]}} for each in batches)
    write_trl(tmp_path / "trl", map(or_, Run(steps=6).batches(), hostile))
    (tmp_path / "audit.json").write_text(cli("audit", "sudoku", *SMALL, f"name='{HOSTILE}'", "--json").out)
    (tmp_path / "eval.json").write_text(cli("eval", "sudoku", "--player", "blind", "--json").out)
    (tmp_path / "rehearse.json").write_text(
        cli("rehearse", "sudoku", *SMALL, "rehearse={steps: 2, games: 2}", "--json").out
    )
    assert cli("report", finished_run, run_copy, "audit.json", "eval.json", "rehearse.json", "trl").code == 0

    with playwright.sync_playwright() as driver:
        quiet = ["--disable-background-networking", "--disable-component-update", "--disable-quic"]
        page = driver.chromium.launch(executable_path=shutil.which("chromium"), args=quiet).new_page()
        requests, errors = [], []
        page.on("request", lambda request: requests.append(request.url))
        page.on("console", lambda message: errors.append(message.text))
        page.on("pageerror", errors.append)
        page.goto(address := (tmp_path / "report.html").as_uri())

        assert (requests, errors) == ([address], [])
        assert page.locator("h2").all_inner_texts()[:2] == ["Conclusions", "What was run"]
        titles = page.locator("figure h3").all_inner_texts()
        assert {"Reward", "Net reward", f"Term {HOSTILE}", "Answer mix", "Score"} <= set(titles)
        assert page.locator("figure svg").count() == len(titles)
        assert page.locator("script, img").count() == 0
        assert HOSTILE in page.locator(".reply").all_inner_texts()
        page.set_viewport_size({"width": 375, "height": 700})
        assert page.evaluate("document.documentElement.scrollWidth") == 375
        best, worst = (
            page.locator(f".pair:has(.best) .card.{look}").first.bounding_box() for look in ("best", "worst")
        )
        assert (best["y"], best["x"] + best["width"] < worst["x"]) == (worst["y"], True)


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
    edit_log(run_copy, "PRAGMA user_version = 4")
    assert "has format 4" in cli("report", run_copy).err
    (run_copy / "run.sqlite").write_text("damaged, and long enough for SQLite to read its header" * 9)
    assert "damaged" in cli("report", run_copy).err
