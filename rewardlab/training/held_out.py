"""The policy on the held-out boards."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from rewardlab.api.luck import luck
from rewardlab.api.replies import is_well_formed
from rewardlab.boards import Sample
from rewardlab.parallel import chunked
from rewardlab.prompts import View
from rewardlab.scoring import Scored, action_rewards, score, totals
from rewardlab.scoring.measures import gain
from rewardlab.terminal import progress
from rewardlab.training.policy import BOARDS_A_BATCH, Policy, seed_sampling


def evaluate(policy: Policy, test: Sequence[Sample], label: str, *, blank: bool = False) -> dict[str, Any]:
    """The exact expectation under `choice`, and one sampled reply a board under `think`."""
    lab, actions = policy.codec.lab, policy.codec.lab.game.actions
    by_action = totals(action_rewards(lab, [(sample.state, sample.seed) for sample in test]), lab.weights)
    seed_sampling(luck(lab.recipe.seed, "held out"))
    boards: list[list[tuple[float, Scored]]] = []
    with progress(f"Held-out boards, {label}", len(test)) as advance:
        for batch in chunked(test, BOARDS_A_BATCH):
            views = [View(test[0].state, 0, blank=True) if blank else sample.view for sample in batch]
            for sample, replies in zip(batch, _weighted_replies(policy, views), strict=True):
                boards.append([(odds, score(lab, sample.state, reply, sample.seed)) for odds, reply in replies])
            advance(len(batch))
    earned = np.array([sum(odds * (scored.total or 0) for odds, scored in board) for board in boards])
    turns = [(odds / len(test), scored.turn) for board in boards for odds, scored in board]

    def share(weights: list[float]) -> float:
        return round(float(sum(weights)), 6)

    return gain(earned, by_action) | {
        "legal_rate": share([odds for odds, turn in turns if turn.after is not None]),
        "well_formed_rate": share([odds for odds, turn in turns if is_well_formed(turn.completion, actions)]),
        "mean_reward": float(earned.mean()),
        "action_mix": {action: share([odds for odds, turn in turns if turn.action == action]) for action in actions},
    }


def _weighted_replies(policy: Policy, views: Sequence[View]) -> list[list[tuple[float, str]]]:
    if not policy.codec.choice:
        return [[(1.0, reply)] for reply in policy.replies(views)]
    replies = [policy.codec.decode([token]) for token in policy.codec.action_tokens]
    odds = policy.action_probabilities(views).double()
    return [list(zip(row, replies, strict=True)) for row in (odds / odds.sum(1, keepdim=True)).tolist()]
