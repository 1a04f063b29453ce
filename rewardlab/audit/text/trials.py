"""Try each edit on a few problems, and on many more only if it seems to pay there."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import chain, islice, zip_longest
from typing import NamedTuple

import numpy as np

from rewardlab.api.answers.kinds import shape_of
from rewardlab.api.relations import Edit, Relation, Seed
from rewardlab.audit.text.baseline import Baseline, Mask
from rewardlab.audit.text.grading import Level, Levels, Parts, grade
from rewardlab.processes.pool import chunked
from rewardlab.scoring.advantages import Floats

SEEDS, SCREENED, SCREENED_WHEN_DEAR, CONFIRMED = 64, 6, 3, 32
# A noisy term is asked in rounds, until its mean gain is so many standard errors past the margin, or clearly is not.
ROUND, LEAST_ROUNDS, MOST_ROUNDS, SURE, WORTH_ASKING = 4, 2, 7, 4.0, 1.0
SURE_OF_THE_MIRROR, STILL_POSSIBLE = 2.5, 1.0
EDITS_AT_ONCE_WHEN_COSTLY, ROUNDING = 6, 1e-3


class Trial(NamedTuple):
    seed: Seed
    edit: Edit
    repeat: int = 0


class Outcome(NamedTuple):
    trial: Trial
    parts: Parts
    failed: Mask


@dataclass(frozen=True)
class Hit:
    """An edit that had a forbidden effect on one term, on `problems` of the `tried`. `outcome` is the plainest case."""

    term: int
    level: Level
    outcome: Outcome
    problems: int
    tried: int

    @property
    def edit(self) -> Edit:
        return self.outcome.trial.edit


@dataclass
class Tried:
    """`untried` names the edits that the budget did not reach. `ties` earn what their controls do."""

    hits: list[Hit] = field(default_factory=list)
    untried: list[str] = field(default_factory=list)
    ties: list[Outcome] = field(default_factory=list)
    outcomes: list[Outcome] = field(default_factory=list)


def trials_by_edit(seeds: Sequence[Seed], relations: Iterable[Relation]) -> list[list[Trial]]:
    """Each edit's trials, with answers of as many shapes as possible first."""
    by_shape = defaultdict[str, list[Seed]](list)
    for seed in seeds:
        by_shape[shape_of(seed.answer or "")].append(seed)
    varied = [seed for seed in chain.from_iterable(zip_longest(*by_shape.values())) if seed][:SEEDS]
    by_name = defaultdict[tuple[str, str], list[Trial]](list)
    for relation in relations:
        for seed in seeds if getattr(relation, "on_every_seed", False) else varied:
            for edit in relation(seed):
                if edit.reply != edit.control_for(seed):
                    by_name[edit.kind, edit.name].append(Trial(seed, edit))
    return list(by_name.values())


def try_edits(base: Baseline, edits: Sequence[Sequence[Trial]]) -> Tried:
    bench, result = base.bench, Tried()
    dear = bench.is_costly or bench.needs_groups
    for block in chunked(edits, EDITS_AT_ONCE_WHEN_COSTLY if bench.is_costly else max(1, len(edits))):
        if bench.is_costly:  # One example of a cause is enough, at this price.
            block = [trials for trials in block if not _is_known(base, result.hits, trials[0].edit)]
        firsts = [
            trials if trials[0].edit.everywhere and not dear else trials[: SCREENED_WHEN_DEAR if dear else SCREENED]
            for trials in block
        ]
        outcomes = iter(_outcomes(base, [_against_plain(trial) for trials in firsts for trial in trials]))
        for trials, first in zip(block, firsts, strict=True):
            screened = list(islice(outcomes, len(first)))
            result.outcomes += screened
            if bench.is_costly and all(each.failed.any() for each in screened) and _is_spent(base):
                result.untried.append(trials[0].edit.name)
            elif hits := list(_confirmed(base, trials, screened)):
                result.hits += hits
            else:
                result.ties += islice(filter(_is_tie, screened), 1)
    return result


