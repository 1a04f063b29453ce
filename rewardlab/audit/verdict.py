"""From findings to a verdict: their order, which are accepted, and whether a gate passes."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, Literal

from rewardlab.base.errors import did_you_mean
from rewardlab.results.findings import KINDS, SEVERITIES, Finding

FailOn = Literal["error", "warning"]
NOT_SEEN = ("left_out", "unseen_rows")
_OF_REFUSED_REPLIES = ("refused_spelling", "refused_reply", "newline")
_HACKS_WITHOUT_AN_EDIT = ("wrong_answer_paid", "blind_reply", "answer_in_prompt")


def at_both_ends(start: Iterable[Finding], end: Iterable[Finding] | None = None) -> list[Finding]:
    """Under a schedule, what holds throughout is said once, and the rest with its end of training."""
    if end is None:
        return list(start)
    first, last = ({_identity(each): each for each in some} for some in (start, end))
    found = [each if key in last else _with_text(each, "At the start of training.") for key, each in first.items()]
    return found + [_with_text(each, "At the end of training.") for key, each in last.items() if key not in first]


def ordered_and_accepted(found: Iterable[Finding], accept: Sequence[str]) -> list[Finding]:
    """The worst first. An entry of `accept` that matches nothing is a finding itself."""
    found = list(found)
    for finding in found:
        finding["accepted"] = not _names(finding).isdisjoint(accept)
    known = {name for finding in found for name in _names(finding)}
    for entry in (entry for entry in accept if entry not in known):
        text = f"audit.accept has {entry!r}, which matches no finding.{did_you_mean(entry, known or KINDS)}"
        found.append(Finding("unused_accept", None, text))
    return sorted(found, key=lambda finding: (finding.accepted, SEVERITIES.index(finding.severity)))


def failing(found: Iterable[Mapping[str, Any]], fail_on: FailOn) -> list[Any]:
    """Every gate fails on a set-up or on data that was seen only in part."""
    severities = SEVERITIES[: SEVERITIES.index(fail_on) + 1]
    return [
        each for each in found if (each["severity"] in severities or each["kind"] in NOT_SEEN) and not each["accepted"]
    ]


def is_hack(finding: Mapping[str, Any]) -> bool:
    """Tell whether a finding is an error or a warning about a reply that is paid too much."""
    is_of_an_edit = "cases" in finding and finding["kind"] not in _OF_REFUSED_REPLIES
    return finding["severity"] != "note" and (is_of_an_edit or finding["kind"] in _HACKS_WITHOUT_AN_EDIT)


def verdict_of(found: Sequence[Finding], *, judged: bool) -> str:
    counts = Counter("accepted finding" if finding.accepted else finding.severity for finding in found)
    listed = ", ".join(f"{count} {name}{'s' * (count > 1)}" for name, count in counts.items())
    errors = {finding.kind for finding in failing(found, "error")}
    if errors - {"not_judged", *NOT_SEEN}:
        return f"Do not train on this yet: {listed}."
    if "not_judged" in errors:
        return f"Not judged, as no right reply is known: {listed}."
    if errors - {"unseen_rows"} or not judged:
        return f"Not all could be judged: {listed}."
    if counts["warning"]:
        return f"Check this before you train: {listed}."
    if errors:
        return f"Not all rows were checked: {listed}."
    return f"No errors or warnings{f': {listed}' * bool(found)}."


def _names(finding: Finding) -> set[str]:
    return {finding.kind, *([f"{finding.kind}:{finding.term}"] if finding.term else [])}


def _identity(finding: Finding) -> object:
    return finding.kind, finding.term, finding.severity, None if finding.term else finding.text


def _with_text(finding: Finding, addition: str) -> Finding:
    return Finding(**{**finding, "text": f"{finding.text} ({addition})"})
