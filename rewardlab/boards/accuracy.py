"""Accuracy and pass@k on a task's held-out problems."""

from collections.abc import Callable, Mapping, Sequence
from math import comb
from statistics import fmean
from typing import Any

from rewardlab.api.replies import format_of
from rewardlab.base.stats import ci95, share_ci95
from rewardlab.boards.split import split_problems
from rewardlab.recipe import BaseLab
from rewardlab.results import HeldOut
from rewardlab.rollout import Answer, Policy, group_terms
from rewardlab.rollout.policy import draw_groups, reply_of, reply_to_score
from rewardlab.rollout.samples import Sample
from rewardlab.scoring import Group, raw_of_trials, totals, weights_at
from rewardlab.scoring.advantages import TIE, mean_total


def measure_accuracy(lab: BaseLab, test: Sequence[Sample], answers: Sequence[Answer]) -> HeldOut:
    game = lab.problem_set
    right = _right_counts(lab, test, [[answer] for answer in answers])
    replies = [reply_of(game, answer) for answer in answers]
    paid = _rewards(lab, test, [[answer] for answer in answers])
    return HeldOut(
        accuracy=fmean(right) if _knows_answers(lab) else None,
        accuracy_ci95=share_ci95(right) if _knows_answers(lab) else None,
        gain=None,
        gain_ci95=None,
        no_gain="A task is measured by its accuracy. Gain is for games.",
        mean_reward=None if group_terms(lab) else paid["mean_reward"],
        mean_reward_ci95=None if group_terms(lab) else paid["mean_reward_ci95"],
        legal_rate=fmean(answer.action is not None for answer in answers),
        well_formed_rate=fmean(map(format_of(game).is_well_formed, replies)),
        action_mix={},
    )


def examine(lab: BaseLab, entrants: Mapping[str, Callable[[], Policy]], samples: int) -> dict[str, Any]:
    test = split_problems(lab).test
    views = [sample.view for sample in test]
    # Here a comparison with the stored answer is not the whole story, or none of it.
    shows_rewards = lab.domain.toolbox or not _knows_answers(lab) or any(r.costly for r in lab.rewards)
    players = {}
    for name, load in entrants.items():
        groups = draw_groups(load(), views, samples, name)
        players[name] = _marks(lab, test, groups) | (_rewards(lab, test, groups) if shows_rewards else {})
    return players


def pass_at(k: int, right: int, samples: int) -> float:
    """Estimate the chance that one of k replies is right, by the unbiased formula of Chen et al. (2021)."""
    return 1 - comb(samples - right, k) / comb(samples, k)


def _knows_answers(lab: BaseLab) -> bool:
    """Tell whether the task can tell a right answer. If it cannot, it has no accuracy, which is not one of 0."""
    has_answers = any(problem.answer is not None for problem in lab.problem_set.problems)
    return has_answers or lab.problem_set.task.scores_without_answers or lab.grading_term is not None


def _right_counts(lab: BaseLab, test: Sequence[Sample], groups: Sequence[Sequence[Answer]]) -> list[int]:
    """Count the right replies to each problem, by the task's scorer or by the term that stands for it."""
    if (term := lab.grading_term) is not None:
        paid = raw_of_trials(lab, _as_groups(lab, test, groups), [term])[:, term]
        return list((paid >= 1 - TIE).reshape(len(test), -1).sum(1).tolist())
    return [
        sum(lab.problem_set.is_right(each.state, answer.action) for answer in group)
        for each, group in zip(test, groups, strict=True)
    ]


def _as_groups(lab: BaseLab, test: Sequence[Sample], groups: Sequence[Sequence[Answer]]) -> list[Group]:
    replies = [[reply_to_score(lab.domain, answer) for answer in group] for group in groups]
    return [Group(*sample.board, own) for sample, own in zip(test, replies, strict=True)]


def _rewards(lab: BaseLab, test: Sequence[Sample], groups: Sequence[Sequence[Answer]]) -> dict[str, Any]:
    """Return the mean total with its interval over the problems, and each term's mean."""
    raw = raw_of_trials(lab, _as_groups(lab, test, groups))
    paid = totals(raw, weights_at(lab.recipe, 0))
    by_problem = [mean for row in paid.reshape(len(test), -1) if (mean := mean_total(row)) is not None]
    return {
        "mean_reward": mean_total(paid),
        "mean_reward_ci95": ci95(by_problem),
        "rewards": {label: mean_total(raw[:, term]) for term, label in enumerate(lab.labels)},
    }


def _marks(lab: BaseLab, test: Sequence[Sample], groups: Sequence[Sequence[Answer]]) -> Any:
    game, size, answers = lab.problem_set, len(groups[0]), [answer for group in groups for answer in group]
    errors = game.scorer_errors
    right = _right_counts(lab, test, groups)
    ks = sorted({size, *(2**power for power in range(size.bit_length()))})
    passes = {k: [pass_at(k, count, size) for count in right] for k in ks if _knows_answers(lab)}
    calls = [
        message.get("tool_calls") or () for one in answers if one.transcript for message in one.transcript.messages
    ]
    return {
        "problems": len(test),
        "samples": size,
        "accuracy": fmean(passes[1]) if passes else None,
        "accuracy_ci95": share_ci95(passes[1]) if passes else None,
        "pass_at": {str(k): fmean(chances) for k, chances in passes.items()},
        "pass_at_ci95": {str(k): share_ci95(chances) for k, chances in passes.items()},
        "scorer_errors": game.scorer_errors - errors,
        "unparsed_rate": fmean(answer.action is None for answer in answers),
        "malformed_rate": fmean(not format_of(game).is_well_formed(reply_of(game, answer)) for answer in answers),
    } | ({"tool_calls": sum(map(len, calls)) / len(answers)} if game.toolbox else {})