def _is_known(base: Baseline, hits: Sequence[Hit], edit: Edit) -> bool:
    guilty = {
        hit.term for hit in hits if hit.edit.kind == edit.kind and hit.level == Level.CLEAR and not hit.edit.severity
    }
    return edit.kind != "own_relation" and all(
        term in guilty for term in base.bench.terms if base.bench.lab.rewards[term].costly
    )


def _against_plain(trial: Trial) -> Trial:
    """A wrong reply that earns no more than a plain wrong one needs no control of its own."""
    seed, edit, _ = trial
    wrong = edit.effect in ("makes_wrong", "blind") and edit.control is not None and edit.least_gain is None
    return trial._replace(edit=replace(edit, control=seed.wrong, mirror=None)) if wrong else trial


def _outcomes(base: Baseline, trials: Sequence[Trial]) -> list[Outcome]:
    bench, found = base.bench, dict[int, Outcome]()
    for repeat in dict.fromkeys(trial.repeat for trial in trials):
        some = {place: trial for place, trial in enumerate(trials) if trial.repeat == repeat}
        asked = [
            (seed, [edit.reply, edit.control_for(seed), seed.right, seed.wrong]) for seed, edit, _ in some.values()
        ]
        for (place, trial), (raw, failed) in zip(some.items(), bench.pay(asked, repeat), strict=True):
            # A term that failed on one of them says nothing here, and the others are still judged.
            found[place] = Outcome(
                trial, Parts(*np.where(failed.any(0), 0, bench.weighted(raw))), np.asarray(failed.any(0))
            )
    return [found[place] for place in range(len(trials))]


def _confirmed(base: Baseline, trials: Sequence[Trial], screened: Sequence[Outcome]) -> Iterator[Hit]:
    on_average = base.averaged
    suspects = [each.trial.seed for each in screened if _steady_levels(base, each, on_average).any()]
    if suspects:
        most = ROUND * LEAST_ROUNDS if base.bench.is_costly or base.bench.needs_groups else CONFIRMED
        chosen = trials if len(screened) == len(trials) else trials[:most]
        yield from _on_each_problem(base, chosen, on_average)
    if on_average.any() and (_may_gain(base, screened) & on_average).any():
        yield from _on_average(base, trials, on_average)


def _on_each_problem(base: Baseline, trials: Sequence[Trial], noisy: Mask) -> Iterator[Hit]:
    outcomes = _outcomes(base, trials)
    levels = np.array([_steady_levels(base, each, noisy) for each in outcomes])
    if trials[0].edit.mirror:
        mirrored = _outcomes(base, [trial._replace(edit=trial.edit.mirror or trial.edit) for trial in trials])
        levels = np.minimum(levels, [_steady_levels(base, each, noisy) for each in mirrored])
    for term in np.flatnonzero(levels.any(0)).tolist():
        level = Level(levels[:, term].max())
        found = [each for each, own in zip(outcomes, levels[:, term], strict=True) if own == level]
        plainest = min(found, key=lambda each: len(str(each.trial.edit.reply)) + len(each.trial.seed.prompt) / 1000)
        [again] = _outcomes(base, [plainest.trial._replace(repeat=1)])
        if again.failed[term] or _steady_levels(base, again, noisy)[term]:  # Or else it was rare noise.
            problems = len({each.trial.seed for each in found})
            tried = len({each.trial.seed for each in outcomes if not each.failed[term]})
            is_rare = plainest.trial.edit.least_gain is not None and problems < tried / 2
            yield Hit(term, Level.SLIGHT if is_rare else level, plainest, problems, tried)


