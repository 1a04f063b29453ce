"""Any policy on the held-out boards."""

from collections.abc import Sequence
from statistics import fmean

import numpy as np

from rewardlab.api.replies import format_of
from rewardlab.api.task_game import TaskGame
from rewardlab.boards.samples import Sample
from rewardlab.parallel import chunked
from rewardlab.recipe import BaseLab
from rewardlab.results import HeldOut
from rewardlab.rollout import Answer, Policy, group_terms
from rewardlab.rollout.layouts import with_paid_layout
from rewardlab.rollout.policy import answers_to, reply_of
from rewardlab.scoring import Group, action_rewards, drawable, raw_of_trials, settled, totals, weights_at
from rewardlab.scoring.actions import legal_mask
from rewardlab.scoring.advantages import Floats, exceeds, mean_total
from rewardlab.stats import ci95

BOARDS_A_BATCH = 256


def measure_held_out(lab: BaseLab, policy: Policy, test: Sequence[Sample], label: str) -> HeldOut:
    """The exact expectation where the policy gives probabilities, and else its one reply to each board."""
    game, states = lab.game, [sample.state for sample in test]
    things = "problems" if lab.recipe.task else "boards"
    answers = answers_to(policy, [sample.view for sample in test], f"Held-out {things}, {label}")
    if isinstance(game, TaskGame):
        return _on_problems(lab, game, test, answers)
    exact = answers[0].probabilities is not None
    lab = lab if exact else with_paid_layout(lab)  # The model may have found what plain replies miss.
    if exact:
        chances = np.array([answer.probabilities for answer in answers]).clip(1e-300) * drawable(lab, states)
        chances /= chances.sum(1, keepdims=True)
    else:
        chances = np.array([[answer.action == action for action in game.actions] for answer in answers], np.float64)
    well_formed = [answer.reply is None or format_of(game).is_well_formed(answer.reply) for answer in answers]
    result = HeldOut(
        gain=None,
        gain_ci95=None,
        no_gain=None,
        mean_reward=None,
        legal_rate=round(float((chances * legal_mask(game, states)).sum(1).mean()), 6),
        well_formed_rate=round(float(np.mean(well_formed)), 6),
        action_mix=dict(zip(game.actions, chances.mean(0).round(6).tolist(), strict=True)),
    )
    if terms := group_terms(lab):
        result["no_gain"] = (
            f"No action has a reward of its own, as {', '.join(terms)} depends on the rest of the group."
        )
        return result
    raw = np.concatenate([action_rewards(lab, [s.board for s in part]) for part in chunked(test, BOARDS_A_BATCH)])
    weights = weights_at(lab.recipe, 0)
    by_action = totals(settled(raw, lab.recipe.train), weights)
    if exact:
        earned = (chances * by_action).sum(1)
    else:
        own = [Group(*sample.board, [str(answer.reply)]) for sample, answer in zip(test, answers, strict=True)]
        earned = totals(settled(raw_of_trials(lab, own)[:, None], lab.recipe.train, like=raw)[:, 0], weights)
    result["mean_reward"] = float(earned.mean())
    result["gain"], result["gain_ci95"] = gain(earned, by_action)
    if result["gain"] is None:
        when = " at the weights that training starts with" * lab.recipe.has_schedule
        result["no_gain"] = f"No action ever earns more than another{when}."
    return result


def _on_problems(lab: BaseLab, game: TaskGame, test: Sequence[Sample], answers: Sequence[Answer]) -> HeldOut:
    right = [float(game.is_right(sample.state, answer.action)) for sample, answer in zip(test, answers, strict=True)]
    replies = [reply_of(game, answer) for answer in answers]
    raw = raw_of_trials(lab, [Group(*sample.board, [reply]) for sample, reply in zip(test, replies, strict=True)])
    return HeldOut(
        accuracy=fmean(right),
        accuracy_ci95=ci95(right),
        gain=None,
        gain_ci95=None,
        no_gain="A task's answers cannot be listed, so it has an accuracy in place of a gain.",
        mean_reward=None if group_terms(lab) else mean_total(totals(raw, weights_at(lab.recipe, 0))),
        legal_rate=fmean(answer.action is not None for answer in answers),
        well_formed_rate=fmean(map(format_of(game).is_well_formed, replies)),
        action_mix={},
    )


def gain(earned: Floats, by_action: Floats) -> tuple[float | None, list[float] | None]:
    """How far a policy is from guessing (0) to the best action (1), with an interval over the boards."""
    uniform, best = by_action.mean(1), by_action.max(1)
    if not exceeds(best.mean(), uniform.mean()):
        return None, None
    won, room = earned - uniform, best - uniform
    ratio = float(won.mean() / room.mean())
    # The delta method: to first order, a ratio of means varies as the mean of these values.
    return ratio, ci95(ratio + (won - ratio * room) / room.mean())
