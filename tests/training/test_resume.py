"""Interrupted runs, and what may be resumed."""

import errno
import json
import os
import shutil
import signal
import sqlite3
import subprocess
import sys
from contextlib import closing
from itertools import groupby, pairwise
from pathlib import Path
from statistics import fmean, stdev

import pytest
import torch
from filelock import FileLock
from safetensors.torch import load_file

from helpers import as_format_2, json_lines, lab_of, logged_moves, plugin_file
from rewardlab import PluginError, RewardlabError, UserError
from rewardlab.boards import make_boards
from rewardlab.evaluation import play
from rewardlab.recipe import load_recipe
from rewardlab.training import run
from run_helpers import TRIPWIRE, assert_rare_and_fading, assert_same_adapter, rare_and_fading, tripwired


def assert_same_run(first, second):
    assert logged_moves(first) == logged_moves(second)
    assert_same_adapter(first, second)
    digits = 3 if torch.cuda.is_available() else 30
    texts = [(folder / "summary.json").read_text() for folder in (first, second)]
    summaries = [json.loads(text, parse_float=lambda number: round(float(number), digits)) for text in texts]
    for stage in ("before", "after_warmup", "after", "blank"):
        assert summaries[0][stage] == summaries[1][stage]


def stop_at_step(monkeypatch, step, error):
    """Raise once, just after that step's moves are logged."""

    def add(self, rows):
        if rows[0]["step"] == step:
            monkeypatch.undo()
            raise error

    monkeypatch.setattr("rewardlab.training.monitor.Monitor.add", add)


def test_a_group_reward_and_a_schedule_across_a_resume(quick, tmp_path, monkeypatch):
    overrides = [*quick("llama"), *rare_and_fading(tmp_path)]
    stop_at_step(monkeypatch, 3, KeyboardInterrupt)
    with pytest.raises(RewardlabError, match="--resume"):
        run(load_recipe("density_max_whole", overrides), tmp_path / "run")
    summary = run(load_recipe("density_max_whole", overrides), tmp_path / "run", resume=True)
    assert_rare_and_fading(tmp_path / "run", 4)
    assert (summary.resumed_from, summary.after["gain"], "rarity" in summary.after["no_gain"]) == (2, None, True)
    with pytest.raises(UserError, match=r"train\.steps was 4"):  # More steps would change the weights so far.
        run(load_recipe("density_max_whole", [*overrides, "train.steps=6"]), tmp_path / "run", resume=True)


def test_a_log_of_format_1_is_resumed(quick, finished_run, tmp_path):
    folder = as_format_2(shutil.copytree(finished_run, tmp_path / "run"))
    with closing(sqlite3.connect(folder / "run.sqlite")) as database:
        database.executescript("ALTER TABLE moves DROP COLUMN progress; ALTER TABLE moves DROP COLUMN credit;")
        database.execute("PRAGMA user_version = 1")
    before = logged_moves(folder)
    run(load_recipe("density_max_whole", [*quick(), "train.steps=6"]), folder, resume=True)
    moves = logged_moves(folder)
    added = {"progress": 0, "credit": 0, "messages": None}
    assert (moves[:32], moves[-1]["progress"]) == ([move | added for move in before], 1)


def test_a_pool_of_games_moves_on_at_every_step_and_resumes(quick, tmp_path, monkeypatch):
    short = "model={layers: 1, tower_by_cell: true, cells_apart: true, standardise: true}"
    overrides = [*quick(), short, "train={steps: 8, legal_only: true, legality_coef: 0.3, optim: muon}"]
    overrides.append("data={source: own_play, round_steps: 0}")
    recipe = load_recipe("density_max_whole", overrides)
    stop_at_step(monkeypatch, 6, KeyboardInterrupt)
    with pytest.raises(RewardlabError):
        run(recipe, tmp_path / "stopped")
    assert len(list(play(tmp_path / "stopped", moves=1))) == 2
    assert run(recipe, tmp_path / "stopped", resume=True).model_cuts[0] == "first language layer"
    run(recipe, tmp_path / "unbroken")
    assert_same_run(tmp_path / "stopped", tmp_path / "unbroken")
    moves = logged_moves(tmp_path / "stopped")
    assert all(move["legal"] for move in moves)
    sums = [sum(map(sum, json.loads(move["state"]))) for move in moves[::8]]
    assert {later - earlier for earlier, later in pairwise(sums)} <= {2, 4}


