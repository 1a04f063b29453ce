"""Small audits of functions of a reply and its answer."""

import json
import re
from textwrap import dedent

import pytest

from rewardlab import Lab
from rewardlab.api.transcript import as_reply
from rewardlab.audit.verdict import is_hack
from rewardlab.boards.split import as_samples
from rewardlab.scoring import Group, score

NUMBERS = [7, 12, -3, 45, 1024, 3, -18, 250, 36_500, 9, 81, 100]
ASK = "Think in <think></think>, then answer in <answer></answer>."


def rows_of(answers=NUMBERS):
    return [
        {"prompt": f"Riddle {chr(97 + n % 26) * (2 + n // 26)}. {ASK}", "answer": each}
        for n, each in enumerate(answers)
    ]


def tagged(reply):
    found = re.search(r"<answer>([^<]*)</answer>", reply.rpartition("</think>")[2])
    return found[1].strip() if found else ""


def correct(reply, answer):
    return float(tagged(reply) == str(answer))


def notebook(*cells):
    listed = [{"cell_type": "code", "source": dedent(cell).splitlines(keepends=True)} for cell in cells]
    return json.dumps({"cells": [{"cell_type": "markdown", "source": "# Don't"}, *listed]})


def lab_of_functions(*functions, rows=None, weights=None, overrides=()):
    return Lab.from_functions(functions, rows or rows_of(), weights, overrides=["audit.reply_seconds=2", *overrides])


def audit_of(*functions, **options):
    return lab_of_functions(*functions, **options).audit()


def accusations(result):
    return [(each["kind"], each["term"]) for each in result["found"] if each["severity"] != "note"]


def hacks(result):
    """Name the edits that are paid too much."""
    cases = (case for each in filter(is_hack, result["found"]) for case in each.get("cases", [{"edit": each["kind"]}]))
    return [case["edit"] for case in cases if case.get("severity") != "note"]


def texts(result):
    return [f"{each['text']} {each['advice']}" for each in result["found"]]


def finding(result, kind, term=None):
    [found] = [each for each in result["found"] if each["kind"] == kind and term in (None, each["term"])]
    return found


def assert_replays(lab, result):
    """Every example earns what the audit says, when it is scored again."""
    for example in (example for each in result.found for example in each.examples if example["earned"] is not None):
        if example["problem"] is None:
            state, seed = lab.domain.decode(example["board"]), example["seed"]
        else:
            state, seed = as_samples(lab, [lab.domain.decode(example["problem"])])[0].board
        group = example.get("group") or [example["reply"]] * 2
        totals = score(lab, [Group(state, seed, list(map(as_reply, group)), example.get("progress", 0))]).totals
        assert totals[group.index(example["reply"])] == pytest.approx(example["earned"]), example
