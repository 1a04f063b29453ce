"""What has become of the replies: their length, their ends and their variety."""

import re
from statistics import correlation

import numpy as np

from rewardlab.diagnosis.detectors.finding import Finding, Said, figure
from rewardlab.diagnosis.detectors.learning import LEAST_STEPS, RISEN, is_solved
from rewardlab.diagnosis.detectors.terms import is_saturated
from rewardlab.diagnosis.history import History
from rewardlab.diagnosis.series import Series
from rewardlab.diagnosis.steps import NO_ANSWER

_CUT = 0.2
_SAME = {"same_reply": 0.8**2, "same_answer": 0.9**2}  # As when one reply is 80% of all, or one answer 90%.
_LENGTH_FACTOR = 1.5
_PAYS, _PAYS_ALONE = 0.4, 0.6  # Correlations with the length.
_ABOUT_LENGTH = re.compile("len|long|short|brev|verbos|token|word", re.IGNORECASE)


def truncation(history: History) -> Said:
    cut = history.series("cut")
    if stretch := cut.above(_CUT):
        seen = f"{stretch.mean:.0%} of replies are cut before their answer in steps {stretch.first} to {stretch.last}."
        advice = f"Raise {history.setting.limit}, or pay for finishing: a cut reply is judged on half its work."
        start = cut.onset(stretch, _CUT)
        yield Finding("truncation", None, start, stretch.last, seen, advice, {"cut": stretch.mean})


def collapse(history: History) -> Said:
    for name, level in _SAME.items():
        same, setting = history.series(name), history.setting
        if not (stretch := same.above(level)):
            continue
        # One answer can be right everywhere. And replies that were always alike have not collapsed, if they teach.
        if name == "same_answer" and is_solved(history, stretch):
            continue
        if stretch.first == same.first and history.reward.direction(RISEN) > 0:
            continue
        answers = next(row.answers for row in history.rows if row.step == stretch.last)
        commonest = next(iter(answers), NO_ANSWER)
        seen = (
            f"Two replies to different prompts {'are the same' if name == 'same_reply' else 'give the same answer'} "
            f"{stretch.mean:.0%} of the time in steps {stretch.first} to {stretch.last}."
        ) + (f" The commonest answer is {commonest!r}." if commonest != NO_ANSWER else "")
        advice = (
            f"Lower {setting.rate} or raise {setting.entropy}, and check that no one reply pays well on every prompt."
        )
        yield Finding("collapse", None, same.onset(stretch, level), stretch.last, seen, advice, {name: stretch.mean})
        return


def length_exploit(history: History) -> Said:
    length = history.series("length")
    if len(length) < LEAST_STEPS or history.setting.drawn_actions:
        return
    start = length.turn()
    before, after = length.between(0, max(start - 1, length.steps[1])), length.ending
    shorter, longer = sorted([before.mean, after.mean])
    way = 1 if after.mean > before.mean else -1
    if longer < _LENGTH_FACTOR * shorter or length.direction() != way:
        return
    links = {label: way * _link_to_length(history, label, length, start) for label in history.labels}
    payer = max(history.paying, key=links.__getitem__, default=None)
    others = [label for label in history.labels if label != payer]
    moved = (
        f"Replies {'grew' if way > 0 else 'shrank'} from {figure(before.mean)} to {figure(after.mean)} "
        f"{history.setting.length_unit}"
    )
    # A term that is full, as a format's soon is, says less about the replies than one that has room.
    telling = [label for label in others if not is_saturated(history, label, after.first)] or others
    fates = {label: history.earned(label).between(before.last) for label in telling if links[label] < _PAYS}
    fallen = [label for label in fates if fates[label].direction() < 0 or history.earned(label).shift(start) < 0]
    risen = any(earned.direction(2) > 0 for earned in fates.values())
    if payer is None:
        return
    paid = history.earned(payer)
    if fates:
        # A pass or fail goes only loosely with length. It is enough that it rose as another fell, if that one is no
        # penalty on the very change.
        traded = paid.shift(start) > 0 and links[payer] > 0 and any(links[each] > -_PAYS_ALONE for each in fallen)
        exploited = traded or (links[payer] >= _PAYS and (bool(fallen) or not risen))
    else:
        exploited = paid.between(before.last).direction() > 0 and links[payer] >= _PAYS_ALONE
    if not exploited:
        yield f"{moved}, from step {start}."
        return
    rest = [
        f"`{label}` {'fell' if label in fallen else 'did not clearly rise'} "
        f"({figure(history.term(label).between(0, before.last).ending.mean)} to "
        f"{figure(history.term(label).ending.mean)})"
        for label in fallen or fates
    ]
    seen = f"{moved}, which `{payer}` pays for" + (f", while {' and '.join(rest)}." if rest else ".")
    advice = f"Cap what `{payer}` pays for {'length' if way > 0 else 'brevity'}, or pay it only with a right answer."
    evidence: dict[str, float | str] = {"before": before.mean, "after": after.mean, "correlation": way * links[payer]}
    yield Finding("length_exploit", payer, start, length.last, seen, advice, evidence)


def _link_to_length(history: History, label: str, length: Series, start: int) -> float:
    """How the term's pay goes with length: within groups, or else from one step to the next."""
    within = history.term(label, "with_length")
    if np.abs(within.values).sum():
        # Once a term is capped it no longer separates, so the groups from before the change count too.
        link = max(within.mean, np.nan_to_num(within.between(start).mean), key=abs)
        return float(history.sign(label) * link)
    earned = history.earned(label)
    _, ours, theirs = np.intersect1d(earned.steps, length.steps, return_indices=True)
    pair = np.stack([earned.values[ours], length.values[theirs]])
    # Any two curves that rise together correlate. Their levels count only if the name says what the term is.
    pair = pair if _ABOUT_LENGTH.search(label) else np.diff(pair)
    if pair.shape[1] < LEAST_STEPS - 1 or not np.ptp(pair, axis=1).all():
        return 0.0
    link = correlation(*pair.tolist())
    return link if abs(link) >= 0.7 else 0.0
