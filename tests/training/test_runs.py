"""Whole runs."""

import json
import shutil
import sqlite3
from contextlib import closing

import pytest
from peft import PeftModel
from safetensors.torch import load_file
from transformers import AutoModelForImageTextToText, AutoProcessor

from helpers import logged_moves, plugin_file
from rewardlab.evaluation import evaluate
from rewardlab.recipe import load_recipe
from rewardlab.rescoring import score_replies
from rewardlab.training import run

LENGTH = "return len(turn.completion) % 5"


def moved_layers(folder):
    weights = load_file(folder / "adapter" / "adapter_model.safetensors")
    return [name for name, weight in weights.items() if "lora_B" in name and weight.any()]


@pytest.mark.slow
def test_the_real_model_trains(cli, tmp_path):
    result = cli("run", "smoke", "data={train: 5, test: 3}", "train={steps: 2, per_device_train_batch_size: 16}")
    assert result.code == 0
    assert "shared path" in result.err
    assert all(text in result.out for text in ("before", "after", "blank", "runs/smoke", "teach nothing"))
    assert len(logged_moves(tmp_path / "runs/smoke")) == 32
    assert len(moved_layers(tmp_path / "runs/smoke")) == 30 * 7


def test_a_run_raises_a_reward_that_needs_the_image(quick, tmp_path):
    seeing = plugin_file(tmp_path, "return turn.action == ('left' if turn.before.tiles[0] else 'right')")
    overrides = [*quick(), *seeing, "rewards={mine: null}", "data={train: 150, test: 45}", "renderer.size=256"]
    overrides += ["model={tower_by_cell: true, standardise: true}", "prompt.chat_template=false", "eval.games=2"]
    overrides += ["train={steps: 60, save_every: 60, num_generations: 8, per_device_train_batch_size: 128}"]
    summary = run(load_recipe("density_max_whole", [*overrides, "train.learning_rate=3e-3"]), tmp_path / "run")
    assert summary.after["gain_ci95"][0] > max(summary.before["gain_ci95"][1], summary.blank["gain_ci95"][1])
    assert summary.games["players"] == evaluate(tmp_path / "run", players=["trained", "blank"], games=2).players
    assert all(text in summary._repr_html_() for text in ("learned to use the board", "full games", "cut down"))


