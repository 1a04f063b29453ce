"""Score one plain, well-formed reply for each action, to see what a reward pays for each move on a board."""

from collections.abc import Sequence
from functools import lru_cache
from itertools import compress
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rewardlab.api.game import Game
from rewardlab.api.replies import ReplyFormat, format_of
from rewardlab.recipe import BaseLab
from rewardlab.scoring.advantages import Floats, flat, totals, weights_at
from rewardlab.scoring.arrays import raw_of_turns, terms_over_arrays, turns_of
from rewardlab.scoring.groups import Group
from rewardlab.scoring.scorer import raw_of_trials, score

Boards = Sequence[tuple[Any, int]]
Mask = NDArray[np.bool_]


def legal_mask(game: Game[Any], states: Sequence[Any]) -> Mask:
    """Return a boolean array of shape (states, actions), which is true where the action is legal."""
    if states and (arrays := game.over_arrays()):
        return arrays.legal(arrays.rows_of(states))
    column = {action: index for index, action in enumerate(game.actions)}
    mask = np.zeros((len(states), len(column)), np.bool_)
    mask.flat[
        [row * len(column) + column[action] for row, state in enumerate(states) for action in game.legal(state)]
    ] = True
    return mask


def drawable(lab: BaseLab, states: Sequence[Any]) -> Mask:
    """Return the actions that training can draw: all, or under `train.legal_only` the legal ones."""
    if lab.recipe.train.legal_only:
        return legal_mask(lab.game, states)
    return np.ones((len(states), len(lab.game.actions)), np.bool_)


def action_rewards(lab: BaseLab, boards: Boards, progress: float = 0.0, among: Mask | None = None) -> Floats:
    """Score every action on each board, as one group for each board. The result has the shape (boards, actions, terms).

    Only the actions `among` are scored, by default the drawable ones. The others are NaN.
    """
    states = [state for state, _ in boards]
    among = drawable(lab, states) if among is None else among
    return rewards_among(lab, states, np.array([seed for _, seed in boards], np.int64), among, progress)


def drawn_rewards(
    lab: BaseLab, states: Sequence[Any], seeds: NDArray[np.int64], draws: NDArray[np.int64], progress: float = 0.0
) -> Floats:
    """Score the sampled actions in `draws`, as one group for each board.

    The result has the shape (boards, replies, terms).
    """
    if all(reward.group is False for reward in lab.rewards):
        among = np.zeros((len(states), len(lab.game.actions)), np.bool_)
        cells = draws + np.arange(len(states))[:, None] * among.shape[1]
        among.put(cells, True)
        return rewards_among(lab, states, seeds, among, progress).reshape(among.size, -1).take(cells, 0)
    replies = np.array(_plain_replies(format_of(lab.game)), object)[draws].tolist()
    groups = [
        Group(state, seed, drawn, progress) for state, seed, drawn in zip(states, seeds.tolist(), replies, strict=True)
    ]
    return score(lab, groups).raw.reshape(*draws.shape, len(lab.rewards))


def rewards_among(
    lab: BaseLab, states: Sequence[Any], seeds: NDArray[np.int64], among: Mask, progress: float
) -> Floats:
    """Score the actions `among` on each state, as `action_rewards` does. Each term uses arrays if it can."""
    boards, actions = among.nonzero()
    fast = terms_over_arrays(lab) if len(boards) else []
    values = np.empty((len(boards), len(lab.rewards)))
    if slow := [term for term in range(len(lab.rewards)) if term not in fast]:
        replies = _plain_replies(format_of(lab.game))
        rows = zip(states, seeds.tolist(), among.tolist(), strict=True)
        groups = [Group(state, seed, list(compress(replies, row)), progress) for state, seed, row in rows]
        values = raw_of_trials(lab, groups, slow)
    if fast and (arrays := lab.game.over_arrays()):
        turns = turns_of(arrays, arrays.rows_of(states).take(boards, 0), actions, seeds[boards], progress)
        for term in fast:
            values[:, term] = raw_of_turns(lab, term, turns)
    raw = np.full((*among.shape, len(lab.rewards)), np.nan)
    raw[boards, actions] = values
    return raw


@lru_cache(maxsize=8)
def _plain_replies(replies: ReplyFormat) -> list[str]:
    return [replies.write(action) for action in replies.actions]


def all_tie(lab: BaseLab, boards: Boards) -> Mask:
    """Tell for each board whether all the actions that training can draw earn the same, at both ends of training."""
    every = drawable(lab, [state for state, _ in boards])
    # The first and the last are enough to clear most boards.
    two = every & ((every.cumsum(1) == 1) | (every.cumsum(1) == every.sum(1, keepdims=True)))
    ties = np.ones(len(boards), np.bool_)
    for among, progress in ((two, 0.0), (every, 0.0), (every, 1.0)):
        raw = action_rewards(lab, list(compress(boards, ties)), progress, among[ties])
        ties[ties] = flat(totals(raw, weights_at(lab.recipe, progress)))
    return ties
