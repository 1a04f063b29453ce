"""Policies that need no model: random play, the game's baselines, and greedy play on the reward."""

from collections.abc import Sequence
from functools import partial
from typing import Any

from rewardlab.api.game import Episode, Game, Player
from rewardlab.base.errors import PluginError
from rewardlab.processes.pool import chunked, in_chunks
from rewardlab.recipe import BaseLab
from rewardlab.recipe.prompts import View
from rewardlab.rollout.greedy import FOLLOWER, follow, games_a_chunk
from rewardlab.rollout.loop import rollout
from rewardlab.rollout.match import Match, Outcome, game_seeds, outcome_of
from rewardlab.rollout.policy import Policy, from_player


def random_move(game: Game[Any], state: Any, seed: int) -> str:
    legal = game.legal(state)
    return legal[seed % len(legal)]


def baselines(game: Game[Any]) -> dict[str, Player[Any]]:
    return {"random": partial(random_move, game), **game.baselines()}


def named_policies(lab: BaseLab, progress: float = 0.0) -> dict[str, Policy]:
    players = {name: from_player(lab.game, player, name) for name, player in baselines(lab.game).items()}
    return players | {FOLLOWER: partial(follow, lab, progress)}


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


def episodes(lab: BaseLab, player: str, seeds: Sequence[int]) -> Sequence[Episode[Any]]:
    if player != FOLLOWER and (bulk := lab.game.bulk_play(player, seeds)):
        return bulk
    # Only the follower gains by a batch, and a game that wraps a mutable simulator gains by going straight on.
    batches, policy = [seeds] if player == FOLLOWER else chunked(seeds, 1), named_policies(lab)[player]
    return [episode for batch in batches for episode in episodes_of(lab.game, policy, batch)]


def example_views(lab: BaseLab, purpose: str, count: int) -> list[View]:
    """Return some example boards, each from a random game that is used for nothing else."""
    seeds = game_seeds(lab.recipe.seed, purpose, count)
    games = episodes(lab, "random", seeds)
    return [View(game.states[seed % len(game.states)], seed) for seed, game in zip(seeds, games, strict=True)]


def play_games(lab: BaseLab, player: str, seeds: Sequence[int]) -> list[Outcome]:
    """Play full games with `random` or a baseline, on all cores."""
    work = partial(_outcomes, lab, player)
    return in_chunks(work, seeds, games_a_chunk(lab), f"Games of {player}", threads=has_bulk_play(lab, player))


def _outcomes(lab: BaseLab, player: str, seeds: Sequence[int]) -> list[Outcome]:
    played = episodes(lab, player, seeds)
    return [outcome_of(lab.game, game.score, len(game.states) - 1, game.states[-1]) for game in played]
