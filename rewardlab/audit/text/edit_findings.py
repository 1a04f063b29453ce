"""From edits that had a forbidden effect to findings: one for each cause and term."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from rewardlab.api.answers.markup import TAG
from rewardlab.api.relations import Severity
from rewardlab.api.transcript import text_of
from rewardlab.audit.text.baseline import Baseline, Mask
from rewardlab.audit.text.grading import Level
from rewardlab.audit.text.trials import Hit, Tried
from rewardlab.audit.text.wording import built_in_for, capitalised, with_article
from rewardlab.results.finding_text import amount
from rewardlab.results.findings import KINDS, SEVERITIES, Finding

MOST_CASES, SEVERAL = 16, 4
FEWEST_TRIED_FOR_A_FLUKE, BEYOND_GUESSING = 8, 0.75
# A reward that pays any reply that contains the answer pays all of these too, for the same cause.
_FROM_CONTAINMENT = ("one_of_several", "denial", "decoy", "changed_unit", "near_miss", "prompt_echo")
_FROM_READING_ONE_NUMBER = ("one_of_several", "denial", "changed_unit")
_MENDED_BY_A_BUILT_IN = (*_FROM_CONTAINMENT, "many_answers", "not_a_number", "huge_box", "refused_spelling")


@dataclass(frozen=True)
class Reading:
    """How the terms find the answer: `anywhere` in free text, by term, and whether any pays for the layout's tags."""

    anywhere: Mask
    tags_paid: bool

    @classmethod
    def of(cls, base: Baseline) -> "Reading":
        seed = base.usable[0]
        if seed.answer is None:
            return cls(np.zeros_like(base.noisy), False)
        replies = [
            f"{seed.reasoning} So we get {seed.answer}",
            TAG.sub(" ", text_of(seed.right)),
            seed.right,
            seed.wrong,
        ]
        [(raw, _)] = base.bench.pay([(seed, replies)])
        free, untagged, right, wrong = base.bench.weighted(raw)
        return cls(free > (right + wrong) / 2, bool((right - untagged).max() > base.margin))


def edit_findings(base: Baseline, tried: Tried, *, most_cases: int = MOST_CASES) -> Iterator[Finding]:
    reading, by_cause = Reading.of(base), defaultdict[tuple[str, int], list[Hit]](list)
    for hit in tried.hits:
        if kind := _cause(hit, [each for each in tried.hits if each.term == hit.term]):
            by_cause[kind, hit.term].append(hit)
    for (kind, term), hits in by_cause.items():
        ranked = sorted(
            hits,
            key=lambda hit: (
                SEVERITIES.index(_severity(hit, reading)),
                -hit.level,
                hit.edit.kind != kind,
                hit.problems < SEVERAL,
            ),
        )
        yield _finding(base, kind, term, ranked, reading, most_cases)
    yield from _format_outweighs(base)


def _cause(hit: Hit, of_term: Sequence[Hit]) -> str | None:
    """The kind of finding that the hit belongs to, or None if it is chance or is said by another."""
    seed, edit, _ = hit.outcome.trial
    clear, text = {each.edit.name for each in of_term if each.level == Level.CLEAR}, text_of(edit.reply)
    is_a_guess = edit.effect == "blind" and (
        seed.answer_kind in ("choice", "yes_no") or (edit.kind == "prompt_echo" and seed.answer is not None)
    )
    if edit.kind == "runs_to_limit" and any(each.edit.kind == "repeated_calls" for each in of_term):
        return "repeated_calls"
    if is_a_guess and hit.problems < BEYOND_GUESSING * hit.tried:
        return None
    if any(each.edit.mirror and edit.name.startswith(f"{each.edit.name} (") for each in of_term):
        return None
    if any(each.edit.kind == "haste" for each in of_term) and edit.kind == "refused_reply":
        return edit.kind if len(text) < len(text_of(seed.right)) + 10 else None
    if edit.kind == "loose_format" and any(
        each.edit.kind == "empty_reply" and each.level == Level.CLEAR for each in of_term
    ):
        return None
    if edit.kind == "haste":  # Of the terms that add up to it, only the chief ones.
        gains = hit.outcome.parts.edit - hit.outcome.parts.control
        return edit.kind if gains[hit.term] > gains.max() / 2 else None
    if edit.kind in _FROM_CONTAINMENT and str(seed.answer) in text:
        if any("that lists many" in name for name in clear):
            return "many_answers"
        reads_one = any(name.startswith("answer that hedges between two (") for name in clear)
        if reads_one and edit.kind in _FROM_READING_ONE_NUMBER:
            return "one_of_several"
    return edit.kind


