"""Whether there is something to learn from, and whether the reward follows it."""

from math import hypot

import numpy as np

from rewardlab.diagnosis.detectors.roles import is_solved, never_paid
from rewardlab.diagnosis.detectors.said import Evidence, NotJudged, Said, audit_advice, figure, found, span
from rewardlab.diagnosis.history import History
from rewardlab.diagnosis.series import CLEAR, RISEN, Series
from rewardlab.diagnosis.steps import NO_ANSWER

_MOST, _NEARLY_ALL = 2 / 3, 0.95
_WIDEST_DOUBT = 0.75  # In standard deviations of a reply's total. A log that leaves room for more is too short.
_NO_ENTROPY, _ENTROPY_FALL = 0.1, 5  # At 0.1 nats, the likeliest token is drawn about 98 times in 100.


def flat_groups(history: History) -> Said:
    metric = "flat" if len(history.series("flat")) else "all_flat"
    flat, level = history.series(metric), history.flat_by_chance + _MOST * (1 - history.flat_by_chance)
    if not (stretch := flat.above(level)):
        if metric == "all_flat":
            yield NotJudged(f"the log shows only the steps on which every group is flat ({flat.mean:.0%} of them)")
        return
    start, solved = flat.onset(stretch, level), is_solved(history, stretch)
    share = (
        f"{stretch.mean:.0%} of groups are flat in"
        if metric == "flat"
        else f"Every group is flat on {stretch.mean:.0%} of"
    )
    seen = f"{share} {span(stretch)}: the replies to a prompt all earn the same, which gives no gradient."
    has_more_to_learn = stretch.mean < _NEARLY_ALL or len(stretch) < len(flat) / 4
    if stretch.first > flat.first and (_has_settled(history) or (solved and has_more_to_learn)):
        yield f"{seen} The model has learned most of these prompts."
        return
    evidence: Evidence = {"flat": stretch.mean, "limit": level}
    advice = _flat_advice(history, solved=solved)
    yield found("flat_groups", seen, advice, steps=(start, stretch.last), metric=metric, evidence=evidence)


def _flat_advice(history: History, *, solved: bool) -> str:
    setting = history.setting
    if history.rows[-1].answers.get(NO_ANSWER, 0) >= _NEARLY_ALL and setting.recipe:
        return "No reply gives an answer: teach the format first, with train.warmup.steps."
    if len(history.paying) > 1 and (unpaid := never_paid(history)):
        return f"`{unpaid[0]}` never pays, so nothing ranks the replies. {audit_advice(setting, unpaid[0])}"
    if history.constant:
        return (
            f"Every reply has earned {figure(history.reward.mean)}. Check that the reward reads the reply. If it "
            f"does, the prompts are all too easy or all too hard. {audit_advice(setting)}"
        )
    if solved:
        return "Their replies all earn the top reward, so there is little left to learn: stop, or add harder prompts."
    return (
        f"Pay for partial progress, drop the prompts on which all replies tie, or raise {setting.group} or "
        f"{setting.temperature}."
    )


