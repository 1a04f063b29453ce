"""What a reply's text says, where a log has no parsed answer and no count of tokens."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from rewardlab.api.transcript import Reply, as_reply
from rewardlab.diagnosis.batch import Mask
from rewardlab.scoring.advantages import Floats

ANSWER_COLUMNS = ("ground_truth", "gts", "answer", "solution")
IMAGE = "<image>"
_ANSWER_MARKS = (("<answer>", "</answer>"), ("\\boxed{", "}"), ("#### ", ""))
_OPENED = (("<think>", "</think>"), *_ANSWER_MARKS[:2])
_ENDINGS = tuple(".!?>}。")
# Replies cut at one number of tokens still differ this much in characters.
_NEAR_THE_LONGEST = 0.7


def prompt_text(prompt: Any) -> str:
    """Of a string, a chat or a message's parts."""
    if isinstance(prompt, list):
        return "\n".join(map(prompt_text, prompt))
    if isinstance(prompt, dict):
        return IMAGE if prompt.get("type") == "image" else prompt_text(prompt.get("content") or prompt.get("text"))
    return "" if prompt is None else str(prompt)


def reply_of(completion: Any) -> Reply:
    """Convert a logged completion, which is a string, a message or a list of messages, to a reply."""
    if not isinstance(completion, list | dict):
        return prompt_text(completion)
    listed = completion if isinstance(completion, list) else [completion]
    messages = [each if isinstance(each, dict) else {"role": "assistant", "content": each} for each in listed]
    # Parquet gives every message the keys of all, with nulls.
    given = [{key: value for key, value in each.items() if value is not None} for each in messages]
    return as_reply([each | {"content": prompt_text(each.get("content"))} for each in given])


def answer_of(reply: str) -> str | None:
    """The last answer that is marked in one of the usual ways."""
    for opening, closing in _ANSWER_MARKS:
        if (start := reply.rfind(opening)) >= 0:
            rest = reply[start + len(opening) :]
            end = rest.rfind(closing) if closing else len(rest)
            return rest[:end].strip() if end >= 0 else None
    return None


def marks_answers(text: str) -> bool:
    """Whether a prompt asks for, or a reply uses, marks whose absence shows a cut."""
    return "think>" in text or any(opening in text for opening, _ in _ANSWER_MARKS)


def look_cut(replies: Sequence[str], answers: Sequence[str | None], lengths: Floats) -> Mask:
    """Replies with no answer, and two of three signs: they stop in mid-sentence, inside a tag, or as late as any."""
    answered = np.array([answer is not None for answer in answers])
    usual = np.median(lengths[answered]) if answered.any() else 0
    long = (lengths >= _NEAR_THE_LONGEST * lengths.max()) & (lengths > usual)
    cut = np.zeros(len(replies), np.bool_)
    for row in np.flatnonzero(~answered).tolist():
        reply = replies[row].rstrip()
        inside = any(reply.rfind(opening) > reply.rfind(closing) for opening, closing in _OPENED)
        # A sentence needs words: a bare "42" is a whole reply in the wrong format.
        mid_sentence = not reply.endswith(_ENDINGS) and (inside or reply.count(" ") >= 20)
        cut[row] = sum([mid_sentence, inside, bool(long[row])]) >= 2
    return cut
