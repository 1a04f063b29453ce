"""What the scorer asks a term, and what it spares it."""

import asyncio
from threading import Barrier

import pytest

from audit_helpers import rows_of
from helpers import json_lines
from rewardlab import Lab, PluginError, UserError, batch_reward, costly_reward
from rewardlab.api.transcript import as_reply
from rewardlab.scoring import Group, score
from rewardlab.scoring.calls import make_calls
from rewardlab.scoring.scorer import Scorer


@pytest.fixture
def lab_with(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    task = {"use": "table", "path": json_lines(tmp_path / "p.jsonl", rows_of())}
    return lambda reward: Lab({"task": task, "rewards": {"mine": reward}})


def groups(lab, *replies):
    return [Group(problem, 0, replies) for problem in lab.problem_set.problems[:2]]


def scorer_of(lab, **options):
    return Scorer(lab, lambda term, calls: make_calls(lab, term, calls), **options)


def test_each_reply_gets_a_value_or_an_error(lab_with):
    lab = lab_with(lambda turn: 1 / len(turn.completion))
    scores = scorer_of(lab).score(groups(lab, "ab", "", "a")[:1])
    assert (scores.raw[[0, 2], 0].tolist(), list(scores.failures)) == ([0.5, 1], [(1, 0)])
    with pytest.raises(PluginError, match="raised ZeroDivisionError"):
        score(lab, groups(lab, ""))


def test_a_budget_holds(lab_with):
    lab = lab_with({"use": lambda turn: 1 / len(turn.completion), "costly": True})
    first, second = scorer_of(lab, budget=3), scorer_of(lab)
    failures = first.score(groups(lab, "", "a")).failures
    assert {row: each.kind for (row, _), each in failures.items()} == {0: "raises", 2: "raises", 3: "skipped"}
    second.score(groups(lab, "", "a"))
    assert (first.scored[0], second.scored[0]) == (3, 4)


def test_costly_and_async_terms_are_called_at_the_same_time(lab_with):
    threads, tasks = Barrier(4, timeout=20), asyncio.Barrier(4)

    async def waiting(turn):
        return float(await asyncio.wait_for(tasks.wait(), 20))

    for reward in (costly_reward(lambda turn: float(threads.wait())), waiting):
        lab = lab_with(reward)
        assert sorted(score(lab, groups(lab, "a", "b")).totals) == [0, 1, 2, 3]


def test_a_batch_reward_gets_all_distinct_replies_at_once(lab_with):
    lab = lab_with(batch_reward(lambda turns: [len(turns)] * len(turns)))
    assert score(lab, groups(lab, "a", "b", "a")).totals.tolist() == [4] * 6


def test_a_reward_sees_messages_and_only_the_models_own_text(lab_with):
    seen = []
    lab = lab_with(lambda turn: seen.append((len(turn.messages), turn.completion, turn.action)))
    call = {"role": "assistant", "content": "Asking.", "tool_calls": [{"function": {"name": "ask"}}]}
    chat = [call, {"role": "tool", "content": "<answer>7</answer>"}, {"role": "assistant", "content": "Done."}]
    score(lab, groups(lab, as_reply(chat), as_reply(chat), "<answer>7</answer>")[:1])
    assert seen == [(3, "Asking.\nDone.", None), (1, "<answer>7</answer>", "7")]


def test_an_option_cannot_have_the_name_of_a_terms_key(lab_with):
    with pytest.raises(UserError, match="its option costly is a key of recipes: rename it"):
        lab_with({"use": lambda turn, *, costly=1: costly, "costly": 5})
    with pytest.raises(UserError, match="one reply at a time"):
        lab_with({"use": lambda turn: 0, "group": True})
