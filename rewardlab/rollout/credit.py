"""Credit a move with the rewards of the next moves, as a policy goes on to play them."""

from bisect import bisect
from collections.abc import Sequence
from itertools import accumulate
from typing import Any

import numpy as np

from rewardlab.api.game import transition
from rewardlab.api.luck import luck
from rewardlab.recipe import BaseLab
from rewardlab.recipe.prompts import View
from rewardlab.rollout.dependence import group_terms
from rewardlab.rollout.loop import rollout
from rewardlab.rollout.match import Match, chance_seed
from rewardlab.rollout.policy import Answer, Policy, reply_of
from rewardlab.scoring import Group, raw_of_trials, settled
from rewardlab.scoring.actions import Boards, Mask
from rewardlab.scoring.advantages import Floats


def credit(
    lab: BaseLab,
    policy: Policy,
    boards: Boards,
    actions: Sequence[Sequence[str | None]],
    progress: float,
    among: Mask | None = None,
) -> Floats:
    """Play on after each action, and sum each term's discounted rewards.

    The result has the shape (boards, actions, terms).

    The actions of a board meet the same luck on the way. Those not `among` are left out, as NaN.
    """
    starts: dict[tuple[int, str], int] = {}
    rows = np.full((len(boards), len(actions[0])), -1)
    for number, ((state, seed), own) in enumerate(zip(boards, actions, strict=True)):
        legal = lab.game.legal(state)
        for column, action in enumerate(own):
            if legal and (among is None or among[number, column]):
                # As in the play loop. Standing still, or ending the game, would pay for an illegal move.
                played = action if action is not None and action in legal else legal[luck(seed, "instead") % len(legal)]
                rows[number, column] = starts.setdefault((number, played), len(starts))
    reached = [(transition(lab.game, boards[n][0], action, boards[n][1])[1], boards[n][1]) for n, action in starts]
    repeats = lab.recipe.credit.rollouts
    matches = [
        Match(lab.game, luck(seed, "credit", n), (state, 0, 0)) for state, seed in reached for n in range(repeats)
    ]
    sums = _discounted(lab, _drawing(lab, policy), matches, progress).reshape(len(reached), repeats, len(lab.rewards))
    means = np.vstack([sums.mean(1), np.full(len(lab.rewards), np.nan)])  # The row -1 is for those left out.
    later: Floats = means[rows]
    return later


def with_credit(lab: BaseLab, raw: Floats, later: Floats) -> Floats:
    """Add the rewards of later moves to each move's own.

    A None is first replaced by a value that gives it no advantage.
    """
    return settled(raw, lab.recipe.train) + later


def _discounted(lab: BaseLab, policy: Policy, matches: Sequence[Match], progress: float) -> Floats:
    settings, row_of = lab.recipe.credit, {match: row for row, match in enumerate(matches)}
    groups, rows, discounts = list[Group](), list[int](), list[float]()
    for view, answer, _, match in rollout(matches, policy, moves=settings.horizon):
        reply = reply_of(lab.game, answer)
        groups.append(Group(view.state, chance_seed(match.seed, match.moves - 1), [reply], progress))
        rows.append(row_of[match])
        discounts.append(settings.discount**match.moves)
    sums = np.zeros((len(matches), len(lab.rewards)))
    if groups:
        np.add.at(sums, rows, np.nan_to_num(raw_of_trials(lab, groups)) * np.array(discounts)[:, None])
    sums[:, [lab.labels.index(label) for label in group_terms(lab)]] = 0  # A later move has no group.
    return sums


def _drawing(lab: BaseLab, policy: Policy) -> Policy:
    """Wrap a policy to sample as training does.

    Its randomness comes from the view's seed, so a group's replies share it.
    """
    game, legal_only = lab.game, lab.recipe.train.legal_only

    def drawn(view: View, answer: Answer) -> Answer:
        if answer.probabilities is None:
            return answer
        allowed: Any = game.legal(view.state) if legal_only else game.actions
        chances = dict(zip(game.actions, answer.probabilities, strict=True))
        ends = list(accumulate(max(chances[action], 1e-300) for action in allowed))
        return Answer(allowed[bisect(ends[:-1], view.seed / 2**63 * ends[-1])])

    return lambda views: list(map(drawn, views, policy(views)))
