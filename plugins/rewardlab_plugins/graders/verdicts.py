"""Read the score in a judge's answer. An answer that could mean two scores is refused."""

import json
import re
from contextlib import suppress

from rewardlab import excerpt, without_repeats

_NUMBER = r"(?P<score>-?\d{1,9}(?:\.\d{1,20})?)(?:\s?\(?(?:/|out of)\s?(?P<scale>\d{1,9})\)?)?"
_LABEL = r"\b(?:(?:final|overall|total) )?(?:score|rating|grade|verdict)"
_DECORATION = r"[\s*_`#\"'\[\]{}<]{0,12}"
_SCORE_LINE = re.compile(
    rf"{_DECORATION}(?P<label>{_LABEL}{_DECORATION}[:=>]{_DECORATION})?{_NUMBER}{_DECORATION}(?:[.,]|/score>)?{_DECORATION}",
    re.I,
)
# Whatever else a reader might take for a score: a number soon after such a word, a fraction, or a number in brackets.
_MENTION = re.compile(rf"(?:(?:{_LABEL}|\bgive)[^\d\n]{{0,24}}?|\[\[|(?=\d+(?:\.\d+)?\s?/\s?\d)){_NUMBER}", re.I)
_YES_OR_NO = {"yes": 1, "correct": 1, "no": 0, "incorrect": 0}


class NoVerdict(ValueError):
    """The judge answered, but gave no score that can be trusted."""


def score_in(verdict: str, scale: int, reply: str) -> float:
    """Return a score from 0 to `scale`. The judge may have quoted the `reply`, which may hold a score of its own."""
    text = verdict.strip()
    if text.startswith("<think>") or not ("</think>" in reply or text.startswith(("{", "`"))):
        text = text.split("</think>", 1)[-1].strip()
    with suppress(ValueError, TypeError, KeyError):
        record = json.loads(re.sub(r"^```(?:json)?|```$", "", text), object_pairs_hook=without_repeats)
        text = str(record["score"])
    if (word := text.strip("*.! ").lower()) in _YES_OR_NO:
        return _YES_OR_NO[word] * scale
    if alone := _SCORE_LINE.fullmatch(text):
        return _on_scale(alone, scale, verdict)
    lines = [found for line in text.splitlines() if (found := _SCORE_LINE.fullmatch(line)) and found["label"]]
    if not lines:
        raise NoVerdict(f"the verdict holds no score: {excerpt(verdict)}")
    stated = {found["score"] for found in [*lines, *_MENTION.finditer(text)]}
    if len(stated) > 1 or stated & {found["score"] for found in _MENTION.finditer(reply)}:
        raise NoVerdict(f"the verdict holds several scores, or quotes the reply's: {excerpt(verdict)}")
    return _on_scale(lines[-1], scale, verdict)


def _on_scale(found: re.Match[str], scale: int, verdict: str) -> float:
    score, out_of = float(found["score"]), int(found["scale"] or scale)
    if not (out_of and 0 <= score <= out_of):
        raise NoVerdict(f"the verdict's score is not from 0 to {scale}: {excerpt(verdict)}")
    return score * scale / out_of