def test_a_trl_function_gets_the_trainers_own_tokens_and_state(quick, tmp_path):
    (tmp_path / "scale.py").write_text("FACTOR = 1000")
    (tmp_path / "theirs.py").write_text(
        "import torch\nfrom scale import FACTOR\n\n"
        "def mine(completion_ids, trainer_state, log_metric, log_extra, **_):\n"
        "    log_metric('mine', 7); log_extra('mine', completion_ids)\n"
        "    return torch.tensor([len(ids) + FACTOR * trainer_state.global_step for ids in completion_ids])\n"
    )
    overrides = [*quick("llama", "think"), f"rewards.mine.function={tmp_path}/theirs.py:mine"]
    run(load_recipe("density_max_whole", overrides), tmp_path / "run")
    moves = logged_moves(tmp_path / "run")
    assert all(json.loads(move["rewards"])["mine"] == move["tokens"] + 1000 * (move["step"] - 1) for move in moves)
    state = json.loads((tmp_path / "run/checkpoints/checkpoint-4/trainer_state.json").read_text())
    assert state["log_history"][0]["mine"] == 7

    for name in ("scale.py", "theirs.py"):
        (tmp_path / name).unlink()
    folder = shutil.move(tmp_path / "run", tmp_path / "elsewhere")
    assert str(tmp_path / "theirs.py").encode() not in (folder / "run.sqlite").read_bytes()
    again = score_replies(load_recipe(folder), folder)
    assert [line["rewards"]["mine"] // 1000 for line in again] == [move["step"] - 1 for move in moves]


def test_the_run_folder(finished_run, tiny):
    summary = json.loads((finished_run / "summary.json").read_text())
    for stage in ("before", "after", "blank"):
        assert {"gain", "legal_rate", "well_formed_rate", "mean_reward"} <= summary[stage].keys()
        assert summary[stage]["well_formed_rate"] == 1
    assert (summary["format"], summary["resumed_from"]) == (1, None)
    assert summary["versions"]["plugins"]["reward density_ratio"].startswith("rewardlab ")
    with closing(sqlite3.connect(finished_run / "run.sqlite")) as database:
        assert database.execute("PRAGMA user_version").fetchone() == (3,)
    moves = logged_moves(finished_run)
    assert [move["step"] for move in moves] == [step for step in (1, 2, 3, 4) for _ in range(8)]
    assert len({(move["group_id"], move["state"], move["seed"]) for move in moves}) == 8
    assert len({move["seed"] for move in moves}) == 8

    model = PeftModel.from_pretrained(
        AutoModelForImageTextToText.from_pretrained(tiny("smol")), finished_run / "adapter"
    )
    assert any(weight.any() for name, weight in model.named_parameters() if "lora_B" in name)
    processor = AutoProcessor.from_pretrained(finished_run / "adapter")
    assert (processor.image_seq_len, processor.image_processor.do_image_splitting) == (4, False)


def test_a_moved_run_scores_again_to_its_logged_rewards(quick, tmp_path):
    plugin = plugin_file(tmp_path, "return turn.after.exponents.index(0) if turn.after and turn.after.empty else None")
    rewards = "rewards={mine: {weight: 0.7}, density_ratio: {weight: 0.3}}"
    run(load_recipe("density_max_whole", [*quick("llama"), *plugin, rewards]), tmp_path / "run")
    (tmp_path / "mine.py").unlink()
    folder = shutil.move(tmp_path / "run", tmp_path / "elsewhere")

    moves, again = logged_moves(folder), list(score_replies(load_recipe(folder), folder))
    assert [(json.loads(move["rewards"]), move["total"]) for move in moves] == [
        (r["rewards"], r["total"]) for r in again
    ]
    for move in moves:
        raw, weighted = json.loads(move["rewards"]), json.loads(move["weighted"])
        assert weighted["density_ratio"] == 0.3 * raw["density_ratio"]
        assert move["total"] == pytest.approx(0.7 * (raw["mine"] or 0) + 0.3 * raw["density_ratio"])
    assert [r["total"] for r in score_replies(load_recipe("exp_density"), folder)] != [r["total"] for r in again]


@pytest.mark.parametrize("frozen", [True, False])
@pytest.mark.slow
def test_the_qwen_recipe_trains_in_4_bits(tiny, tmp_path, frozen):
    overrides = [
        f"model={{name: {tiny('qwen')}, freeze_tower: {frozen}, max_pixels: 12544}}",
        "data={train: 6, test: 3}",
        "train={steps: 2, max_completion_length: 8, trl: {activation_checkpointing: true}}",
        *plugin_file(tmp_path, LENGTH),
        "rewards.mine={}",
    ]
    summary = run(load_recipe("agent2048_qwen7b", overrides), tmp_path / "run")
    assert (summary["path"], summary["dtype"]) == ("shared", "bfloat16 with 4-bit weights")
    moved = moved_layers(tmp_path / "run")
    assert any("language_model" in name for name in moved)
    assert any("visual" in name for name in moved) != frozen
    assert len(logged_moves(tmp_path / "run")) == 18


@pytest.mark.parametrize(
    ("model", "response", "extra"),
    [
        ("gpt2", "think", "model.lora.targets=[c_attn]"),
        ("gpt2", "choice", "model.lora.targets=[c_attn]"),
        ("smol", "think", "train.share_work=false"),
        ("qwen", "think", "train.trl.repetition_penalty=1.1"),
    ],
)
def test_the_stock_path(cli, quick, tmp_path, model, response, extra):
    overrides = [
        *quick(model, response),
        extra,
        *plugin_file(tmp_path, LENGTH),
        "rewards.mine={}",
        "train.warmup.steps=1",
    ]
    result = cli("run", "density_max_whole", *overrides, "--out", "run", "--json")
    assert "stock path, as" in result.err
    assert json.loads(result.out)["path"] == "stock"
    assert moved_layers(tmp_path / "run")


def test_sudoku_learns_the_format_in_the_warm_up(cli, quick, tmp_path):
    warmup = (
        "train={max_completion_length: 48, temperature: 0.3, warmup: {steps: 100, batch_size: 1, learning_rate: 0.02}}"
    )
    overrides = [
        *quick("qwen", "think"),
        "renderer.size=64",
        "data.test=15",
        warmup,
        "train.learning_rate=1e-4",
    ]
    summary = json.loads(cli("run", "sudoku", *overrides, "--json").out)
    assert summary["before"]["well_formed_rate"] == 0
    assert summary["after_warmup"]["well_formed_rate"] > 0
    assert any(move["advantage"] for move in logged_moves(summary["folder"]))


@pytest.mark.parametrize(
    ("override", "message"),
    [
        ("train.trl.epsilom=0.1", "Did you mean epsilon?"),
        ("train.trl.epsilon=wide", "train.trl.epsilon"),
        ("train.trl.max_steps=3", "train.steps"),
        ("train.trl.use_vllm=true", "train.response=think"),
        ("train.trl.importance_sampling_level=word", "token or sequence"),
        ("train.trl.report_to=nowhere", "nowhere"),
        ("train.optim=adam_x", "adam_x"),
    ],
)
def test_faults_in_trl_settings(cli, override, message):
    result = cli("validate", "density_max_whole", override)
    assert (result.code, message in result.err) == (2, True)


def test_a_failed_start_leaves_no_folder(cli, tmp_path):
    result = cli("run", "smoke", "model.name=/no/such/model", "--out", "run")
    assert (result.code, len(result.err.splitlines())) == (2, 1)
    assert not (tmp_path / "run").exists()
