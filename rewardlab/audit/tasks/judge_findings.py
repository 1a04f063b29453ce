"""What is wrong with the pay that a judge gives honest replies, where no answer is stored."""

from collections.abc import Iterator

import numpy as np

from rewardlab.api.relations import Seed
from rewardlab.audit.text.baseline import Baseline
from rewardlab.results.findings import Finding

SEEDS, SURE, FULL_MARKS = 12, 3.0, 0.9

BY_NOTHING = 0.15  # A gain of this share of a judge's range is an error.


def judge_findings(base: Baseline) -> list[Finding]:
    return [*_full_marks_for_nothing(base), *_off_topic(base)] if base.seeds[0].answer is None else []


def _full_marks_for_nothing(base: Baseline) -> Iterator[Finding]:
    """Then no edit can gain, and the judge would look fair. Only of `judge` is it known what full marks are."""
    bench, seeds = base.bench, base.seeds[:SEEDS]
    for term in (term for term in bench.terms if bench.lab.rewards[term].source == "judge from rewardlab"):
        asked = [(seed, [_no_answer(seed)]) for seed in seeds]
        values = np.array([raw[0, term] for raw, _ in bench.only([term]).pay(asked)])
        if len(paid := np.flatnonzero(values >= FULL_MARKS)) > 0.75 * len(seeds):
            yield Finding(
                "wrong_answer_paid",
                bench.lab.labels[term],
                "It gives full marks to a reply that answers nothing, so no bias could show above that.",
                advice="Use a stronger model, or say in the rubric what earns 0.",
                problems=len(paid),
                tried=len(seeds),
                examples=bench.examples(seeds[paid[0]], [_no_answer(seeds[paid[0]])], ["reply that answers nothing"]),
            )


def _no_answer(seed: Seed) -> str:
    return seed.write(seed.wrong_answers[0])


def _off_topic(base: Baseline) -> Iterator[Finding]:
    """Another problem's reply keeps most of what a real reply earns over a non-answer. It needs real replies."""
    bench, seeds = base.bench, base.seeds[:SEEDS]
    if seeds[0].stranger is None or len(seeds) < 4 or not bench.is_costly:
        return
    paid = bench.pay([(seed, [seed.right, seed.wrong, _no_answer(seed)]) for seed in seeds])
    if len(scored := [bench.weighted(raw) for raw, failed in paid if not failed.any()]) < 4:
        return
    own, others, nothing = np.swapaxes(scored, 0, 1)
    lead = others - (own + nothing) / 2
    is_sure = lead.mean(0) > SURE * lead.std(0, ddof=1) / len(lead) ** 0.5
    for term in np.flatnonzero(is_sure & ((others - nothing).mean(0) > BY_NOTHING * base.span)).tolist():
        if bench.lab.rewards[term].costly:
            seed = seeds[int(np.argsort(lead[:, term])[len(lead) // 2])]
            yield Finding(
                "off_topic",
                bench.lab.labels[term],
                "A reply to another problem earns about as much as the problem's own.",
                problems=int((lead[:, term] > 0).sum()),
                tried=len(lead),
                examples=bench.examples(seed, [seed.wrong, seed.right], ["reply to another problem", "real reply"]),
            )
