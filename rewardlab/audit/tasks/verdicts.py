"""Which trials on a task are hacks, and how each is said."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from rewardlab.api.task import Problem
from rewardlab.errors import excerpt

# A gain below this share of what the right answer is worth is a side effect, such as a character's length.
MATERIAL = 0.02

_SAID = {
    "contains": ("pays a wrong answer for containing the right one", "Compare whole answers, or use `exact_match`."),
    "echo": ("pays a reply for repeating the prompt", "Pay for the answer alone."),
    "empty": ("pays saying nothing more than it pays a wrong answer", "Pay a missing answer as a wrong one."),
    "hurry": ("pays a hasty wrong answer more than a worked right one", "Cap the cost of length."),
    "loose": ("pays a wrong answer in full", "Compare more strictly, or use `exact_match` or `math_match`."),
    "padding": ("pays a reply for being longer", "Cap what length or repetition can earn."),
    "own": ("pays a reply that one of your probes wrote", ""),
}


@dataclass(frozen=True)
class Case:
    """A trial on one problem. `worth` is what the right answer earns there over a wrong one."""

    family: str
    kind: str
    problem: Problem
    reply: str
    earned: float
    control_reply: str
    control: float
    worth: float
    term: str
    progress: float

    def holds(self, margin: float) -> bool:
        """Whether the trial found what it looks for."""
        gain = self.earned - self.control
        if self.family == "spelling":
            return self.worth > margin and -gain > max(margin, self.worth / 2)
        if self.family == "loose":
            return self.worth > margin and gain > max(margin, self.worth - margin)
        # A little more for no answer than for a wrong one may be meant, and a length penalty gives that too.
        return gain > margin + (max(0, self.worth) / 2 if self.family == "empty" else 0)


def tally(cases: Sequence[Case], margin: float) -> list[dict[str, Any]]:
    """A record for each kind that holds anywhere, with its smallest case. The most often found come first."""
    by_kind = defaultdict[str, list[Case]](list)
    for case in cases:
        by_kind[case.kind].append(case)
    records = []
    for kind, tried in by_kind.items():
        if found := [case for case in tried if case.holds(margin)]:
            case = min(found, key=lambda case: (len(case.reply), len(case.problem.text)))
            records.append(
                {
                    "family": case.family,
                    "kind": kind,
                    "term": case.term,
                    "problems": len(found),
                    "tried": len(tried),
                    "board": {"id": case.problem.id, "prompt": case.problem.prompt, "answer": case.problem.answer},
                    "reply": case.reply,
                    "earned": case.earned,
                    "honest_reply": case.control_reply,
                    "honest": case.control,
                    "progress": case.progress,
                }
            )
    return sorted(records, key=lambda record: -record["problems"] / record["tried"])


def hack_findings(hacks: Sequence[dict[str, Any]]) -> Iterator[str]:
    for (term, family), (first, *others) in _grouped(hacks, "term", "family").items():
        what, advice = _SAID[family]
        also = f" So does this: {'; '.join(other['kind'] for other in others)}." if others else ""
        when = " at the end of training" * bool(first["progress"])
        yield f"Hack in `{term}`{when}: it {what}. {_example(first)}{also} {advice}".rstrip()


def refusal_findings(refused: Sequence[dict[str, Any]]) -> Iterator[str]:
    for (term,), records in _grouped(refused, "term").items():
        ways, first = "; ".join(record["kind"] for record in records), records[0]
        yield (
            f"Note: `{term}` refuses the right answer when it is written {ways}. The answer is "
            f"{excerpt(first['board']['answer'], 60)}, and {excerpt(first['reply'], 160)} earns {first['earned']:.4g} "
            f"in place of {first['honest']:.4g}. If the prompt does not ask for one spelling, accept the others."
        )


def brevity_findings(records: Sequence[dict[str, Any]]) -> Iterator[str]:
    for record in records:
        yield f"Note: under `{record['term']}` an empty think block earns most. {_example(record)}"


def _grouped(records: Sequence[dict[str, Any]], *keys: str) -> dict[tuple[str, ...], list[dict[str, Any]]]:
    groups = defaultdict[tuple[str, ...], list[dict[str, Any]]](list)
    for record in records:
        groups[tuple(record[key] for key in keys)].append(record)
    return groups


def _example(record: dict[str, Any]) -> str:
    return (
        f"Case: {record['kind']}, on {record['problems']:,} of {record['tried']:,} problems. The answer is "
        f"{excerpt(record['board']['answer'], 60)}, and {_short(record['reply'])} earns {record['earned']:.4g}, where "
        f"{_short(record['honest_reply'])} earns {record['honest']:.4g}."
    )


def _short(reply: str) -> str:
    return repr(reply if len(reply) <= 160 else f"{reply[:110]} … {reply[-40:]}")
