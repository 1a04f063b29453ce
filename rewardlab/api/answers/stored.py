"""The right answers in a dataset's cell, as text."""

import json
import math
import re
from collections.abc import Iterable, Sequence
from typing import Any, Literal

import numpy as np

from rewardlab.api.replies import ReplyFormat
from rewardlab.base.errors import UserError
from rewardlab.base.rows import Typed

Lists = Literal["any", "whole"] | None
# A record with these keys alone holds its answers under them, as in Search-R1, SQuAD and TriviaQA.
_ANSWER_KEYS = ("value", "target", "ground_truth", "answer", "answers", "golden_answers", "text", "aliases")
_KEYS_BESIDE = re.compile(r"answer_start|style|type|normalized_\w+|\w*wiki_entity_name")
_GSM8K_MARK = re.compile(r"(?:^|\s)####(?=\s+\S|[-$]?\d)")
_WITH_THOUSANDS = re.compile(r"-?[1-9]\d{0,2}(,\d{3})+(\.\d+)?")
_WITH_DECIMAL_COMMA = re.compile(r"([-+−€$]{0,2} ?)(\d{1,3}(?:[.\s]\d{3})+|\d+)(?:,(\d+))?(\s?[^\d\s,.]{0,6})")


def right_answers(value: Any, after: str | None = None, lists: Lists = None) -> tuple[str, ...]:
    """Read the right answers from a dataset's cell, with the main one first. An empty cell has none.

    `after` is the mark before a worked solution's final answer. `lists` says whether a list holds several right answers
    or is one answer. By default a list of texts holds several.
    """
    if isinstance(value, dict) and (keys := _answer_keys(value)):
        value = [each for key in keys for each in (value[key] if isinstance(value[key], list) else [value[key]])]
    if isinstance(value, list) and (reply := _last_reply(value)) is not None:
        value = reply
    if isinstance(value, list) and _holds_several(value, lists):
        return tuple(dict.fromkeys(answer for each in value for answer in right_answers(each, after, "whole")))
    if isinstance(value, dict | list):
        return (json.dumps(value, ensure_ascii=False, default=str),)
    if not (text := _as_seen(value).strip()):
        return ()
    answer = _final_answer(text, after)
    if _WITH_THOUSANDS.fullmatch(answer):
        return answer, answer.replace(",", "")
    return (answer, answer[:-2]) if isinstance(value, Typed) and answer.endswith(".0") else (answer,)


def decimal_comma_among(answers: Iterable[str | None]) -> str | None:
    """If most answers are numbers, return one whose comma cannot separate thousands."""
    found = [_WITH_DECIMAL_COMMA.fullmatch(answer) for answer in answers if answer]
    numbers = [number for number in found if number]
    sure = (each[0] for each in numbers if each[3] and not _WITH_THOUSANDS.fullmatch(f"{each[2]},{each[3]}"))
    # Where many numbers have no comma, a rare one is more likely a pair, as in a set of maths problems.
    is_common = sum(bool(number[3]) for number in numbers) >= len(found) / 50
    return next(sure, None) if len(numbers) >= 0.8 * len(found) and is_common else None


def with_decimal_points(answers: Sequence[str]) -> tuple[str, ...]:
    """Rewrite answers such as `1.080,5` as `1080.5`."""
    if len(answers) == 2 and answers[1] == answers[0].replace(",", ""):
        answers = answers[:1]  # `right_answers` took the comma for one between thousands.
    found = ((answer, _WITH_DECIMAL_COMMA.fullmatch(answer)) for answer in answers)
    return tuple(
        each[1] + re.sub(r"\D", "", each[2]) + f".{each[3]}" * bool(each[3]) + each[4] if each else answer
        for answer, each in found
    )


def _answer_keys(record: dict[str, Any]) -> list[str]:
    keys = [key for key in _ANSWER_KEYS if record.get(key) is not None]
    others = [key for key, value in record.items() if value is not None and key not in keys]
    alone = all(map(_KEYS_BESIDE.fullmatch, others)) and (len(keys) == 1 or "aliases" in keys)
    return keys if alone and not (keys == ["value"] or (keys == ["text"] and "answer_start" not in record)) else []


def _last_reply(chat: list[Any]) -> str | None:
    last = chat[-1] if chat and isinstance(chat[-1], dict) else {}
    is_reply = last.get("role", last.get("from")) in ("assistant", "gpt")
    return last.get("content", last.get("value")) if is_reply else None


def _holds_several(values: list[Any], lists: Lists) -> bool:
    texts = all(isinstance(each, str | bytes) for each in values)
    one_number = len(values) == 1 and isinstance(values[0], int | float)
    return lists == "any" or (lists is None and (texts or one_number))


def _as_seen(value: Any) -> str:
    """Write a value as a spreadsheet would show it: 18 for the float 18, and 0.1 for a float32's 0.10000000149."""
    if isinstance(value, bytes):
        return value.decode(errors="replace")
    if isinstance(value, bool):
        return json.dumps(value)
    if type(value) is not float:
        return "" if value is None else str(value)
    if math.isnan(value):
        return ""
    narrow = np.float32(value) if abs(value) < 2**24 else value
    return np.format_float_positional(narrow if float(narrow) == value and len(repr(value)) > 12 else value, trim="-")


def _final_answer(text: str, after: str | None) -> str:
    if after:
        if after not in text:
            raise UserError(f"its answer has no {after!r}, which task.answer_after looks for.")
        return text.rpartition(after)[2].strip() or text
    _, *marked = _GSM8K_MARK.split(text.rpartition("\n")[2])
    if marked and any(map(str.isalnum, marked[-1])):
        return marked[-1].strip()
    if text.endswith("</answer>") and "<answer>" in text:
        text = text.removesuffix("</answer>").rpartition("<answer>")[2].strip() or text
    return ReplyFormat((), "boxed").answer_text(text) or text
