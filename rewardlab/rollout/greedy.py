"""The greedy player, which always takes the legal move that the reward pays most."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import partial
from itertools import groupby, product
from operator import itemgetter
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rewardlab.processes.pool import chunked, in_chunks, workers
from rewardlab.recipe import BaseLab, Recipe
from rewardlab.recipe.prompts import View
from rewardlab.rollout.credit import credit, with_credit
from rewardlab.rollout.loop import rollout
from rewardlab.rollout.match import Match, Outcome
from rewardlab.rollout.packed_pool import play_out
from rewardlab.rollout.policy import Answer
from rewardlab.scoring import settled, totals, weights_at
from rewardlab.scoring.actions import Boards, Mask, legal_mask, rewards_among
from rewardlab.scoring.advantages import Floats, exceeds
from rewardlab.scoring.arrays import terms_over_arrays

FOLLOWER = "follower"
# Games side by side spread the cost of a batch, and a chunk of them is the step of the progress bar.
GAMES_A_CHUNK, ACTIONS_A_CHUNK, GAMES_OVER_ARRAYS = 128, 1024, 1024
Numbers = NDArray[np.int64]


def follow(lab: BaseLab, progress: float, views: Sequence[View], *, one_move: bool = False) -> list[Answer]:
    """Answer as the greedy player does. With `one_move`, it gives no credit for later moves."""
    states, seeds = [view.state for view in views], np.array([view.seed for view in views], np.int64)
    best = _best_actions(lab, progress, weights_at(lab.recipe, progress), states, seeds, one_move=one_move)
    return [Answer(lab.game.actions[action]) for action in best.tolist()]


def with_followers_credit(
    lab: BaseLab, boards: Boards, actions: Sequence[Sequence[str]], raw: Floats, progress: float, among: Mask | None
) -> Floats:
    """Add credit for later moves when there is no learner. The later moves are played by the reward's greedy player."""
    if not lab.recipe.credit.horizon:
        return raw
    follower = partial(follow, lab, progress, one_move=True)
    return with_credit(lab, raw, credit(lab, follower, boards, actions, progress, among))


def greedy_games(
    lab: BaseLab, weightings: Sequence[Floats], seeds: Sequence[int], progress: float = 0.0
) -> list[Sequence[Outcome]]:
    """Play a full game on each seed with each list of weights for the recipe's terms, on all cores."""
    games = list(product(map(tuple, weightings), seeds))
    work, label = partial(_outcomes, lab, progress), "Games of the greedy player"
    if len(terms_over_arrays(lab)) == len(lab.rewards) and _plays_over_arrays(lab):
        size = min(GAMES_OVER_ARRAYS, -(-len(games) // workers()))
        played = in_chunks(work, games, size, label, even=True)
    else:
        played = in_chunks(work, games, games_a_chunk(lab), label)
    return chunked(played, len(seeds)) if seeds else [[] for _ in weightings]


def with_weights(recipe: Recipe, weights: Iterable[float]) -> Recipe:
    terms = zip(recipe.rewards.items(), weights, strict=True)
    rewards = {label: term.model_copy(update={"weight": float(weight)}) for (label, term), weight in terms}
    return recipe.model_copy(update={"rewards": rewards})


def without_term(weights: Floats, term: int) -> Floats:
    return np.where(np.arange(len(weights)) == term, 0, weights)


def games_a_chunk(lab: BaseLab) -> int:
    return min(GAMES_A_CHUNK, max(1, ACTIONS_A_CHUNK // len(lab.game.actions)))


def _plays_over_arrays(lab: BaseLab) -> bool:
    return bool(lab.game.over_arrays()) and not lab.recipe.credit.horizon


def _outcomes(lab: BaseLab, progress: float, games: Sequence[tuple[tuple[float, ...], int]]) -> list[Outcome]:
    if _plays_over_arrays(lab):
        weights = np.array([weights for weights, _ in games])[:, None]
        return play_out(
            lab.game,
            [seed for _, seed in games],
            lambda playing, states, seeds: _best_actions(lab, progress, weights[playing], states, seeds),
        )
    outcomes = list[Outcome]()
    for own, alike in groupby(games, itemgetter(0)):
        matches = [Match(lab.game, seed) for _, seed in alike]
        for _ in rollout(matches, partial(follow, replace(lab, recipe=with_weights(lab.recipe, own)), progress)):
            pass
        outcomes += [match.outcome() for match in matches]
    return outcomes


def _best_actions(
    lab: BaseLab, progress: float, weights: Floats, states: Sequence[Any], seeds: Numbers, *, one_move: bool = False
) -> Numbers:
    """Return the number of the best-paid legal action on each board. The board's seed breaks a tie."""
    legal = legal_mask(lab.game, states)
    raw = rewards_among(lab, states, seeds, legal, progress)
    if lab.recipe.credit.horizon and not one_move:
        boards = list(zip(states, seeds.tolist(), strict=True))
        raw = with_followers_credit(lab, boards, [lab.game.actions] * len(boards), raw, progress, legal)
    # Settling is slow, and only a None among the legal moves needs it.
    raw = settled(raw, lab.recipe.train) if np.isnan(raw[legal]).any() else np.nan_to_num(raw, copy=False)
    paid = totals(raw, weights)
    best = legal & ~exceeds(paid.max(1, keepdims=True, where=legal, initial=-float("inf")), paid)
    return np.asarray((best.cumsum(1) > (seeds % best.sum(1))[:, None]).argmax(1))
