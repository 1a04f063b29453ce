"""Full games for several players, on the same seeds."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from statistics import fmean
from typing import Any

from rewardlab.api.replies import is_well_formed
from rewardlab.evaluation.contestants import Contestants
from rewardlab.play import RULE, Match, Responder, game_seeds, play_replies, summarise
from rewardlab.recipe import Lab
from rewardlab.scoring.measures import ci95
from rewardlab.terminal import progress

FORMAT = 1


def evaluate(
    run: str | Path,
    overrides: Sequence[str] = (),
    *,
    players: Sequence[str] = (),
    games: int = 16,
    greedy: bool = False,
) -> dict[str, Any]:
    """Let `players` (by default the run's model) play beside `random` and the game's baselines."""
    contestants = Contestants.of(run, overrides)
    lab = contestants.lab
    names = dict.fromkeys([*(players or [contestants.model]), "random", *lab.game.baselines()])
    for name in names:
        contestants.check(name)
    seeds = game_seeds(lab.recipe.seed, "games", games)
    results = {name: _play(lab, name, contestants.responder(name, greedy=greedy), seeds) for name in names}
    for result in results.values():
        leads = [ours - theirs for ours, theirs in zip(result["scores"], results["random"]["scores"], strict=True)]
        result |= {"over_random": fmean(leads), "over_random_ci95": ci95(leads)}
    return {
        "format": FORMAT,
        "kind": "eval",
        "name": lab.recipe.name,
        "rule": RULE,
        "greedy": greedy,
        "players": results,
    }


def _play(lab: Lab, name: str, respond: Responder, seeds: Sequence[int]) -> dict[str, Any]:
    game, matches = lab.game, [Match(lab.game, seed) for seed in seeds]
    actions: Counter[str | None] = Counter()
    illegal = malformed = 0
    with progress(f"Games of {name}", len(matches)) as advance:
        for move in play_replies(matches, respond):
            turn = move.turn
            actions[turn.action] += 1
            illegal += turn.action is not None and turn.after is None
            malformed += not is_well_formed(turn.completion, game.actions)
            advance(int(move.match.over), f"{actions.total():,} moves")
    moves = max(actions.total(), 1)
    return summarise([match.outcome() for match in matches]) | {
        "scores": [float(match.score) for match in matches],
        "illegal_rate": illegal / moves,
        "malformed_rate": malformed / moves,
        "unparsed_rate": actions[None] / moves,
        "action_mix": {action: actions[action] / moves for action in game.actions},
    }
