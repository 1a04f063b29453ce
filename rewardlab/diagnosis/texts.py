"""What a reply's text says, where a log has no parsed answer and no count of tokens."""

from collections.abc import Sequence

import numpy as np

from rewardlab.diagnosis.batch import Mask
from rewardlab.scoring.advantages import Floats

_ANSWER_MARKS = (("<answer>", "</answer>"), ("\\boxed{", "}"), ("#### ", ""))
_OPENED = (("<think>", "</think>"), *_ANSWER_MARKS[:2])
_ENDINGS = tuple(".!?>}。")
# Replies cut at one number of tokens still differ this much in characters.
_NEAR_THE_LONGEST = 0.7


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
