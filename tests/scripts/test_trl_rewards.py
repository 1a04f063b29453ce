"""Reward functions written for TRL, named in a recipe."""

import json
import subprocess
import sys

import pytest
from tokenizers import Tokenizer

from helpers import PAIR, SMALL, json_lines, lab_of, paid
from rewardlab import Lab, PluginError, UserError
from rewardlab.rollout import group_terms
from rewardlab.scoring import Group, score

THEIRS = """
import asyncio
import numpy as np

def length(completions, scale=1, **kwargs):
    return np.array([scale * len(completion[0]["content"]) for completion in completions])

async def corner(prompts, completions, state, **kwargs):
    assert all("Move?" in prompt for prompt in prompts)
    return [board[0][0] + len(reply) for reply, board in zip(completions, state)]

def single(completions, **kwargs):
    return 1.0

def rarity(completions, **kwargs):
    return [1 - completions.count(completion) / len(completions) for completion in completions]

def exact(prompts, completions, state, seed, completion_ids, trainer_state, log_extra, log_metric):
    return [trainer_state.global_step / trainer_state.max_steps] * len(completions)

def tokens(completion_ids, **kwargs):
    return [len(ids) for ids in completion_ids]

def needs(completions, answer, **kwargs):
    return [0] * len(completions)

gate, waiting = asyncio.Lock(), []

async def judged(completions, **kwargs):
    waiting.append(1)
    async with gate:  # Once it has been fought over, it belongs to one event loop.
        await asyncio.sleep(0)
    return [len(waiting)] * len(completions)
"""


@pytest.fixture
def using(tmp_path):
    (tmp_path / "theirs.py").write_text(THEIRS)

    def lab(name, options="", *overrides):
        return lab_of(f"rewards={{mine: {{function: '{tmp_path}/theirs.py:{name}', {options}}}}}", *overrides)

    return lab


def test_messages_or_strings_with_the_columns_and_options(using):
    assert paid(using("length", "weight: 2, scale: 3"), "hello") == [([15], 30)]
    assert paid(using("corner", "conversational: false"), "hello") == [([7], 7)]
    with pytest.raises(PluginError, match="a list of one reward"):
        paid(using("single"), "hello")
    for name, options, message in (("length", "scael: 3", "Did you mean scale"), ("needs", "", "it needs `answer`")):
        with pytest.raises(UserError, match=message):
            using(name, options)


def test_it_gets_whole_groups_and_is_known_by_whether_it_reads_them(using):
    assert [total for _, total in paid(using("rarity"), *"aaab")] == [0.25, 0.25, 0.25, 0.75]
    assert [group_terms(using(name)) for name in ("rarity", "length")] == [["mine"], []]


def test_stand_ins_for_the_state_and_the_tokens(using, tiny):
    nowhere = "model.name=/no/such/model"
    assert paid(using("exact", "", nowhere, "train.steps=5"), "a", progress=0.5) == [([0.4], 0.4)]
    with pytest.raises(PluginError, match=r"tokenizer\.json"):
        paid(using("tokens", "", nowhere), "a")
    count = len(Tokenizer.from_file(str(tiny("llama") / "tokenizer.json")).encode("look left").ids)
    assert paid(using("tokens", "", f"model.name={tiny('llama')}"), "look left") == [([count], count)]


def test_async_functions_share_one_loop_and_their_groups_wait_together(using):
    lab = using("judged")
    groups = [Group(lab.game.decode(PAIR), seed, ["a"]) for seed in range(3)]
    assert [score(lab, groups).totals.tolist() for _ in range(2)] == [[3] * 3, [6] * 3]


def test_it_imports_files_beside_it_and_sees_their_edits(tmp_path, monkeypatch):
    monkeypatch.setenv("REWARDLAB_WORKERS", "2")
    for value in (1, 20):
        (folder := tmp_path / "project").mkdir(exist_ok=True)
        (folder / "prices").mkdir(exist_ok=True)
        (folder / "prices/__init__.py").write_text("from tariff import RATE")
        (folder / "tariff.py").write_text(f"RATE = {value}")
        (folder / "theirs.py").write_text(
            "def mine(completions, **_):\n    import prices\n    return [prices.RATE] * len(completions)"
        )
        lab = Lab("density_max_whole", rewards={"mine": {"function": f"{folder}/theirs.py:mine"}}, overrides=SMALL)
        assert lab.audit().terms["mine"]["mean"] == value


@pytest.mark.slow
def test_one_defined_in_main_gives_the_same_with_two_workers():
    script = f"""
import json, os, rewardlab
small = {SMALL}
def mine(completions, **_):
    return [len(completion[0]["content"]) for completion in completions]
for os.environ["REWARDLAB_WORKERS"] in "12":
    lab = rewardlab.Lab("smoke", rewards={{"mine": {{"function": "__main__:mine"}}}}, overrides=small)
    print(json.dumps(lab.audit()))
"""
    one, two = subprocess.run([sys.executable, "-c", script], check=True, capture_output=True).stdout.splitlines()
    assert json.loads(one)["terms"]["mine"]["varies"] == 1
    assert one == two


@pytest.mark.parametrize(
    ("term", "advice"),
    [
        ("{trl: 'own.py:words'}", "rewards.own.trl: no such key"),
        ("{function: 'own.py:word'}", "Did you mean words?"),
        ("{use: 'own.py:words'}", "Give a reward function as `function`"),
        ("{function: 'own.py:words', conversational: true}", "conversational: false"),
    ],
)
def test_a_newcomers_slips_are_told_the_way_out(cli, tmp_path, term, advice):
    (tmp_path / "own.py").write_text("def words(completions, **_):\n    return [len(c.split()) for c in completions]\n")
    json_lines(tmp_path / "replies.jsonl", [{"state": PAIR, "completion": "a b"}] * 2)
    result = cli("score", "density_max_whole", "replies.jsonl", f"rewards={{own: {term}}}")
    assert (result.code, advice in result.err) == (2, True), result.err


def test_the_trainer_state_is_whole_and_nan_is_none():
    from transformers import TrainerState

    def mine(completions, trainer_state, **_):
        assert vars(trainer_state).keys() >= vars(TrainerState()).keys()
        return [trainer_state.epoch, float("nan")]

    lab = Lab("density_max_whole", rewards={"mine": {"function": mine}})
    assert paid(lab, "a", "b", progress=0.5) == [([0.5], 0.5), ([None], None)]
