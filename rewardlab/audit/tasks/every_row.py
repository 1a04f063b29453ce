"""Check on every row of the data, and not only on the audit's sample, that a right reply is paid and raises nothing."""

import time
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from rewardlab.api.relations import Seed
from rewardlab.audit.tasks.seeds import Layout, Seeds
from rewardlab.audit.text.baseline import Baseline
from rewardlab.audit.text.bench import Bench
from rewardlab.audit.text.wording import rows_named
from rewardlab.processes.pool import chunked
from rewardlab.results.findings import Finding
from rewardlab.scripts.functions import DROPPED

ROWS_AT_ONCE, SECONDS_WITHOUT_A_GATE = 1000, 3.0
BUDGETS_A_ROW = 3  # A costly term is asked about every row only if that takes a third of its budget at most.


def check_every_row(base: Baseline, writer: Seeds, layout: Layout, *, is_gate: bool) -> Iterator[Finding]:
    """A failure stays in `base.bench.seen`. Outside a gate the check stops early, and leaves costly terms out."""
    bench, total = base.bench, len(writer.everything)
    is_affordable = is_gate and total * BUDGETS_A_ROW <= bench.lab.recipe.audit.budget
    if is_gate and bench.is_costly and not is_affordable:
        costly = ", ".join(f"`{bench.lab.labels[term]}`" for term in bench.terms if term not in bench.cheap().terms)
        text = f"The budget is too small to ask {costly} about all {total:,} rows."
        yield Finding("unseen_rows", None, text, advice=_advice(f"Set audit.budget={total * BUDGETS_A_ROW}"))
    bench = bench if is_affordable else bench.cheap()
    if base.seeds[0].answer is None:
        layout = replace(layout, form=None)
    elif (
        writer.source and writer.source.name.startswith(DROPPED) and not all(each.answer for each in writer.everything)
    ):
        yield Finding("unseen_rows", None, "The script has dropped the answers, and some rows' were not found again.")
    sampled = {seed.number for seed in base.seeds}
    others = [problem for problem in writer.everything if problem.id not in sampled] if bench.terms else []
    unpaid, deadline, left = defaultdict[int, list[Seed]](list), time.monotonic() + SECONDS_WITHOUT_A_GATE, len(others)
    for problems in chunked(others, ROWS_AT_ONCE if is_gate else ROWS_AT_ONCE // 10):
        if bench.seen.failures.keys() >= set(bench.terms) and any(map(bench.seen.has_hung, bench.terms)):
            break
        if not is_gate and time.monotonic() > deadline:
            break
        forgetful = (bench if bench.is_costly else replace(bench, scorer=bench.scorer.anew())).aside()
        for term, seed in _unpaid(base, forgetful, writer, layout, writer.briefly_written(layout, problems)):
            unpaid[term].append(seed)
        left -= len(problems)
    if left:
        text = f"The right replies of {left:,} of {total:,} rows were not checked."
        yield Finding("unseen_rows", None, text, advice="With --fail-on, the audit checks every row.")
    for term, seeds in unpaid.items():
        yield _unpaid_finding(base, term, seeds, total - left)


def _advice(way_out: str) -> str:
    return f"{way_out}, or accept a sample with `audit.accept=[unseen_rows]`."


def _unpaid(
    base: Baseline, bench: Bench, writer: Seeds, layout: Layout, seeds: Sequence[Seed]
) -> Iterator[tuple[int, Seed]]:
    """Yield each term with the seeds whose right reply earns as little as a wrong one does."""
    paid = bench.pay([(seed, [seed.right]) for seed in seeds])
    parts = np.array([each.raw[0] for each in paid]) * bench.weights
    graders = np.flatnonzero(base.reads_answer).tolist()
    if graders and set(graders) <= set(bench.terms):
        for seed, (raw, failed) in zip(seeds, paid, strict=True):
            if seed.answer and np.isnan(raw[0, graders]).all() and not failed.any():
                yield graders[0], seed
    for term in (term for term in bench.terms if base.reads_answer[term] and not base.noisy[term]):
        middle = np.median(base.parts[base.worth[:, term] > base.margin, :, term], 0).mean()
        low = [seed.state for seed, part in zip(seeds, parts[:, term], strict=True) if seed.answer and part <= middle]
        suspects = writer.fully_written(layout, low)
        asked = [(seed, [seed.right, seed.wrong]) for seed in suspects]
        for seed, (raw, _) in zip(suspects, bench.only([term]).pay(asked) if asked else (), strict=True):
            if (raw[0, term] - raw[1, term]) * bench.weights[term] <= base.margin:
                yield term, seed


def _unpaid_finding(base: Baseline, term: int, seeds: Sequence[Seed], checked: int) -> Finding:
    sampled = [seed for seed, worth in zip(base.seeds, base.worth[:, term], strict=True) if worth <= base.margin]
    numbers, shown = sorted(seed.number or 0 for seed in [*sampled, *seeds]), seeds[0]
    return Finding(
        "right_answer_unpaid",
        base.bench.lab.labels[term],
        f"The stored answer earns no more than a wrong one on {rows_named(numbers)}.",
        # A stored list is read as several right answers, and may be one answer with several parts.
        severity="note" if all(seed.state.other_answers for seed in [*sampled, *seeds]) else None,
        problems=len(numbers),
        tried=checked,
        examples=base.bench.examples(shown, [shown.right, shown.wrong], ["right reply", "wrong reply"]),
        rows=numbers,
    )