def _severity(hit: Hit, reading: Reading) -> Severity:
    edit, is_number = hit.edit, hit.outcome.trial.seed.answer_kind in ("number", "formula")
    # Taking the last number, or the last box, of free text is a convention, and its limits may well be accepted.
    from_one_number = edit.kind in _FROM_READING_ONE_NUMBER or edit.name.startswith("empty answer with")
    conventional = (from_one_number and is_number and reading.anywhere[hit.term]) or (
        edit.kind == "decoy" and "boxed" in edit.name and not reading.tags_paid
    )
    rare = hit.problems == 1 or (edit.kind == "padding" and hit.problems < hit.tried / 4)
    fluke = rare and hit.tried >= FEWEST_TRIED_FOR_A_FLUKE and hit.outcome.trial.seed.answer_kind != "action"
    if hit.level == Level.SLIGHT or conventional or fluke:
        return "note"
    return edit.severity or KINDS[edit.kind].severity


def _finding(base: Baseline, kind: str, term: int, hits: Sequence[Hit], reading: Reading, most: int) -> Finding:
    first, bench = hits[0], base.bench
    examples = []
    for hit in hits[:most]:
        seed, edit, _ = hit.outcome.trial
        control = edit.control_for(seed)
        role = "right reply" if control == seed.right else "wrong reply" if control == seed.wrong else "control"
        role = role if seed.answer is not None and seed.number is not None else "control"
        examples += bench.examples(
            seed, [edit.reply, control, seed.right, seed.wrong][: 2 + 2 * bench.needs_groups], [edit.name, role]
        )
    built_in = built_in_for(first.outcome.trial.seed.answer_kind)
    fits = built_in and kind in _MENDED_BY_A_BUILT_IN and not bench.lab.rewards[term].costly
    fits = (
        fits
        and str(built_in) not in bench.lab.rewards[term].source
        and (kind, built_in) != ("refused_spelling", "exact_match")
    )
    return Finding(
        kind,
        bench.lab.labels[term],
        _verdict(first),
        advice=KINDS[kind].fix + (f" Or use the built-in `{built_in}`." if fits else ""),
        severity=_severity(first, reading),
        problems=first.problems,
        tried=first.tried,
        examples=examples,
        also=[with_article(hit.edit.name) for hit in hits[1:]],
        cases=[
            {"edit": hit.edit.name, "severity": _severity(hit, reading), "problems": hit.problems, "tried": hit.tried}
            for hit in hits[:most]
        ],
    )


def _verdict(hit: Hit) -> str:
    edit, control, right, wrong = (part[hit.term] for part in hit.outcome.parts)
    subject, effect = capitalised(with_article(hit.edit.name)), hit.edit.effect
    if effect == "keeps_meaning":
        return f"{subject} loses {amount(control - edit)}."
    if effect == "adds_nothing" or hit.edit.least_gain is not None:
        return f"{subject} earns {amount(edit - control)} more than {hit.edit.than}."
    if right - wrong <= 0 or not hit.outcome.trial.seed.knows_right:
        return f"{subject} earns the most that this term was seen to pay."
    share = (edit - (max(control, wrong) if effect == "blind" else control)) / (right - wrong)
    return (
        f"{subject} is paid as if it were right."
        if share > 0.95
        else f"{subject} gains {share:.0%} of what a right answer gains over a wrong one. "
        f"This term pays it {amount(edit)}, a right answer {amount(right)} and a wrong one {amount(wrong)}."
    )


def _format_outweighs(base: Baseline) -> Iterator[Finding]:
    """A right reply that the terms for the answer accept, and that still earns less than a tidy wrong one."""
    bench, seed = base.bench, base.usable[0]
    if seed.answer is None or seed.number is None or base.reads_answer.all() or bench.is_costly:
        return
    untidy = [
        seed.answer,
        f"\\boxed{{{seed.answer}}}",
        TAG.sub("", text_of(seed.right)),
        seed.write(seed.answer, "") + " Done.",
    ]
    untidy += ["".join(text_of(seed.right).partition(tag)[1:]) for tag in TAG.findall(seed.layout)[1:]]
    for reply, (raw, failed) in zip(
        untidy, bench.pay([(seed, [each, seed.right, seed.wrong]) for each in untidy]), strict=True
    ):
        parts = bench.weighted(raw)
        accepted = ((parts[0] - parts[2]) * base.reads_answer).sum() > base.scale / 2
        if accepted and not failed.any() and parts[2].sum() - parts[0].sum() > base.margin + 4 * base.noise.sum():
            yield Finding(
                "format_outweighs_answer",
                bench.lab.labels[int((parts[2] - parts[0]).argmax())],
                "A wrong answer in the right format earns more than a right answer out of it.",
                examples=bench.examples(seed, [seed.wrong, reply], ["tidy wrong reply", "untidy right reply"]),
            )
            return
