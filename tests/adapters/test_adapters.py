import json
import runpy
import shlex
import sys
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import pyarrow.parquet as pq
import pytest

from helpers import EXAMPLES, PAIR, group_plugin, json_lines
from rewardlab import UserError, reply_for
from rewardlab.adapters import easyr1, trl, verl
from rewardlab.recipe import load_recipe
from rewardlab.rescoring import score_replies

OVERRIDES = ["data={train: 40, test: 5}", "rewards.highest_tile.weight=0.3"]
REPLIES = [reply_for("up", "so"), reply_for("left"), "<answer>down</answer>", "right"] * 10


def test_all_adapters_give_the_totals_of_score(tmp_path):
    recipe = load_recipe("density_max_whole", OVERRIDES)
    truths = list(trl.dataset(recipe)["ground_truth"])
    rows = [
        {"state": json.loads(truth)["state"], "completion": reply} for truth, reply in zip(truths, REPLIES, strict=True)
    ]
    expected = [line["total"] for line in score_replies(recipe, json_lines(tmp_path / "a.jsonl", rows))]
    assert len(set(expected)) > 10

    completions = [[{"role": "assistant", "content": reply}] for reply in REPLIES]
    terms = [reward(completions=completions, ground_truth=truths) for reward in trl.reward_functions(recipe)]
    weights = trl.reward_weights(recipe)
    assert [sum(w * v for w, v in zip(weights, row, strict=True)) for row in zip(*terms, strict=True)] == expected

    with ThreadPoolExecutor(4) as pool:
        scores = pool.map(
            lambda reply, truth: verl.compute_score("density_max_whole", reply, truth, overrides=OVERRIDES),
            REPLIES,
            truths,
        )
    assert [each["score"] for each in scores] == expected

    inputs = [{"response": reply, "ground_truth": truth} for reply, truth in zip(REPLIES, truths, strict=True)]
    assert [
        each["overall"] for each in easyr1.compute_score(inputs, recipe="density_max_whole", overrides=OVERRIDES)
    ] == expected


@pytest.mark.parametrize(
    ("prefill", "message"),
    [
        ("", {"reasoning_content": "so", "content": "<answer>up</answer>"}),
        ("<think>", {"thinking": "so", "content": "<answer>up</answer>"}),
        ("<think>", {"content": "so</think><answer>up</answer>"}),
    ],
)
def test_the_trl_adapter_restores_the_think_tags(prefill, message):
    [strict] = trl.reward_functions(
        load_recipe("density_max_whole", ["rewards={strict_format: null}"]), prefill=prefill
    )
    assert strict.__name__ == "strict_format"
    assert strict(completions=[[message]], ground_truth=[json.dumps({"state": PAIR, "seed": 0})]) == [1]


def test_a_bad_ground_truth_is_explained():
    with pytest.raises(UserError, match="rewardlab dataset"):
        verl.compute_score("density_max_whole", "", "42")


def test_the_plain_script_trains(tiny, tmp_path, monkeypatch):
    script = EXAMPLES / "train_with_trl.py"
    assert len(script.read_text().splitlines()) <= 25
    monkeypatch.chdir(tmp_path)
    overrides = [
        f"model.name={tiny('qwen')}",
        "renderer.size=64",
        "data={train: 4, test: 1}",
        "train.steps=2",
    ]
    monkeypatch.setattr(sys, "argv", [str(script), *overrides])
    state = runpy.run_path(str(script))["trainer"].state
    assert state.global_step == 2
    assert "rewards/density_ratio/mean" in state.log_history[-1]


def test_groups_and_schedules_reach_the_trainers_that_can_carry_them(tmp_path):
    overrides = [*group_plugin(tmp_path), "rewards={rarity: null}"]
    truths = [json.dumps({"state": PAIR, "seed": seed}) for seed in (0, 1, 0, 1, 0, 0)]
    inputs = [{"response": reply, "ground_truth": truth} for reply, truth in zip("aaabab", truths, strict=True)]
    totals = [each["overall"] for each in easyr1.compute_score(inputs, recipe="density_max_whole", overrides=overrides)]
    assert totals == [0.25, 0.5, 0.25, 0.5, 0.25, 0.75]
    with pytest.raises(UserError, match="one reply a call"):
        verl.compute_score("density_max_whole", "a", truths[0], overrides=overrides)

    overrides += ["rewards.rarity.weight={start: 4, end: 0}"]
    recipe, halfway = load_recipe("density_max_whole", overrides), SimpleNamespace(global_step=5, max_steps=11)
    [reward], [weight] = trl.reward_functions(recipe), trl.reward_weights(recipe)
    values = reward(completions=list("aaabab"), ground_truth=truths, trainer_state=halfway)
    assert [weight * value for value in values] == [2 * total for total in totals]
    with pytest.raises(UserError, match="passes no step"):
        easyr1.compute_score(inputs, recipe="density_max_whole", overrides=overrides)


@pytest.mark.parametrize("trainer", ["trl", "verl", "easyr1"])
def test_a_dataset_in_each_trainers_layout(cli, tmp_path, trainer):
    import datasets

    printed = cli("dataset", "density_max_whole", "data={train: 5, test: 2}", "--out", "out", "--for", trainer).out
    [row, _] = datasets.Dataset(pq.read_table(tmp_path / "out" / "test.parquet"))
    ours, reply = json.loads((tmp_path / "out" / "test.jsonl").read_text().splitlines()[0]), "<answer>up</answer>"
    [image] = row["images"]
    if trainer == "trl":
        exec(printed.partition("lines:")[2], names := {})
        assert (len(names["train_dataset"]), image.size, row["prompt"][0]["content"]) == (5, (256, 256), "Move?")
        assert names["reward_funcs"][0]([reply], [row["ground_truth"]]) == [0.5]
        return
    settings = dict(line.split("=") for line in shlex.split(printed.partition("lines:")[2].replace("\\\n", "")))
    [recipe] = [value for key, value in settings.items() if key.endswith("recipe")]
    assert image["bytes"] == (tmp_path / "out" / ours["image"]).read_bytes()
    if trainer == "verl":
        assert row["prompt"] == [{"role": "user", "content": "<image>Move?"}]
        score = runpy.run_path(settings["reward.custom_reward_function.path"])["compute_score"]
        assert (
            score(row["data_source"], reply, row["reward_model"]["ground_truth"], recipe=recipe)["tag_presence"] == 0.5
        )
    else:
        assert (row["prompt"], row["answer"]) == ("<image>Move?", ours["ground_truth"])
