"""Terms that teach nothing: by themselves, or because another drowns them."""

from itertools import permutations

import numpy as np

from rewardlab.diagnosis.detectors.finding import Finding, Said, figure
from rewardlab.diagnosis.history import History
from rewardlab.diagnosis.series import Series

_LEAST_GROUPS = 16
_LEAST_MISSED = 20  # Groups that a term would have separated at its earlier rate, before its silence counts.
_DECIDES, _DROWNED, _OPPOSED = 0.8, 0.25, -0.2  # Correlations with the advantages.


def dead_terms(history: History) -> Said:
    constant = []
    for label in history.paying:
        separates = history.term(label, "separates")
        alive = np.flatnonzero(separates.values)
        silent = separates[alive[-1] + 1 if len(alive) else 0 :]
        if silent.counts.sum() < _LEAST_GROUPS or len(silent) < len(separates) / 10:
            continue
        low, high = history.extremes(label)
        if not len(alive) and low == high != 0 and (history.setting.drawn_actions or high == 1):
            constant.append(f"`{label}`")
        elif is_saturated(history, label, silent.first):
            yield f"`{label}` has saturated: from step {silent.first}, every reply earns its best."
        elif not len(alive) or _is_missed(history, separates, silent):
            yield _dead_term(history, label, silent, always=not len(alive))
    if constant:
        why = "every reply is well formed" if history.setting.drawn_actions else "the model may have needed no teaching"
        yield f"Every reply earned the same full marks from {', '.join(constant)}, which teaches nothing: {why}."


def is_saturated(history: History, label: str, since: int) -> bool:
    low, high = history.extremes(label)
    return high > low and history.earned(label).between(since).mean >= high - 0.05 * (high - low)


def _is_missed(history: History, separates: Series, silent: Series) -> bool:
    """In a flat group no term separates, so only the others count as chances."""
    flat = history.series("flat").between(silent.first)
    chances = silent.counts.sum() * (1 - flat.mean if len(flat) else 1)
    rate = separates.between(0, silent.first - 1).mean
    return bool(rate * chances >= _LEAST_MISSED)


def _dead_term(history: History, label: str, silent: Series, *, always: bool) -> Finding:
    lows, highs = (history.term(label, end).between(silent.first).values for end in ("low", "high"))
    if not len(lows):
        value, advice = "it returns None for every reply", "Check the condition under which it applies."
    elif lows.min() == highs.max():
        value = f"it is always {figure(lows[0])}"
        advice = (
            "Call it on these replies: its pattern may never match, it may hide an error, or it is too hard to earn."
        )
    else:
        value, advice = "it depends on the prompt alone", "GRPO subtracts the group's mean, so make it read the reply."
    when = "never separates" if always else f"has not, since step {silent.first}, separated"
    seen = f"`{label}` {when} the replies of a group: {value}."
    return Finding("dead_term", label, silent.first, silent.last, seen, advice, {"groups": int(silent.counts.sum())})


def dominant_terms(history: History) -> Said:
    agreement = {label: _agreement(history, label) for label in history.paying}
    variance, named = 1 / max(1, (history.group_size or 2) - 1), set[str]()  # Of a correlation in one group.
    for (winner, wins), (loser, loses) in permutations(agreement.items(), 2):
        level = -(_DROWNED if _should_count(history, loser, winner) else _OPPOSED)
        against = Series(loses.steps, -loses.values, loses.counts)
        if winner in named or not (stretch := against.above(level, variance)):
            continue
        deciding = wins.between(stretch.first, stretch.last)
        if not (deciding.mean >= _DECIDES and deciding.counts.sum() >= stretch.counts.sum() / 2):
            continue
        if is_saturated(history, loser, history.term(loser).ending.first):
            continue  # It was learned all the same.
        named.add(winner)
        won, lost = deciding.mean, -stretch.mean
        fate = f"push `{loser}` down" if lost < _OPPOSED else f"all but ignore `{loser}`"
        seen = (
            f"`{winner}` decides the advantages, which {fate}: within groups they correlate {won:.2f} with "
            f"`{winner}`, and {lost:z.2f} with `{loser}`."
        )
        advice = f"Lower the weight of `{winner}` or bound its values, or standardise each term before the sum."
        # The winner's own rise marks the start more sharply than the loser's fall, where it has one.
        risen = wins.above(_DECIDES, (1 - _DECIDES) ** 2) if wins.opening.mean < _DECIDES else None
        start = wins.onset(risen, _DECIDES) if risen else against.onset(stretch, level)
        evidence: dict[str, float | str] = {"against": loser, "correlation": won, "other_correlation": lost}
        yield Finding("dominant_term", winner, start, stretch.last, seen, advice, evidence)


def _should_count(history: History, loser: str, winner: str) -> bool:
    """A small term may be meant only to break ties. Not so one worth a point, or a pass or fail under a graded one."""
    low, high = history.extremes(loser)
    graded = len(np.unique(history.term(winner, "high").values)) > 5
    return (high - low) * max(abs(history.weight(loser) or 1), graded) >= 0.999


def _agreement(history: History, label: str) -> Series:
    series = history.term(label, "with_advantage")
    return Series(series.steps, series.values * history.sign(label), series.counts)