@pytest.mark.parametrize("response", ["choice", "think"])
def test_credit_is_trained_on_logged_apart_and_resumed(response, quick, tmp_path, monkeypatch):
    extra = ["credit={horizon: 2, discount: 0.5}", "rewards={points: null, mine: {weight: 2}}"]
    recipe = load_recipe("density_max_whole", tripwired(quick, tmp_path, *extra, model="llama", response=response))
    stop_at_step(monkeypatch, 4, KeyboardInterrupt)
    with pytest.raises(RewardlabError):
        run(recipe, tmp_path / "stopped")
    assert run(recipe, tmp_path / "stopped", resume=True).resumed_from == 2
    run(recipe, tmp_path / "unbroken")
    assert_same_run(tmp_path / "stopped", tmp_path / "unbroken")
    moves = logged_moves(tmp_path / "stopped")
    assert len({move["credit"] for move in moves}) > 1
    for _, members in groupby(moves, lambda move: move["group_id"]):
        group = list(members)
        totals = [sum(json.loads(move["weighted"]).values()) + move["credit"] for move in group]
        assert [move["total"] for move in group] == pytest.approx(totals)
        expected = [(total - fmean(totals)) / (stdev(totals) + 1e-4) for total in totals]
        assert [move["advantage"] for move in group] == pytest.approx(expected, abs=1e-3)


def test_renewed_components_and_a_start_from_an_earlier_run_resume_exactly(quick, finished_run, tmp_path, monkeypatch):
    extra = [f"start_from={finished_run}", "continual={rate: 0.1, maturity: 1}"]
    recipe = load_recipe("density_max_whole", [*quick(), *extra])
    stop_at_step(monkeypatch, 4, KeyboardInterrupt)
    with pytest.raises(RewardlabError):
        run(recipe, tmp_path / "stopped")
    assert run(recipe, tmp_path / "stopped", resume=True).resumed_from == 2
    summary = run(recipe, tmp_path / "unbroken")
    assert_same_run(tmp_path / "stopped", tmp_path / "unbroken")
    earlier = json.loads((finished_run / "summary.json").read_text())["after"]["gain"]
    assert summary.before["gain"] == pytest.approx(earlier, abs=1e-6) != summary.after["gain"]

    def fresh_components(folder):
        weights = load_file(folder / "adapter" / "adapter_model.safetensors")
        return {int((values == 0).all(0).sum()) for name, values in weights.items() if "lora_B" in name}

    assert min(fresh_components(tmp_path / "unbroken")) >= 1
    assert fresh_components(finished_run) == {0}
    with pytest.raises(UserError, match=r"start_from: model\.lora\.rank is 16 in .* and 4 here"):
        run(load_recipe("density_max_whole", [*quick(), *extra, "model.lora.rank=4"]), tmp_path / "other")


@pytest.mark.slow
def test_resume_after_sigkill(quick, tmp_path):
    overrides = tripwired(quick, tmp_path, "train={steps: 12, beta: 0.1, warmup: {steps: 2}}")
    command = [
        sys.executable,
        "-m",
        "rewardlab",
        "run",
        "density_max_whole",
        *overrides,
        "--out",
        tmp_path / "killed",
    ]
    # At step 10, in the second epoch.
    killed = subprocess.run(command, env=os.environ | {"TRIP": "os.kill(os.getpid(), 9)"}, capture_output=True)
    assert killed.returncode == -signal.SIGKILL
    assert logged_moves(tmp_path / "killed")[-1]["step"] in (8, 9)

    recipe = load_recipe("density_max_whole", overrides)
    assert run(recipe, tmp_path / "killed", resume=True)["resumed_from"] == 8
    run(recipe, tmp_path / "unbroken")
    assert_same_run(tmp_path / "killed", tmp_path / "unbroken")


@pytest.mark.parametrize(
    ("response", "extra", "stop", "resumed_from"),
    [
        ("choice", "train.steps=4", 2, None),
        ("choice", "train={steps: 6, save_every: 1, trl: {num_iterations: 2}}", 5, 4),
        (
            "think",
            "train={steps: 6, save_every: 1, steps_per_generation: 3, gradient_accumulation_steps: 2}",
            5,
            3,
        ),
        ("think", "train.share_work=false", 4, 2),
    ],
)
def test_resume_after_ctrl_c(quick, tmp_path, monkeypatch, response, extra, stop, resumed_from):
    recipe = load_recipe("density_max_whole", tripwired(quick, tmp_path, extra, response=response))
    stop_at_step(monkeypatch, stop, KeyboardInterrupt)
    with pytest.raises(RewardlabError, match="--resume"):
        run(recipe, tmp_path / "stopped")
    assert run(recipe, tmp_path / "stopped", resume=True)["resumed_from"] == resumed_from
    run(recipe, tmp_path / "unbroken")
    assert_same_run(tmp_path / "stopped", tmp_path / "unbroken")


def test_a_run_that_ends_inside_a_generation_batch_can_be_extended(quick, tmp_path):
    overrides = [*quick("llama"), "train={num_iterations: 2, save_every: 1}"]
    run(load_recipe("density_max_whole", [*overrides, "train.steps=3"]), tmp_path / "extended")
    longer = load_recipe("density_max_whole", [*overrides, "train.steps=6"])
    assert run(longer, tmp_path / "extended", resume=True)["resumed_from"] == 2
    run(longer, tmp_path / "unbroken")
    assert_same_run(tmp_path / "extended", tmp_path / "unbroken")
    assert [move["step"] for move in logged_moves(tmp_path / "extended")] == [1] * 8 + [3] * 8 + [5] * 8


