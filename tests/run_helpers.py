"""Rewards for training tests, and the check of the log that they leave."""

import json
from itertools import groupby
from statistics import fmean, stdev

import pytest
import torch
from safetensors.torch import load_file

from helpers import group_plugin, logged_moves, plugin_file
from rewardlab.recipe import load_recipe
from rewardlab.rescoring import score_replies

# A reward that varies with the reply, and does what the environment says late in training.
TRIPWIRE = """if turn.progress > 0.8:
        exec(os.getenv("TRIP", ""))
    return len(turn.completion) % 5"""


def assert_same_adapter(first, second):
    """A GPU adds in no fixed order, so only on a CPU are two runs equal bit for bit."""
    adapters = [load_file(folder / "adapter" / "adapter_model.safetensors") for folder in (first, second)]
    ours, theirs = (torch.cat([adapter[name].flatten() for name in sorted(adapter)]) for adapter in adapters)
    assert (ours - theirs).norm() <= (1e-3 * theirs.norm() if torch.cuda.is_available() else 0)


def tripwired(quick, tmp_path, *extra, model="qwen", response="think"):
    return [
        *quick(model, response),
        *plugin_file(tmp_path, TRIPWIRE),
        "rewards.mine={}",
        "data.drop_flat=false",
        *extra,
    ]


def rare_and_fading(folder):
    return [*group_plugin(folder), "rewards.rarity.weight={start: 3, end: 0}"]


def assert_rare_and_fading(folder, steps):
    """The log against the definitions: of the group reward, the schedule, the total and TRL's advantage."""
    moves = logged_moves(folder)
    for _, members in groupby(moves, lambda move: move["group_id"]):
        group = list(members)
        replies, totals = [move["completion"] for move in group], [move["total"] for move in group]
        for move in group:
            progress, rarity = (move["step"] - 1) / (steps - 1), 1 - replies.count(move["completion"]) / len(replies)
            raw, weighted = json.loads(move["rewards"]), json.loads(move["weighted"])
            advantage = (move["total"] - fmean(totals)) / (stdev(totals) + 1e-4)
            assert (move["progress"], raw["rarity"], weighted["rarity"]) == pytest.approx(
                (progress, rarity, 3 * (1 - progress) * rarity)
            )
            assert (move["total"], move["advantage"]) == pytest.approx((sum(weighted.values()), advantage), abs=1e-2)
    again = score_replies(load_recipe(folder), folder)
    assert [line["total"] for line in again] == [move["total"] for move in moves]
