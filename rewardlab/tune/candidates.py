"""Gather the terms that `tune` may use, and try each one before the search depends on it."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from rewardlab.api.hooks import name_of
from rewardlab.api.replies import format_of
from rewardlab.recipe import BaseLab, Recipe, build
from rewardlab.recipe.layers import expanded
from rewardlab.recipe.schema import Term
from rewardlab.rollout import episodes, game_seeds
from rewardlab.rollout.players import baselines
from rewardlab.scoring import Group, action_rewards, settled
from rewardlab.scoring.actions import Boards, legal_mask
from rewardlab.scoring.advantages import TIE, Floats
from rewardlab.scoring.scorer import Scorer
from rewardlab.scoring.time_limit import TimeLimited

Candidate = str | Callable[..., Any]

GAMES_A_PLAYER, BOARDS_A_GAME = 24, 24
FIRST_BOARDS, TRIED_BOARDS = 3, 200
SLOW_SECONDS = 1e-3  # For one reply. A search scores millions.


def with_candidates(recipe: Recipe, given: Sequence[Candidate]) -> Recipe:
    """Add the given candidates and the game's own to the recipe's terms, each with a weight of 0."""
    lab = build(recipe)
    lab.needs_a_game("`tune`", " To compare a task's rewards, use `audit` or `sweep`.")
    terms = dict(lab.recipe.rewards)
    used = [term.in_memory or term.use for term in terms.values()]
    for candidate in (each for each in dict.fromkeys([*given, *lab.game.tuning_terms]) if each not in used):
        if isinstance(candidate, str):
            label, key = candidate.rpartition(":")[2], "function" if ":" in candidate else "use"
        else:
            label, key = name_of(candidate), "use"
        while label in terms:
            label += "_"
        terms[label] = Term(**expanded({"rewards": {label: {key: candidate, "weight": 0}}}, Path())["rewards"][label])
    return recipe.model_copy(update={"rewards": terms})


def example_boards(lab: BaseLab) -> Boards:
    """Take boards from all stages of the games of random play and of each baseline."""
    seeds, boards = game_seeds(lab.recipe.seed, "tuning boards", GAMES_A_PLAYER), []
    for player in baselines(lab.game):
        for seed, game in zip(seeds, episodes(lab, player, seeds), strict=True):
            places = np.unique(np.linspace(0, len(game.states) - 2, BOARDS_A_GAME).astype(int).clip(0))
            boards += [(game.states[place], seed + place) for place in places.tolist()]
    return [board for board in boards if lab.game.legal(board[0])]


def unusable(lab: BaseLab, boards: Boards) -> dict[str, str]:
    """Try each term under a time limit. Return, by label, why a term cannot take part in the search."""
    write, reasons = format_of(lab.game).write, dict[str, str]()
    sample = boards[:: max(1, len(boards) // TRIED_BOARDS)]
    groups = [Group(state, seed, [*map(write, lab.game.legal(state))] * 2) for state, seed in sample]
    with TimeLimited(lab, lab.recipe.audit.reply_seconds) as caller:
        for term, label in enumerate(lab.labels):
            first, rest = groups[:FIRST_BOARDS], groups[FIRST_BOARDS:]
            if reason := _fault(lab, caller, term, first) or _fault(lab, caller, term, rest):
                reasons[label] = reason
    return reasons


def spreads(lab: BaseLab, boards: Boards) -> Floats:
    """Measure how much each term's pay varies among the legal moves of a board, as a root mean square."""
    legal = legal_mask(lab.game, [state for state, _ in boards])
    raw = settled(action_rewards(lab, boards, among=legal), lab.recipe.train)
    spread = np.sqrt(raw.var(1, where=legal[..., None]).mean(0))
    return np.where(spread > TIE * (1 + abs(raw).max((0, 1))), spread, 0)


def _fault(lab: BaseLab, caller: TimeLimited, term: int, groups: Sequence[Group]) -> str | None:
    if lab.rewards[term].costly:
        return "it is marked as costly"
    scorer, usage = Scorer(lab, caller), caller.usage[term]
    seconds = usage.seconds
    for failure in scorer.score(groups, terms=[term]).failures.values():
        return f"it {failure.what.removesuffix('.')}"
    each = (usage.seconds - seconds) / max(1, scorer.scored[term])
    allowed = SLOW_SECONDS * (10 if len(groups) == FIRST_BOARDS else 1)  # So few calls are timed badly.
    return f"it is costly: a reply takes it {1000 * each:.0f} ms" if each > allowed else None