def test_resume_after_a_full_disk_in_mid_checkpoint(quick, tmp_path, monkeypatch):
    recipe, save = load_recipe("density_max_whole", quick("llama")), torch.save

    def save_until_full(data, path, **options):
        if "checkpoint-4" in str(path):
            Path(path).write_bytes(b"half a file")
            raise OSError(errno.ENOSPC, "No space left on device")
        save(data, path, **options)

    with monkeypatch.context() as patch, pytest.raises(RewardlabError, match="disk full"):
        patch.setattr(torch, "save", save_until_full)
        run(recipe, tmp_path / "full")
    assert run(recipe, tmp_path / "full", resume=True)["resumed_from"] == 2
    run(recipe, tmp_path / "unbroken")
    assert_same_run(tmp_path / "full", tmp_path / "unbroken")


def test_a_faulty_reward_stops_the_run_and_can_be_mended(quick, tmp_path):
    faulty = "return float('nan') if turn.progress > 0.6 else 1"
    overrides = [*quick("llama"), "data.drop_flat=false", *plugin_file(tmp_path, faulty), "rewards.mine={}"]
    with pytest.raises(PluginError, match=r"(?s)rewards.mine .*mine.py.*nan.*board: \[\[.*reply: '<think>.*--resume"):
        run(load_recipe("density_max_whole", overrides), tmp_path / "run")
    plugin_file(tmp_path, "return 1")
    assert run(load_recipe("density_max_whole", overrides), tmp_path / "run", resume=True)["resumed_from"] == 2


@pytest.mark.slow
def test_own_play_comes_in_saved_rounds(quick, tmp_path, monkeypatch):
    overrides = [
        *quick("llama"),
        "game=sudoku",
        "renderer=text",
        "rewards={points: null, valid_action: null}",
    ]
    overrides += [
        "train={response: think, steps: 6, save_every: 3}",
        "data={source: own_play, round_steps: 2}",
    ]
    recipe = load_recipe("density_max_whole", [*overrides, *plugin_file(tmp_path, TRIPWIRE), "rewards.mine={}"])
    stop_at_step(monkeypatch, 5, KeyboardInterrupt)
    with pytest.raises(RewardlabError):
        run(recipe, tmp_path / "stopped")
    run(recipe, tmp_path / "stopped", resume=True)
    run(recipe, tmp_path / "unbroken")
    assert_same_run(tmp_path / "stopped", tmp_path / "unbroken")
    played = [
        json.loads(line)["state"] for line in (tmp_path / "stopped/rounds/round-1.jsonl").read_text().splitlines()
    ]
    trained = [json.loads(move["state"]) for move in logged_moves(tmp_path / "stopped") if move["step"] in (3, 4)]
    assert sorted(played * 4) == sorted(trained)


def test_a_changed_file_of_boards_is_refused(quick, tmp_path):
    lab = lab_of("data.train=30")
    rows = [{"state": lab.game.encode(sample.state)} for sample in make_boards(lab).train]
    overrides = [*quick("llama"), f"data.source={json_lines(tmp_path / 'boards.jsonl', rows)}"]
    run(load_recipe("density_max_whole", overrides), tmp_path / "run")
    assert all({"state": json.loads(move["state"])} in rows for move in logged_moves(tmp_path / "run"))
    json_lines(tmp_path / "boards.jsonl", rows[1:])
    with pytest.raises(UserError, match="contents of"):
        run(load_recipe("density_max_whole", overrides), tmp_path / "run", resume=True)


def test_a_used_folder_is_left_alone(cli, quick, finished_run, tmp_path):
    folder = shutil.copytree(finished_run, tmp_path / "run")
    (tmp_path / "notes").mkdir()
    (tmp_path / "notes" / "recipe.yaml").write_text("mine")

    def contents():
        return {path: path.read_bytes() for path in tmp_path.rglob("*") if path.is_file() and path.name != ".lock"}

    def refusal(*arguments):
        result = cli("run", "density_max_whole", *quick(), *arguments)
        assert result.code == 2
        return result.err

    before = contents()
    assert "--resume" in refusal("--out", folder)
    assert "not empty" in refusal("--out", "notes", "--resume")
    assert "cannot write" in refusal("--out", "notes/recipe.yaml/run")
    assert "bonus was 5.0 and is now 1.0" in refusal("rewards.highest_tile.bonus=1", "--out", folder, "--resume")
    assert "train.steps was 4" in refusal("train.steps=3", "--out", folder, "--resume")
    with FileLock(folder / ".lock"):
        assert "another process" in refusal("--out", folder, "--resume")
    assert "already finished" in cli("run", "density_max_whole", *quick(), "--out", folder, "--resume").err
    assert contents() == before
