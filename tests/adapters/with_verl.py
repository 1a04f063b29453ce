"""verl's own classes on what `dataset --for verl` writes. `make test-verl` runs this file, in its own environment."""

import asyncio
import json
import shlex

import numpy as np
import pytest
import verl
from PIL import Image

from helpers import EXAMPLES, lab_of, paid
from rewardlab import reply_for
from rewardlab.adapters.verl import compute_score
from rewardlab.diagnosis import diagnose


def exported(cli, *recipe):
    """verl's configuration, with the printed lines as its command line."""
    from hydra import compose, initialize_config_module

    printed = cli("dataset", *recipe, "data={train: 6, test: 2}", "--out", "out", "--for", "verl").out
    lines = shlex.split(printed.partition("lines:")[2].replace("\\\n", ""))
    with initialize_config_module("verl.trainer.config", version_base=None):
        return compose("ppo_trainer", [*lines, "data.filter_overlong_prompts=true"])


def rewarded(config, tokenizer, row, reply):
    """As verl's reward loop does it: from tokens, in a thread."""
    import torch
    from verl.trainer.ppo.reward import load_reward_manager
    from verl.utils.dataset.rl_dataset import collate_fn

    tokens = torch.tensor(tokenizer.encode(reply, add_special_tokens=False))
    data = verl.DataProto.from_single_dict(
        collate_fn([row | {"responses": tokens, "attention_mask": torch.ones_like(tokens)}])
    )

    async def score():
        return await load_reward_manager(config, tokenizer).run_single(data)

    return asyncio.run(score())


def test_verl_shows_the_board_and_pays_what_score_does(cli, tiny, tmp_path):
    from verl.utils import hf_processor, hf_tokenizer
    from verl.utils.dataset.rl_dataset import RLHFDataset

    config, tokenizer = exported(cli, "density_max_whole"), hf_tokenizer(str(tiny("qwen")))
    dataset = RLHFDataset(config.data.train_files, tokenizer, config.data, hf_processor(str(tiny("qwen"))))
    ours = [json.loads(line) for line in (tmp_path / "out" / "train.jsonl").read_text().splitlines()]
    assert len(dataset) == len(ours) == 6  # verl drops a row that its processor cannot take.

    lab, totals = lab_of(), set()
    for row, own in zip(dataset, ours, strict=True):
        [[image, text]] = [message["content"] for message in row["raw_prompt"]]
        assert text["text"] == "Move?"
        assert np.array_equal(image["image"], Image.open(tmp_path / "out" / own["image"]))
        for reply in ("<think>Merge.</think><answer>left</answer>", "<answer>up</answer>", "no idea"):
            [(raw, total)] = paid(lab, reply, board=own["state"], seed=own["seed"])
            result = rewarded(config, tokenizer, row, reply)
            assert result["reward_score"] == pytest.approx(total)
            assert [result["reward_extra_info"][label] for label in lab.labels] == pytest.approx(raw)
            totals.add(total)
    assert len(totals) > 3


def test_verl_takes_a_task_whose_files_have_moved_on(cli, tiny, tmp_path):
    from verl.utils import hf_tokenizer
    from verl.utils.dataset.rl_dataset import RLHFDataset

    (own := tmp_path / "own").mkdir()
    (own / "problems.jsonl").write_bytes((EXAMPLES / "problems.jsonl").read_bytes())
    (own / "mine.yaml").write_text(
        "task: {use: table, path: problems.jsonl, prompt: question, answer: answer}\nrewards: {exact_match: }\n"
    )
    answers = {
        row["question"]: row["answer"] for row in map(json.loads, (own / "problems.jsonl").read_text().splitlines())
    }
    config, tokenizer = exported(cli, own / "mine.yaml"), hf_tokenizer(str(tiny("llama")))
    own.rename(tmp_path / "elsewhere")

    dataset = RLHFDataset(config.data.val_files, tokenizer, config.data)
    assert len(dataset) == 2
    for row in dataset:
        right = answers[row["raw_prompt"][-1]["content"]]
        results = [rewarded(config, tokenizer, row, f"<answer>{answer}</answer>") for answer in (right, "no")]
        assert [result["reward_score"] for result in results] == [1, 0]


def test_what_verl_logs_is_diagnosed_and_scored_again(cli, tmp_path):
    from verl.trainer.ppo.ray_trainer import RayPPOTrainer

    exported(cli, "density_max_whole")
    truths = [json.loads(line)["ground_truth"] for line in (tmp_path / "out" / "train.jsonl").read_text().splitlines()]
    gts, replies = np.repeat(truths, 4).tolist(), [reply_for(action) for action in lab_of().game.actions] * len(truths)
    results = [compute_score("density_max_whole", *pair) for pair in zip(replies, gts, strict=True)]
    extras = {key: [result[key] for result in results] for key in results[0]}
    for step in (1, 2):
        RayPPOTrainer._write_generations(["user\nMove?"] * len(gts), replies, gts, extras["score"], extras, "log", step)

    diagnosis = diagnose("log")
    assert (diagnosis.group_size, diagnosis.groups, diagnosis.weights["density_ratio"]) == (4, 12, 1)
    rescored = [json.loads(line)["total"] for line in cli("score", "density_max_whole", "log").out.splitlines()]
    assert rescored == pytest.approx(extras["score"] * 2)
