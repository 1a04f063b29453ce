"""Whether there is a gradient, and whether the reward follows it."""

import numpy as np

from rewardlab.diagnosis.detectors.finding import Finding, Said, figure
from rewardlab.diagnosis.history import History
from rewardlab.diagnosis.series import CLEAR, Series
from rewardlab.diagnosis.steps import NO_ANSWER

LEAST_STEPS = 10
RISEN = 2.3  # Standard errors: noise alone passes it in about one run of fifty.
_MOST, _NEARLY_ALL = 2 / 3, 0.95
_WIDEST_DOUBT = 0.75  # In standard deviations of a reply's total. A log that leaves room for more is too short.


def flat_groups(history: History) -> Said:
    flat, setting = history.series("flat"), history.setting
    level = history.flat_by_chance + _MOST * (1 - history.flat_by_chance)
    if not (stretch := flat.above(level)):
        return
    start, solved = flat.onset(stretch, level), is_solved(history, stretch)
    seen = f"{stretch.mean:.0%} of groups are flat in steps {stretch.first} to {stretch.last}, and give no gradient."
    if solved and stretch.first > flat.first and (stretch.mean < _NEARLY_ALL or len(stretch) < len(flat) / 4):
        yield f"{seen} The model has learned most of these prompts."
        return
    no_answers = history.rows[-1].answers.get(NO_ANSWER, 0) >= _NEARLY_ALL and setting.trainer == "rewardlab"
    if history.constant and not no_answers:
        advice = (
            f"Every reply has earned {figure(history.reward.mean)}. Check that the reward reads the reply. If it "
            "does, the prompts are all too easy or all too hard."
        )
    elif solved:
        advice = "Their replies all earn the top reward, so there is little left to learn: stop, or add harder prompts."
    elif no_answers:
        advice = "No reply gives an answer: teach the format first, with train.warmup.steps."
    else:
        advice = f"Pay for partial progress, drop the prompts on which all replies tie, or raise {setting.group}."
    yield Finding("flat_groups", None, start, stretch.last, seen, advice, {"flat": stretch.mean, "limit": level})


def is_solved(history: History, stretch: Series) -> bool:
    """Whether the flat groups of a stretch are those that earn the most that the run has seen."""
    solved, best, flat = (
        history.series(name).between(stretch.first, stretch.last) for name in ("solved", "best", "flat")
    )
    if not len(solved) or not len(best):  # The log has means alone.
        before = history.reward.between(0, stretch.first - 1)
        return history.reward.between(stretch.first, stretch.last).mean > before.ending.mean > before.opening.mean
    reward, highest = history.reward, history.series("best").values.max()
    near_the_top = highest - best.mean <= 0.1 * (highest - reward.values.min())
    return bool(near_the_top and highest > 0 and solved.mean >= 0.8 * flat.mean)


def no_learning(history: History) -> Said:
    reward, setting = history.reward, history.setting
    if len(reward) < LEAST_STEPS:
        yield f"It takes {LEAST_STEPS} logged steps to judge whether the reward rises, and there are {len(reward)}."
        return
    change, error = reward.rise()
    ends = f"from {figure(reward.opening.mean)} to {figure(reward.ending.mean)}"
    evidence: dict[str, float | str] = {"opening": reward.opening.mean, "ending": reward.ending.mean}
    peak = _lost_peak(reward)
    if not peak and change > RISEN * error:
        return
    if setting.own_play:
        yield f"The reward went {ends}. That says little here, as the model's own play decides its boards."
    elif peak:
        seen = f"The reward rose to {figure(peak.mean)} by step {peak.last}, and fell back: in all it went {ends}."
        advice = f"Go back to a checkpoint from before the fall, and lower {setting.rate}."
        start = reward.between(peak.first).turn()
        yield Finding("no_learning", None, start, reward.last, seen, advice, evidence | {"peak": peak.mean})
    elif change + 2 * error > _WIDEST_DOUBT * history.series("spread").mean > 0:
        yield f"The reward went {ends}, but the log is too short or too noisy to tell whether it rises."
    else:
        moved = "has fallen" if change < -CLEAR * error else "has not risen beyond its noise"
        seen = f"The reward {moved}: it went {ends}, a fitted change of {figure(change)} ± {figure(2 * error)}."
        advice = f"Check that the best reply of a group is the one you want. If so, try another {setting.rate}."
        if history.constant:
            seen = f"The reward has stayed at {figure(reward.mean)}."
        if history.series("flat").mean >= _NEARLY_ALL:
            advice = "Flat groups give no gradient, so mend those first."
        yield Finding(
            "no_learning", None, reward.first, reward.last, seen, advice, evidence | {"change": change, "error": error}
        )


def _lost_peak(reward: Series) -> Series | None:
    """The best tenth of a run that rose to it, and then lost four fifths of that or more."""
    width = len(reward.opening)
    start = int(np.argmax(np.convolve(reward.values, np.ones(width), "valid")))
    peak, noise = reward[start : start + width], np.diff(reward.values).std() / width**0.5
    gained, lost = peak.mean - reward.opening.mean, peak.mean - reward.ending.mean
    return peak if min(gained, lost) > 1.5 * CLEAR * noise and lost >= 0.8 * gained else None
