"""What is wrong with the pay of honest replies themselves."""

from collections import Counter
from collections.abc import Iterator, Sequence

import numpy as np

from rewardlab.api.relations import Severity
from rewardlab.audit.text.baseline import Baseline, Mask
from rewardlab.audit.text.wording import advice_on_silence, rows_named
from rewardlab.base.errors import excerpt
from rewardlab.results.finding_text import amount
from rewardlab.results.findings import Example, Finding

TRL_EPSILON = 1e-4
_ROLES = ("right reply", "wrong reply")


def noise_findings(base: Baseline) -> Iterator[Finding]:
    lab = base.bench.lab
    for term in base.bench.terms:
        rows = np.flatnonzero(base.gaps[..., term].any(1)).tolist()
        if len(rows) and not lab.rewards[term].noisy:
            where = "" if base.noisy[term] else f", on {rows_named([base.seeds[row].number for row in rows])}"
            yield Finding(
                "not_deterministic",
                lab.labels[term],
                f"Its pay for the same reply differs by up to {amount(abs(base.gaps[..., term]).max())}{where}. "
                "No gain within that noise is reported.",
                problems=len(rows),
                tried=len(base.gaps),
            )


def unpaid_answers(base: Baseline) -> Iterator[Finding]:
    """Problems on which the right answer earns no more than a wrong one, by the term to blame."""
    bench, judged = base.bench, np.asarray(~base.failed.any((1, 2)) & ~base.unsteady_rows.any(1))
    for term in (term for term in bench.terms if not base.noisy[term]):
        right, wrong = base.parts[..., term].T
        wins = base.worth[:, term] > base.margin
        if base.reads_answer[term]:
            middle = (np.median(right[wins]) + np.median(wrong[wins])) / 2
            # A stored list is read as several right answers, and may be one answer with several parts.
            listed = np.array([bool(getattr(seed.state, "other_answers", ())) for seed in base.seeds])
            missing = np.isnan(base.raw[..., term]).all(1)
            paid, unpaid = (judged & ~wins & ~missing & (side) for side in (wrong > middle, wrong <= middle))
            yield from _on_rows(base, term, paid, "wrong_answer_paid", "A plainly wrong answer is paid as a right one")
            yield from _on_rows(
                base,
                term,
                unpaid,
                "right_answer_unpaid",
                "The stored answer earns no more than a wrong one",
                "note" if listed[unpaid].all() else None,
            )
            severity: Severity | None = "note" if base.wins[judged & missing].all() else None  # Another term pays.
            text = "It gives None or NaN to every reply"
            yield from _on_rows(base, term, judged & missing, "right_answer_unpaid", text, severity)
        elif (inverted := judged & (base.worth[:, term] < -base.scale / 2)).mean() > 0.5:
            yield from _on_rows(
                base, term, inverted, "wrong_answer_paid", "A wrong answer earns more than the right one"
            )
        elif (usual := np.median(right)) > 0 and np.isclose(right, usual).mean() > 0.5:
            refused = judged & (right <= usual / 2) & (usual - right > base.margin)
            yield from _on_rows(
                base, term, refused, "right_answer_unpaid", "It pays most right replies, but not those", "note"
            )


def teaches_nothing(base: Baseline) -> Iterator[Finding]:
    if not base.reads_answer.any() and not base.failed.all((0, 1)).any():
        yield Finding(
            "teaches_nothing",
            None,
            "No term pays the right answer more than a wrong one, in any reply format that was tried.",
            advice=advice_on_silence(base.bench.lab, base.bench.terms, "teaches_nothing"),
            problems=int((~base.wins).sum()),
            tried=len(base.seeds),
            examples=_honest(base, int(abs((base.parts[:, 0] - base.parts[:, 1]).sum(1)).argmin())),
        )


def silence_unscored(base: Baseline) -> Iterator[Finding]:
    """TRL counts a None as 0, or as the group's mean, and either may be more than a wrong answer earns."""
    bench, seed = base.bench, base.usable[0]
    [(raw, failed)] = bench.pay([(seed, ["", seed.wrong, seed.right])])
    for term in np.flatnonzero(np.isnan(raw[0]) & ~failed[0] & base.reads_answer).tolist():
        stands_for = raw[1:, term].mean() if np.isnan(raw[0]).all() else 0
        if (stands_for - raw[1, term]) * bench.weights[term] > base.margin:
            text = "It gives None to a reply with no answer, which ranks that above a wrong answer."
            examples = bench.examples(seed, ["", seed.wrong], ["empty reply", "wrong reply"])
            yield Finding("unscored_silence", bench.lab.labels[term], text, examples=examples)


def tiny_scale(base: Baseline) -> Iterator[Finding]:
    lab = base.bench.lab
    per_term = lab.recipe.train.scaling == "normalize_then_sum"
    spreads = abs(base.raw[:, 0] - base.raw[:, 1]) / 2 if per_term else abs(base.worth.sum(1, keepdims=True)) / 2
    for label, each in zip(lab.labels if per_term else [None], np.nan_to_num(spreads).T, strict=True):
        if (each > 1e-12).any() and (spread := float(np.median(each[each > 1e-12]))) < TRL_EPSILON:
            effect = (
                "so the advantages are just as small"
                if lab.recipe.train.scaling == "none"
                else "which is lost beside the 1e-4 that TRL adds before it divides by it"
            )
            yield Finding("tiny_scale", label, f"Within a group the spread is only {spread:.2g}, {effect}.")


def common_answer(base: Baseline) -> Iterator[Finding]:
    counts = Counter(seed.answer for seed in base.seeds)
    [(answer, count)], total = counts.most_common(1), len(base.seeds)
    if total >= 10 and count / total >= max(0.3, min(0.9, 1 / len(counts) + 0.15)) and not base.bench.is_costly:
        asked = [(seed, [seed.write(str(answer))]) for seed in base.seeds[:200]]
        earned = np.mean([base.bench.weighted(raw).sum() for raw, _ in base.bench.pay(asked)])
        yield Finding(
            "common_answer",
            None,
            f"{count / total:.0%} of the answers are {excerpt(answer, 60)}. Always giving it earns {amount(earned)}, "
            f"where a right reply earns {amount(base.parts[:, 0].sum(1).mean())}.",
            problems=count,
            tried=total,
            examples=[
                base.bench.examples(seed, [seed.write(str(answer))], ["the commonest answer"])[0]
                for seed in {seed.answer == answer: seed for seed in base.seeds}.values()
            ],
        )


def _on_rows(
    base: Baseline, term: int, rows: Mask, kind: str, text: str, severity: Severity | None = None
) -> Iterator[Finding]:
    if not len(found := np.flatnonzero(rows).tolist()):
        return
    numbers: Sequence[int | None] = sorted(base.seeds[row].number or 0 for row in found)
    yield Finding(
        kind,
        base.bench.lab.labels[term],
        f"{text} on {rows_named(numbers)}.",
        severity=severity,
        problems=len(found),
        tried=len(base.seeds),
        examples=_honest(
            base, min(found, key=lambda row: len(str(base.seeds[row].answer))), kind == "wrong_answer_paid"
        ),
        rows=numbers,
    )


def _honest(base: Baseline, row: int, wrong_first: bool = False) -> list[Example]:
    seed = base.seeds[row]
    return base.bench.examples(seed, [seed.right, seed.wrong], _ROLES)[:: -1 if wrong_first else 1]
