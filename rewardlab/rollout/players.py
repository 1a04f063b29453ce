"""Policies that need no model: random play, the game's baselines, and greedy play on the reward."""

from collections.abc import Sequence
from functools import partial
from itertools import compress
from typing import Any

import numpy as np

from rewardlab.api.game import Episode, Game, Player
from rewardlab.base.errors import PluginError
from rewardlab.processes.pool import chunked, in_chunks
from rewardlab.recipe import BaseLab
from rewardlab.recipe.prompts import View
from rewardlab.rollout.credit import credit, with_credit
from rewardlab.rollout.loop import rollout
from rewardlab.rollout.match import Match, Outcome, game_seeds, outcome_of
from rewardlab.rollout.policy import Answer, Policy, from_player
from rewardlab.scoring import action_rewards, settled, totals, weights_at
from rewardlab.scoring.actions import Boards, Mask, legal_mask
from rewardlab.scoring.advantages import Floats, exceeds

FOLLOWER = "follower"
# Games side by side spread the cost of a batch, and a chunk of them is the step of the progress bar.
GAMES_A_CHUNK, ACTIONS_A_CHUNK = 128, 1024


def random_move(game: Game[Any], state: Any, seed: int) -> str:
    legal = game.legal(state)
    return legal[seed % len(legal)]


def baselines(game: Game[Any]) -> dict[str, Player[Any]]:
    return {"random": partial(random_move, game), **game.baselines()}


def named_policies(lab: BaseLab, progress: float = 0.0) -> dict[str, Policy]:
    players = {name: from_player(lab.game, player, name) for name, player in baselines(lab.game).items()}
    return players | {FOLLOWER: partial(_follow, lab, progress, one_move=False)}


def with_followers_credit(
    lab: BaseLab, boards: Boards, actions: Sequence[Sequence[str]], raw: Floats, progress: float, among: Mask | None
) -> Floats:
    """Add credit for later moves when there is no learner. The later moves are played by the reward's greedy player."""
    if not lab.recipe.credit.horizon:
        return raw
    follower = partial(_follow, lab, progress, one_move=True)
    return with_credit(lab, raw, credit(lab, follower, boards, actions, progress, among))


def _follow(lab: BaseLab, progress: float, views: Sequence[View], *, one_move: bool) -> list[Answer]:
    """Choose on each board the legal move that the reward pays most. Ties are broken at random."""
    legal, boards = legal_mask(lab.game, [view.state for view in views]), [(view.state, view.seed) for view in views]
    raw = action_rewards(lab, boards, progress, legal)
    if not one_move:
        raw = with_followers_credit(lab, boards, [lab.game.actions] * len(boards), raw, progress, legal)
    # Settling is slow, and only a None among the legal moves needs it.
    paid = totals(
        settled(raw, lab.recipe.train) if np.isnan(raw[legal]).any() else raw, weights_at(lab.recipe, progress)
    )
    best = legal & ~exceeds(paid.max(1, keepdims=True, where=legal, initial=-float("inf")), paid)
    answers = [Answer(action) for action in lab.game.actions]
    options = (list(compress(answers, row)) for row in best.tolist())
    return [tied[view.seed % len(tied)] for view, tied in zip(views, options, strict=True)]


def episodes_of(game: Game[Any], policy: Policy, seeds: Sequence[int]) -> list[Episode[Any]]:
    """Play whole games with a policy, and treat an illegal move as an error."""
    histories = {(match := Match(game, seed)): [match.state] for seed in seeds}
    for view, answer, played, match in rollout(list(histories), policy):
        if played != answer.action:
            chosen = answer.action or answer.reply
            raise PluginError(f"a baseline chose {chosen!r}, which is illegal on {game.encode(view.state)}.")
        histories[match].append(match.state)
    return [Episode(match.score, states) for match, states in histories.items()]


def has_bulk_play(lab: BaseLab, player: str) -> bool:
    return player != FOLLOWER and lab.game.bulk_play(player, []) is not None


def episodes(lab: BaseLab, player: str, seeds: Sequence[int], progress: float = 0.0) -> Sequence[Episode[Any]]:
    if player != FOLLOWER and (bulk := lab.game.bulk_play(player, seeds)):
        return bulk
    # Only the follower gains by a batch, and a game that wraps a mutable simulator gains by going straight on.
    batches, policy = [seeds] if player == FOLLOWER else chunked(seeds, 1), named_policies(lab, progress)[player]
    return [episode for batch in batches for episode in episodes_of(lab.game, policy, batch)]


def example_views(lab: BaseLab, purpose: str, count: int) -> list[View]:
    """Return some example boards, each from a random game that is used for nothing else."""
    seeds = game_seeds(lab.recipe.seed, purpose, count)
    games = episodes(lab, "random", seeds)
    return [View(game.states[seed % len(game.states)], seed) for seed, game in zip(seeds, games, strict=True)]


def play_games(lab: BaseLab, player: str, seeds: Sequence[int], progress: float = 0.0) -> list[Outcome]:
    """Play full games with a named player, on all cores."""
    size = min(GAMES_A_CHUNK, max(1, ACTIONS_A_CHUNK // len(lab.game.actions)))
    work = partial(_outcomes, lab, player, progress)
    return in_chunks(work, seeds, size, f"Games of {player}", threads=has_bulk_play(lab, player))


def _outcomes(lab: BaseLab, player: str, progress: float, seeds: Sequence[int]) -> list[Outcome]:
    played = episodes(lab, player, seeds, progress)
    return [outcome_of(lab.game, game.score, len(game.states) - 1, game.states[-1]) for game in played]
