"""Measure a policy's gain on the held-out boards: 0 is a random legal move, and 1 is the best move."""

from collections.abc import Sequence

import numpy as np

from rewardlab.api.replies import format_of
from rewardlab.base.stats import ci95
from rewardlab.processes.pool import chunked
from rewardlab.recipe import BaseLab
from rewardlab.recipe.reasoners import reasoner_of
from rewardlab.results import HeldOut
from rewardlab.rollout import Answer, group_terms
from rewardlab.rollout.layouts import with_paid_layout
from rewardlab.rollout.samples import Sample
from rewardlab.scoring import Group, action_rewards, drawable, raw_of_trials, settled, totals, weights_at
from rewardlab.scoring.actions import legal_mask
from rewardlab.scoring.advantages import Floats, exceeds

BOARDS_A_BATCH = 256


def measure_gain(lab: BaseLab, test: Sequence[Sample], answers: Sequence[Answer]) -> HeldOut:
    """Measure a policy on held-out boards.

    Use its probabilities if it gives them, and else its one reply to each board.
    """
    game, states = lab.game, [sample.state for sample in test]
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
    if answers[0].reply is not None and (reasoner := reasoner_of(lab.recipe)):
        shares = map(reasoner.true_share, states, (answer.reply or "" for answer in answers))
        result["true_claims"] = round(float(np.mean(list(shares))), 6)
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


def gain(earned: Floats, by_action: Floats) -> tuple[float | None, list[float] | None]:
    """Measure how far a policy has come from guessing (0) towards the best action (1), with an interval over the
    boards.
    """
    uniform, best = by_action.mean(1), by_action.max(1)
    if not exceeds(best.mean(), uniform.mean()):
        return None, None
    won, room = earned - uniform, best - uniform
    ratio = float(won.mean() / room.mean())
    # The delta method: to first order, a ratio of means varies as the mean of these values.
    return ratio, ci95(ratio + (won - ratio * room) / room.mean())