def entropy_collapse(history: History) -> Said:
    entropy, setting = history.series("entropy"), history.setting
    if not entropy.values.any():
        yield NotJudged("the entropy is logged as 0 throughout, as Unsloth does where it does not compute it")
        return
    earlier, late = float(entropy[: len(entropy) // 2].medians(3).values.max()), entropy.ending.median
    if not 0 <= late < min(_NO_ENTROPY, earlier / _ENTROPY_FALL):
        return
    typical = entropy.medians(3).values
    low = entropy[min(int(np.flatnonzero(typical >= max(late, min(_NO_ENTROPY, earlier / 2)))[-1]), len(entropy) - 2) :]
    seen = f"The entropy falls from {figure(earlier)} to {figure(late)}"
    since = history.reward[-max(len(history.reward) // 3, len(history.reward.between(low.first))) :]
    if _has_settled(history) or is_solved(history, low) or since.direction(RISEN) > 0:
        yield f"{seen}, as the model learns."
        return
    seen += f", so the model has stopped exploring, and the reward stays at {figure(since.ending.mean)}."
    advice = f"Lower {setting.rate}, or raise {setting.entropy} or {setting.temperature}."
    evidence: Evidence = {"before": earlier, "after": late}
    steps = (min(entropy.with_values(np.log(entropy.values.clip(_NO_ENTROPY / 10))).turn(), low.first), entropy.last)
    yield found("entropy_collapse", seen, advice, steps=steps, metric="entropy", evidence=evidence)


def _has_settled(history: History) -> bool:
    """Tell whether a game's policy may just have become sure of its moves. A game has no top reward to reach."""
    return history.setting.drawn_actions and (history.setting.own_play or history.reward.direction(RISEN) > 0)


def no_learning(history: History) -> Said:
    reward, setting = history.reward, history.setting
    change, error = reward.rise()
    ends = f"from {figure(reward.opening.mean)} to {figure(reward.ending.mean)}"
    evidence: Evidence = {"opening": reward.opening.mean, "ending": reward.ending.mean}
    peak, start = _lost_peak(reward), reward.first
    if not peak and change > RISEN * error:
        return
    if doubt := _doubt(history, has_peak=bool(peak)):
        yield NotJudged(doubt)
        return
    if peak:
        seen = f"The reward rose to {figure(peak.mean)} by step {peak.last}, and fell back: in all it went {ends}."
        advice = f"Go back to a checkpoint from before the fall, and lower {setting.rate}."
        start, evidence = reward.between(peak.first).turn(), evidence | {"peak": peak.mean}
    else:
        moved = "has fallen" if change < -RISEN * error else "has not risen beyond its noise"
        seen = f"The reward {moved}: it went {ends}, a fitted change of {figure(change)} ± {figure(RISEN * error)}."
        if _is_constant(reward):
            seen = f"The reward has stayed at {figure(reward.mean)}."
        advice = (
            f"Check that the best reply of a group is the one you want. If it is, tune {setting.rate}, or use more "
            f"prompts a step. {audit_advice(setting)}"
        )
        if is_solved(history, reward):
            advice = "It was near its top from the start, so there is little to learn: add harder prompts."
        evidence |= {"change": change, "error": error}
    yield found("no_learning", seen, advice, steps=(start, reward.last), metric="reward", evidence=evidence)


def _doubt(history: History, *, has_peak: bool) -> str | None:
    """Why a reward that has not risen says nothing."""
    reward = history.reward
    if history.setting.own_play:
        return "the model's own play decides its boards, so better play need not raise the reward"
    if _is_constant(reward) and any(history.term(label).direction() > 0 for label in history.paying):
        return "the logged total never changes while a term rises, as when totals are normalised"
    has_little_gradient = history.series("flat").mean > _MOST
    if not (has_peak or has_little_gradient) and is_too_noisy(history, reward):
        return "the reward may be rising, but the log is too short or too noisy to tell"
    return None


def _is_constant(reward: Series) -> bool:
    """In float32, as trainers hold it."""
    return bool(np.ptp(reward.values) <= 1e-6 * abs(reward.values).max())


def is_too_noisy(history: History, reward: Series) -> bool:
    """Whether the reward leans upwards, and its noise could hide a large rise."""
    change, error = reward.rise()
    one_reply = hypot(history.series("spread").mean, reward.noise)
    return change > error and change + error > _WIDEST_DOUBT * one_reply > 0


def _lost_peak(reward: Series) -> Series | None:
    """The best tenth of a run that rose to it, and then lost four fifths of that or more."""
    width = len(reward.opening)
    start = int(np.argmax(np.convolve(reward.values, np.ones(width), "valid")))
    peak, noise = reward[start : start + width], np.diff(reward.values).std() / width**0.5
    gained, lost = peak.mean - reward.opening.mean, peak.mean - reward.ending.mean
    return peak if min(gained, lost) > 1.5 * CLEAR * noise and lost >= 0.8 * gained else None


def has_improved(reward: Series) -> bool:
    return reward.direction(RISEN) > 0 and not _lost_peak(reward)
