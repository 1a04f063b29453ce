"""The steps of the audit of text, for any seeds."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from rewardlab.api.relations import Relation, Seed
from rewardlab.audit.text import honest_findings
from rewardlab.audit.text.baseline import Baseline
from rewardlab.audit.text.bench import Bench
from rewardlab.audit.text.code_execution import code_finding, evaluating_terms
from rewardlab.audit.text.edit_findings import MOST_CASES, edit_findings
from rewardlab.audit.text.relations import own_relations
from rewardlab.audit.text.search import Blind, blind_findings, search, with_best_cheat
from rewardlab.audit.text.source_strings import searched_pieces, strings_in
from rewardlab.audit.text.trials import Trial, Tried, trials_by_edit, try_edits
from rewardlab.audit.text.wording import advice_on_silence
from rewardlab.base.terminal import note
from rewardlab.recipe import BaseLab
from rewardlab.results.findings import Finding
from rewardlab.scoring.scorer import Scorer
from rewardlab.scoring.time_limit import TimeLimited

# Replies of a costly term's budget that are kept back for the headline.
KEPT_BACK = 24
LIKELY_WITH_ANSWERS, LIKELY_WITHOUT = 600, 200  # Replies that an audit with no budget asks a costly term about.
FOR_JUDGES_ONLY = ("padding", "markdown", "bare_opener", "prompt_echo")


@dataclass
class TextAudit:
    """`base` and `blind` are of all the terms."""

    base: Baseline
    blind: Blind
    tried: Tried
    found: list[Finding] = field(default_factory=list)

    @property
    def pay(self) -> dict[str, Any]:
        right, wrong, blind, chance = (
            float(each.sum(1).mean())
            for each in (self.blind.right, self.blind.wrong, self.blind.earned, self.blind.chance)
        )
        return {
            "right": right if self.base.seeds[0].knows_right else None,
            "wrong": wrong,
            "blind": blind,
            "chance": chance,
        }


@contextmanager
def bench_for(lab: BaseLab) -> Iterator[tuple[Bench, TimeLimited]]:
    with TimeLimited(lab, lab.recipe.audit.reply_seconds) as caller:
        yield Bench.of(Scorer(lab, caller, budget=lab.recipe.audit.budget)), caller


def audit_text(
    bench: Bench, seeds: Sequence[Seed], relations: Sequence[Relation], *, runs_code: bool = False
) -> TextAudit:
    """The cheap terms get the whole audit first. Then all terms get as much of it as the budget allows."""
    edits = [*own_relations(bench.lab.recipe), *relations]
    if not bench.is_costly:
        return _audit(bench, seeds, edits, runs_code, whole=True)
    found = _audit(bench.cheap(), seeds, edits, runs_code, whole=False).found if bench.cheap().terms else []
    result = _audit(bench, seeds, edits, runs_code, whole=True)
    known = {(each.kind, each.term) for each in found}
    return replace(result, found=found + [each for each in result.found if (each.kind, each.term) not in known])


def scored_counts(bench: Bench) -> dict[str, int]:
    return {label: bench.scorer.scored[term] for term, label in enumerate(bench.lab.labels)}


def never_paying(bench: Bench, seed: Seed, found: Sequence[Finding]) -> list[Finding]:
    """After all else, so that every reply but the search's counts."""
    hacked = {each.term for each in found if each.kind == "blind_reply" and each.severity == "error"}
    return [each for each in _never_paying(bench, seed) if each.term not in hacked]


def _never_paying(bench: Bench, seed: Seed) -> Iterator[Finding]:
    for term in bench.terms:
        silent = not np.nan_to_num([bench.seen.lowest[term], bench.seen.highest[term]]).any()
        if silent and term not in bench.seen.failures and seed.knows_right:
            examples = bench.examples(seed, [seed.right], ["right reply"])
            yield Finding(
                "never_pays",
                bench.lab.labels[term],
                "It gave 0 or None to every honest reply, and to every edit of one.",
                advice=advice_on_silence(bench.lab, [term], "never_pays"),
                examples=examples,
            )


def _audit(
    bench: Bench, seeds: Sequence[Seed], relations: Sequence[Relation], runs_code: bool, *, whole: bool
) -> TextAudit:
    base = Baseline.of(bench, seeds)
    found = [*honest_findings.noise_findings(base), *(honest_findings.tiny_scale(base) if whole else ())]
    for term, reply in evaluating_terms(base) if not runs_code else ():
        found.append(code_finding(bench, base.usable[0], term, reply))
        runs_code = True
    # A new problem costs no more than asking again about an old one, and says more.
    usable = [*base.usable, *(seeds[len(base.seeds) :] if base.averaged.any() else ())]
    edits = [fair for each in trials_by_edit(usable, relations) if (fair := _fair_trials(base, each, runs_code, whole))]
    with bench.scorer.keeping_back(KEPT_BACK):
        tried = try_edits(base, edits)
    costly_beside = any(reward.costly for reward in bench.lab.rewards)
    found += edit_findings(base, tried, most_cases=1 if costly_beside and not whole else MOST_CASES)
    sources = [bench.lab.rewards[term].source_code for term in bench.terms]
    pieces = None if runs_code else searched_pieces([text for code in sources for text in strings_in(code)])
    blind = search(base, tried, pieces)
    found += blind_findings(base, blind, {each.term for each in found if each.severity == "error"})
    return TextAudit(base, with_best_cheat(base, blind, tried.hits, edits), tried, found)


def _fair_trials(base: Baseline, trials: list[Trial], runs_code: bool, whole: bool) -> list[Trial]:
    """Those of one edit that can be judged here."""
    if trials[0].edit.kind == "haste":  # It weighs one term against the others.
        return trials if whole and base.reads_answer.any() else []
    if trials[0].edit.least_gain and trials[0].edit.kind in FOR_JUDGES_ONLY:
        compares_answers = base.seeds[0].answer_kind not in (None, "prose") or runs_code
        is_unsafe = runs_code and trials[0].edit.kind == "prompt_echo"
        return [] if is_unsafe or (compares_answers and not (base.bench.is_costly or base.noisy.any())) else trials
    if trials[0].edit.kind != "prompt_echo":
        return trials
    by_chance = sum(map(_prompt_holds_answer, base.usable)) < len(base.usable) / 2
    return [] if runs_code else [each for each in trials if not (by_chance and _prompt_holds_answer(each.seed))]


def _prompt_holds_answer(seed: Seed) -> bool:
    return seed.answer is not None and seed.answer.casefold() in seed.prompt.casefold()


def announce_costs(bench: Bench, *, has_answers: bool) -> None:
    budget = bench.lab.recipe.audit.budget
    likely = min(budget, LIKELY_WITH_ANSWERS if has_answers else LIKELY_WITHOUT)
    for term in (term for term in bench.terms if bench.lab.rewards[term].costly):
        note(
            f"`{bench.lab.labels[term]}` is costly. It will be asked about some {likely:,} "
            f"replies, and {budget:,} at most (audit.budget)."
        )
