"""Full games for several policies, on the same seeds and under one rule."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from statistics import fmean
from typing import Any

from rewardlab.api.replies import format_of
from rewardlab.base.stats import ci95
from rewardlab.base.terminal import progress
from rewardlab.recipe import BaseLab
from rewardlab.recipe.reasoners import reasoner_of
from rewardlab.results import FORMAT, Evaluation, PlayerGames
from rewardlab.rollout.loop import RULES, Illegal, rollout
from rewardlab.rollout.match import Match, game_seeds, summarise
from rewardlab.rollout.players import baselines, named_policies
from rewardlab.rollout.policy import Policy

TASK_RULE = "A reply in which the format finds no answer is wrong. pass@k is the chance of a right one among k."


def contest(
    lab: BaseLab, entrants: Mapping[str, Callable[[], Policy]], games: int, illegal: Illegal
) -> dict[str, PlayerGames]:
    """Play full games with each entrant, `random` and the game's baselines. Each is loaded only while it plays."""
    seeds, known = game_seeds(lab.recipe.seed, "games", games), named_policies(lab)
    players = {
        name: measure_games(lab, name, entrants[name]() if name in entrants else known[name], seeds, illegal)
        for name in dict.fromkeys([*entrants, *baselines(lab.game)])
    }
    for name, player in players.items():
        leads = [ours - theirs for ours, theirs in zip(player["scores"], players["random"]["scores"], strict=True)]
        player["over_random"], player["over_random_ci95"] = (
            fmean(leads),
            [0.0, 0.0] if name == "random" else ci95(leads),
        )
    return players


def evaluation(
    lab: BaseLab, players: dict[str, Any], illegal: Illegal | None, *, greedy: bool, model_played: bool
) -> Evaluation:
    """Build the result of `eval`. It lists the cuts to the language model only if that model was among the players."""
    return Evaluation(
        format=FORMAT,
        kind="eval",
        name=lab.recipe.name,
        recipe=lab.recipe.to_data(),
        illegal=illegal,
        rule=RULES[illegal] if illegal else TASK_RULE,
        greedy=greedy,
        model_cuts=lab.recipe.model.cuts if model_played else [],
        players=players,
    )


def measure_games(lab: BaseLab, name: str, policy: Policy, seeds: Sequence[int], illegal: Illegal) -> PlayerGames:
    game, reasoner, true_shares = lab.game, reasoner_of(lab.recipe), list[float]()
    matches = [Match(game, seed) for seed in seeds]
    actions: Counter[str | None] = Counter()
    replaced = malformed = 0
    replies, near_misses = format_of(game), list[str]()
    with progress(f"Games of {name}", len(matches)) as advance:
        for number, (view, answer, played, match) in enumerate(rollout(matches, policy, illegal), 1):
            actions[answer.action] += 1
            replaced += played != answer.action
            malformed += answer.reply is not None and not replies.is_well_formed(answer.reply)
            if answer.action is None and replies.is_near_miss(answer.reply or ""):
                near_misses.append(str(replies.answer_text(answer.reply or "")))
            if reasoner and answer.reply is not None:
                true_shares.append(reasoner.true_share(view.state, answer.reply))
            if match.over or number % len(matches) == 0:
                advance(int(match.over), f"{number:,} moves")
    moves = max(actions.total(), 1)
    result: PlayerGames = {
        **summarise([match.outcome() for match in matches]),  # type: ignore[typeddict-item]  # No lead over random yet.
        "scores": [float(match.score) for match in matches],
        "illegal_rate": (replaced - actions[None]) / moves,
        "malformed_rate": malformed / moves,
        "unparsed_rate": actions[None] / moves,
        "near_misses": len(near_misses),
        "near_miss": min(near_misses, key=len, default=None),
        "action_mix": {action: actions[action] / moves for action in game.actions},
    }
    if true_shares:
        result["true_claims"] = fmean(true_shares)
    return result
