"""Players that need no model: random, the game's baselines, and the reward's follower."""

from collections.abc import Sequence
from functools import partial
from typing import Any

from rewardlab.api.game import Episode, Game, Player
from rewardlab.errors import PluginError
from rewardlab.parallel import in_chunks
from rewardlab.play.match import Match, Outcome, outcome_of
from rewardlab.recipe import Lab
from rewardlab.scoring import score_actions
from rewardlab.scoring.advantages import exceeds

FOLLOWER = "follower"


def random_move(game: Game[Any], state: Any, seed: int) -> str:
    legal = game.legal(state)
    return legal[seed % len(legal)]


def follow(lab: Lab, state: Any, seed: int) -> str:
    """The legal move that the reward pays most, with ties broken at random."""
    legal = lab.game.legal(state)
    if len(legal) == 1:
        return legal[0]
    paid = [scored.total or 0.0 for scored in score_actions(lab, state, seed, legal)]
    most = max(paid)
    best = [action for action, total in zip(legal, paid, strict=True) if total == most or not exceeds(most, total)]
    return best[seed % len(best)]


def baselines(game: Game[Any]) -> dict[str, Player[Any]]:
    return {"random": partial(random_move, game), **game.baselines()}


def players(lab: Lab) -> dict[str, Player[Any]]:
    return {**baselines(lab.game), FOLLOWER: partial(follow, lab)}


def play_by_moves(game: Game[Any], player: Player[Any], seed: int) -> Episode[Any]:
    match = Match(game, seed)
    states = [match.state]
    while not match.over:
        action = player(match.state, match.player_seed)
        if action not in match.legal:
            raise PluginError(f"a baseline chose {action!r}, which is illegal on {game.encode(match.state)}.")
        match.advance(action)
        states.append(match.state)
    return Episode(match.score, states)


def has_bulk_play(lab: Lab, player: str) -> bool:
    return player != FOLLOWER and lab.game.bulk_play(player, []) is not None


def episodes(lab: Lab, player: str, seeds: Sequence[int]) -> Sequence[Episode[Any]]:
    bulk = None if player == FOLLOWER else lab.game.bulk_play(player, seeds)
    return bulk or [play_by_moves(lab.game, players(lab)[player], seed) for seed in seeds]


def play_games(lab: Lab, player: str, seeds: Sequence[int]) -> list[Outcome]:
    """A named player's games, on all cores."""
    size = max(1, len(seeds) // 64)
    work = partial(_outcomes, lab, player)
    return in_chunks(work, seeds, size, f"Games of {player}", threads=has_bulk_play(lab, player))


def _outcomes(lab: Lab, player: str, seeds: Sequence[int]) -> list[Outcome]:
    played = episodes(lab, player, seeds)
    return [outcome_of(lab.game, game.score, len(game.states) - 1, game.states[-1]) for game in played]
