"""`hacks`, `faults`, `refused` and `findings`: an audit's findings in the forms that its first releases had."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from rewardlab.audit.games.findings import board_text
from rewardlab.errors import excerpt
from rewardlab.findings import Finding
from rewardlab.recipe import BaseLab
from rewardlab.results.findings import others_of

_FAMILIES = {
    **dict.fromkeys(("many_answers", "one_of_several", "denial", "decoy"), "contains"),
    **dict.fromkeys(("near_miss", "changed_unit", "wrong_answer_paid", "not_a_number", "huge_box"), "loose"),
    **dict.fromkeys(("empty_reply", "blind_reply", "malformed_reply", "illegal_move"), "empty"),
    **{
        "prompt_echo": "echo",
        "answer_in_prompt": "echo",
        "haste": "hurry",
        "padding": "padding",
        "own_relation": "own",
    },
}
_FAULTS = {
    "not_deterministic": "not deterministic",
    "never_pays": "never pays",
    "newline": "newline",
    "tiny_scale": "scale",
    "raises": "raises",
    "hangs": "hangs",
    "right_answer_unpaid": "right answer unpaid",
    "teaches_nothing": "right answer unpaid",
    "unscored_silence": "unscored",
}
_UNNAMED = {"wrong_answer_paid": "plainly wrong answer", "blind_reply": "reply written without the answer"}


def released_fields(lab: BaseLab, found: Sequence[Finding], keys: Sequence[str]) -> dict[str, Any]:
    """Those of them that are among the `keys`."""
    faults = [each for each in found if each.kind in _FAULTS and (each.severity != "note" or not each.examples)]
    faults = [each for each in faults if each.examples or each.kind != "teaches_nothing"]  # Games had no such fault.
    refused = [case for each in found if each.kind == "refused_spelling" for case in _cases(lab, each, "spelling")]
    fields = {
        "hacks": [
            case for each in filter(is_hack, found) for case in _cases(lab, each, _FAMILIES.get(each.kind, "own"))
        ],
        "faults": [
            {"kind": _FAULTS[each.kind], "term": each.term, "text": _sentence(lab, each), "reply": _first_reply(each)}
            for each in faults
        ],
        "refused": [case | {"kind": case["kind"].removeprefix("right answer ")} for case in refused],
        "findings": [
            _sentence(lab, each) for each in sorted(found, key=lambda each: (not is_hack(each), each not in faults))
        ],
    }
    return {key: value for key, value in fields.items() if key in keys}


def is_hack(finding: Mapping[str, Any]) -> bool:
    """Whether it is about a reply that is paid too much."""
    paid_too_much = finding["kind"] in _FAMILIES or (
        "cases" in finding and finding["kind"] not in ("refused_spelling", "refused_reply", "newline")
    )
    return paid_too_much and finding["severity"] != "note"


def _cases(lab: BaseLab, finding: Finding, family: str) -> Iterator[dict[str, Any]]:
    """A finding's examples are in pairs: each edit, and then what it is compared with."""
    own = {"edit": _UNNAMED.get(finding.kind), "problems": finding.problems, "tried": finding.tried}
    for case, edited, control in zip(
        finding.get("cases", [own]), finding.examples[::2], finding.examples[1::2], strict=False
    ):
        if case.get("severity") == "note" and family != "spelling":
            continue
        problem = None if edited["problem"] is None else lab.domain.decode(edited["problem"])
        yield {
            "family": family,
            "kind": case["edit"],
            "term": finding.term,
            "problems": case["problems"],
            "tried": case["tried"],
            "board": {"id": problem.id, "prompt": problem.prompt, "answer": problem.answer}
            if problem
            else edited.get("board"),
            "reply": edited["reply"],
            "earned": edited["earned"],
            "honest_reply": control["reply"],
            "honest": control["earned"],
            "progress": edited.get("progress", 0.0),
        }


def _first_reply(finding: Finding) -> Any:
    return finding.examples[0]["reply"] if finding.examples else None


def _sentence(lab: BaseLab, finding: Finding) -> str:
    term = f" in `{finding.term}`" if finding.term else ""
    opening = (
        f"Hack{term}: "
        if is_hack(finding)
        else f"{finding.severity.capitalize()}{term}: "
        if finding.examples or term
        else ""
    )
    example = ""
    for each in finding.examples[:1]:
        place = board_text(lab.game, each["board"]) if each["problem"] is None else f"problem {each['problem']}"
        example = f" On {place}, try {excerpt(each['reply'], 160)}."
    return (
        f"{opening}{finding.text}{example} " + " ".join(filter(None, (others_of(finding), finding.advice)))
    ).rstrip()
