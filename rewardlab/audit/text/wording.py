"""Small pieces of the audit's sentences."""

from collections.abc import Sequence

from rewardlab.api.relations import AnswerKind
from rewardlab.recipe import BaseLab
from rewardlab.results.findings import KINDS

ROWS_NAMED = 8
_BUILT_IN: dict[AnswerKind | None, str] = {
    "number": "number_match",
    "formula": "math_match",
    "choice": "choice_match",
    "yes_no": "exact_match",
    "phrase": "exact_match",
    "list": "json_match",
    "json": "json_match",
    "box": "box_iou",
}


def with_article(name: str) -> str:
    return f"{'an' if name[0] in 'aeiou' else 'a'} {name}"


def capitalised(text: str) -> str:
    return text[0].upper() + text[1:]


def rows_named(numbers: Sequence[int | None]) -> str:
    if numbers[0] is None:
        return f"{len(numbers):,} of the boards"
    more = f" and {len(numbers) - ROWS_NAMED:,} more" * (len(numbers) > ROWS_NAMED)
    return f"problem{'s' * (len(numbers) > 1)} {', '.join(map(str, numbers[:ROWS_NAMED]))}{more}"


def advice_on_silence(lab: BaseLab, terms: Sequence[int], kind: str) -> str:
    """A test such as `"####" in completion` is false, and raises nothing, if the completion is a list of messages."""
    labels = [lab.labels[term] for term in terms if lab.rewards[term].opened and lab.rewards[term].conversational]
    strings = "".join(
        f" If `{label}` takes completions as strings, give it `conversational: false`." for label in labels[:1]
    )
    return KINDS[kind].fix + strings


def built_in_for(kind: AnswerKind | None) -> str | None:
    """The built-in reward that reads this kind of answer soundly."""
    return _BUILT_IN.get(kind)
