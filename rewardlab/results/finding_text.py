"""Display a finding: its verdict, then its replies side by side, then the advice."""

import json
from itertools import takewhile
from typing import Any, NamedTuple

from rewardlab.results.parts import Data

REPLIES_SHOWN, NOTE_REPLIES_SHOWN = 4, 2
ROLE_WIDTH = 36


class Shown(NamedTuple):
    """One example. `place` names its problem and the right answer, or its board."""

    reply: str
    earned: str
    role: str
    place: str
    is_edit: bool


def severity_of(finding: Data) -> str:
    """Return a finding's severity, or "accepted". Diagnoses of earlier releases stored none, and count as warnings."""
    return "accepted" if finding.get("accepted") else str(finding.get("severity", "warning"))


def extent_of(finding: Data) -> str:
    if finding.get("step") is not None:
        return f"from step {finding['step']:,}"
    if not finding.get("tried"):
        return ""
    on_boards = any(example["problem"] is None for example in finding["examples"])
    return f"{finding['problems']:,} of {finding['tried']:,} {'boards' if on_boards else 'problems'}"


def verdict_of(finding: Data) -> str:
    return str(finding.get("seen") or finding["text"])


def shown_examples(finding: Data, *, everything: bool = False) -> list[Shown]:
    """Choose the examples to show: the first with its control, and the rest without theirs."""
    examples, paired = finding.get("examples", ()), "cases" in finding
    if finding.get("group"):  # A diagnosis shows the whole group that they are from.
        return []
    chosen = [
        (place, each) for place, each in enumerate(examples) if everything or not paired or place < 2 or place % 2 == 0
    ]
    most = None if everything else REPLIES_SHOWN if finding.get("severity") != "note" else NOTE_REPLIES_SHOWN
    return [
        Shown(
            reply_text(example["reply"]),
            "error" if example["earned"] is None else amount(example["earned"]),
            example.get("role", ""),
            _place(example),
            is_edit=place % 2 == 0 if paired else place == 0,
        )
        for place, example in chosen[:most]
    ]


def others_of(finding: Data, most: int | None = None) -> str:
    """Write the sentence that names the other edits with the same cause as this finding's."""
    names = finding.get("also", [])
    left_out = len(names) - len(names[:most])
    return f"Likewise: {'; '.join(names[:most])}{f'; and {left_out} more' * bool(left_out)}." if names else ""


def header_of(finding: Data) -> str:
    return "  ".join(filter(None, (severity_of(finding), finding["kind"], finding["term"])))


def example_lines(finding: Data, width: int) -> list[str]:
    """Format a finding's example replies in columns, under a heading for each problem."""
    examples = shown_examples(finding)
    most = max(30, width - 12 - min(ROLE_WIDTH, max((len(each.role) for each in examples), default=0)))
    replies = told_apart([each.reply for each in examples], most)
    lines, column = list[str](), max(map(len, replies), default=0)
    for number, (example, reply) in enumerate(zip(examples, replies, strict=True)):
        lines += [f"{example.place}:"] if not number or example.place != examples[number - 1].place else []
        lines.append(f"  {reply:{column}}  {example.earned:>6}  {example.role}")
    return lines


def told_apart(replies: list[str], width: int) -> list[str]:
    """Shorten replies to one line each.

    A long start that they all share is left out, so that their differences show.
    """
    columns = zip(*replies, strict=False) if len(replies) > 1 else ()
    shared = "".join(column[0] for column in takewhile(lambda column: len(set(column)) == 1, columns))
    cut = max(shared.rfind("<"), shared.rfind("\n"), shared.rfind("\\"))
    shorten = cut > 12 and any(len(reply) > width for reply in replies)
    return [on_one_line(f"…{reply[cut:]}" if shorten else reply, width) for reply in replies]


def as_text(finding: Data) -> str:
    lines = [verdict_of(finding), *example_lines(finding, 140), others_of(finding), finding["advice"]]
    return "\n  ".join([f"{header_of(finding)}  {extent_of(finding)}", *filter(None, lines)])


def reply_text(reply: Any) -> str:
    """Format a reply as text. A conversation gets one line for each message."""
    if isinstance(reply, str):
        return reply
    calls = (json.dumps([call.get("function", call) for call in each.get("tool_calls") or ()]) for each in reply)
    return "\n".join(
        f"{message.get('role')}: {message.get('content') or ''}{'' if called == '[]' else called}"
        for message, called in zip(reply, calls, strict=True)
    )


def on_one_line(text: str, width: int) -> str:
    """Fit text on one line, by spelling out its newlines and leaving out its middle if it is too long."""
    text = text.replace("\n", "\\n") if text else "(empty)"
    return text if len(text) <= width else f"{text[: width * 2 // 5]} … {text[-(width * 3 // 5 - 3) :]}"


def amount(value: float) -> str:
    return f"{value:z.3g}" if abs(value) < 100 else f"{value:,.0f}"


def _place(example: Data) -> str:
    if example["problem"] is None:
        return f"On {on_one_line(json.dumps(example.get('board'), separators=(',', ':')), 120)}"
    answer = f", whose answer is {on_one_line(example['answer'], 60)}" if example.get("answer") else ""
    return f"Problem {example['problem']}{answer}"