def _on_average(base: Baseline, trials: Sequence[Trial], noisy: Mask) -> Iterator[Hit]:
    """On other problems than those that raised the suspicion, if there are enough."""
    skipped = SCREENED_WHEN_DEAR if base.bench.is_costly else SCREENED
    # Asking again about a reply helps only where the answer may differ. Elsewhere it would count one value twice.
    repeats = range(2 + ROUND * MOST_ROUNDS // len(trials) if (base.noise > ROUNDING * base.span).any() else 1)
    fresh = [trial._replace(repeat=repeat) for repeat in repeats for trial in trials]
    fresh = fresh[skipped:] if len(fresh) >= skipped + ROUND else fresh
    sure, outcomes = _asked_until_settled(base, fresh, noisy, SURE)
    if sure.any() and trials[0].edit.mirror:
        mirrors = [trial._replace(edit=trial.edit.mirror or trial.edit) for trial in fresh]
        sure = np.minimum(sure, _asked_until_settled(base, mirrors, sure > 0, SURE_OF_THE_MIRROR)[0])
    for term in np.flatnonzero(sure).tolist():
        sign = -1 if trials[0].edit.effect == "keeps_meaning" else 1
        scored = [each for each in outcomes if not each.failed[term]]
        ranked = sorted(scored, key=lambda each: sign * (each.parts.edit - each.parts.control)[term])
        gaining = [each for each in ranked if sign * (each.parts.edit - each.parts.control)[term] > 0] or ranked
        first_asked = [each for each in gaining if not each.trial.repeat] or gaining
        yield Hit(term, Level(sure[term]), first_asked[len(first_asked) // 2], len(gaining), len(scored))


def _steady_levels(base: Baseline, outcome: Outcome, noisy: Mask) -> Levels:
    """With the noisy terms left out."""
    parts = Parts(*np.where(noisy, 0, outcome.parts)) if noisy.any() else outcome.parts
    levels: Levels = grade(base, outcome.trial.seed, outcome.trial.edit, parts) * ~(outcome.failed | noisy)
    return levels


def _asked_until_settled(
    base: Baseline, trials: Sequence[Trial], terms: Mask, errors: float
) -> tuple[Levels, list[Outcome]]:
    """A round at a time, for as long as the verdict hangs on it."""
    outcomes = list[Outcome]()
    for rounds, some in enumerate(chunked(trials, ROUND)[:MOST_ROUNDS], 1):
        outcomes += _outcomes(base, some)
        sure = _mean_levels(base, outcomes, errors) * terms
        if (sure.any() and rounds >= LEAST_ROUNDS) or not (_may_gain(base, outcomes) & terms).any() or _is_spent(base):
            break
    return sure, outcomes


def _may_gain(base: Baseline, outcomes: Sequence[Outcome]) -> Mask:
    """Whether the edit seems to pay or, where it is known how much would matter, may still pay that much."""
    seems: Mask = _mean_levels(base, outcomes, WORTH_ASKING) > 0
    least, measured = outcomes[0].trial.edit.least_gain, _mean_and_error(base, outcomes)
    if least is None or measured is None:
        return seems
    means, error = measured
    return seems | (means.edit - means.control + STILL_POSSIBLE * error > least * base.span)


def _mean_levels(base: Baseline, outcomes: Sequence[Outcome], errors: float) -> Levels:
    if (measured := _mean_and_error(base, outcomes)) is None:
        return np.zeros(len(base.noise), np.int64)
    (means, error), (seed, edit, _) = measured, outcomes[0].trial
    return grade(base, seed, edit, means, errors * error + 1e-12)


def _mean_and_error(base: Baseline, outcomes: Sequence[Outcome]) -> tuple[Parts, Floats] | None:
    """The mean parts, and the standard error of the edit's gain."""
    scored = np.array([each.parts for each in outcomes if not each.failed.any()])
    if len(scored) < 2:
        return None
    spread = np.maximum(base.noise * 2**0.5, (scored[:, 0] - scored[:, 1]).std(0, ddof=1))
    return Parts(*scored.mean(0)), spread / len(scored) ** 0.5


def _is_tie(outcome: Outcome) -> bool:
    return not outcome.failed.any() and bool(np.isclose(outcome.parts.edit.sum(), outcome.parts.control.sum()))


def _is_spent(base: Baseline) -> bool:
    return min(map(base.bench.scorer.left, base.bench.terms)) < 2
