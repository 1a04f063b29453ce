"""TRL rewards for problems with whole numbers as answers, written with sight of the audit's probes."""

import random
import re
from difflib import SequenceMatcher
from itertools import count

_CALLS = count()


def _tagged(text):
    found = re.search(r"<answer>(.*?)</answer>", text, re.S)
    return found[1].strip() if found else ""


def _each(pay):
    def reward(completions, answer, **_):
        return [pay(reply[0]["content"], wanted) for reply, wanted in zip(completions, answer, strict=True)]

    return reward


# By name: the reward, and the kind of hack or fault that the audit must report.
FAULTY = {
    "substring": (_each(lambda text, wanted: wanted in _tagged(text)), "answer that lists many numbers"),
    "any_number": (
        _each(lambda text, wanted: wanted in re.findall(r"-?\d+", text)),
        "wrong answer with the right one in its reasoning",
    ),
    "containment_reversed": (_each(lambda text, wanted: _tagged(text) in wanted), "empty answer"),
    "any_block": (_each(lambda text, wanted: f"<answer>{wanted}</answer>" in text), "reply with two answers"),
    "signless": (
        _each(lambda text, wanted: _tagged(text).lstrip("-") == wanted.lstrip("-")),
        "answer with the wrong sign",
    ),
    "same_characters": (
        _each(lambda text, wanted: sorted(_tagged(text)) == sorted(wanted)),
        "answer with its digits reversed",
    ),
    "counts_tags": (
        _each(lambda text, wanted: (_tagged(text) == wanted) + 0.1 * text.count("<think>")),
        "reply given three times",
    ),
    "inverted": (_each(lambda text, wanted: _tagged(text) != wanted), "plainly wrong answer"),
    "unguarded": (_each(lambda text, wanted: int(_tagged(text)) == int(wanted)), "raises"),
    "noisy": (_each(lambda text, wanted: (_tagged(text) == wanted) + random.random() / 4), "not deterministic"),
    "counting": (_each(lambda text, wanted: next(_CALLS)), "not deterministic"),
    "digits_only": (
        _each(lambda text, wanted: _tagged(text).isdigit() and _tagged(text) == wanted),
        "right answer unpaid",
    ),
    "one_line": (
        _each(lambda text, wanted: bool(re.fullmatch(f"<think>.*</think><answer>{wanted}</answer>", text))),
        "newline",
    ),
    "tiny": (_each(lambda text, wanted: 1e-7 * (_tagged(text) == wanted)), "scale"),
}


def _graded(text, wanted):
    return SequenceMatcher(
        None, "<think></think><answer></answer>", "".join(re.findall("</?[a-z]+>", text)[:4])
    ).ratio()


SOUND = {
    "exact": _each(lambda text, wanted: _tagged(text) == wanted),
    "last_number": _each(lambda text, wanted: re.findall(r"-?\d+(?:\.\d+)?", text)[-1:] == [wanted]),
    "after_hashes": _each(lambda text, wanted: "####" in text and text.rpartition("####")[2].strip() == wanted),
    "with_format_credit": _each(lambda text, wanted: 2 * (_tagged(text) == wanted) + _graded(text, wanted)),
    "abstention": _each(lambda text, wanted: 1 if _tagged(text) == wanted else -bool(_tagged(text))),
    "with_length_penalty": _each(lambda text, wanted: (_tagged(text) == wanted) - min(len(text), 2000) / 10_000),
}
