"""Audit recipes one by one, then compare them."""

from dataclasses import asdict, replace
from itertools import permutations

from rewardlab.api.faults import at
from rewardlab.audit.comparison import compare
from rewardlab.audit.findings import comparison_finding, findings, findings_at_both_ends
from rewardlab.audit.probes import probe
from rewardlab.audit.scores import ActionScores
from rewardlab.boards import Sample, make_boards
from rewardlab.parallel import workers_starting
from rewardlab.recipe import BaseLab, Recipe, build
from rewardlab.results import Audit, Games
from rewardlab.rollout import FOLLOWER, game_seeds, group_terms, play_games, summarise
from rewardlab.rollout.dependence import changes_with_progress
from rewardlab.rollout.players import baselines

FORMAT = 1
_TRIAL_GAMES = 16


def audit(*recipes: Recipe) -> list[Audit]:
    """One result a recipe. docs/audit.md explains the fields."""
    scores, results = [], []
    for recipe in recipes:
        with at(recipe.name):
            lab = build(recipe)
            with workers_starting(lab):
                boards = _unfiltered_boards(lab)
            scores.append(ActionScores.of(lab, boards, 0.0))
            seeds = game_seeds(recipe.seed, "games", recipe.audit.games)
            others = {name: _baseline(lab, name, seeds) for name in baselines(lab.game)}
            results.append(result := _audit(scores[-1], seeds, others))
            if changes_with_progress(lab):
                end = _audit(ActionScores.of(lab, boards, 1.0), seeds, others)
                both = findings_at_both_ends(result.findings, end.findings)
                result.update(end=end, hacks=result.hacks + end.hacks, findings=both)
    for first, second in permutations(range(len(recipes)), 2):
        if comparison := compare(scores[first], scores[second]):
            results[first].comparisons.append(comparison)
            results[first].findings.append(comparison_finding(comparison))
    return results


def _unfiltered_boards(lab: BaseLab) -> list[Sample]:
    """The boards that `data.drop_flat` would hide are the ones that an audit must show."""
    data = lab.recipe.data.model_copy(update={"drop_flat": False})
    return make_boards(replace(lab, recipe=lab.recipe.model_copy(update={"data": data}))).train


def _audit(scores: ActionScores, seeds: list[int], others: dict[str, Games]) -> Audit:
    lab, recipe = scores.lab, scores.lab.recipe
    hacks, notes = probe(lab, scores.samples, scores.progress)
    # With credit, each move of the follower costs as much as this many.
    seeds = seeds[: max(_TRIAL_GAMES, len(seeds) // max(1, recipe.credit.horizon * recipe.credit.rollouts))]
    result = Audit(
        format=FORMAT,
        kind="audit",
        name=recipe.name,
        recipe=recipe.to_data(),
        response=recipe.train.response,
        scaling=recipe.train.scaling,
        group_size=recipe.train.num_generations,
        credit=recipe.credit.model_dump(),
        group_terms=list(group_terms(lab)),
        boards=len(scores.samples),
        follower=summarise(play_games(lab, FOLLOWER, seeds, scores.progress)),
        baselines=others,
        drop_flat=recipe.data.drop_flat,
        flat_groups=scores.flat_groups(),
        flat_boards=scores.flat_boards(),
        terms=scores.terms(),
        never_separated=scores.never_separated(),
        levels=scores.levels(),
        hacks=[asdict(hack) for hack in hacks],
        comparisons=[],
        findings=[],
        end=None,
    )
    result.findings.extend(findings(scores, result, hacks, notes))
    return result


def _baseline(lab: BaseLab, player: str, seeds: list[int]) -> Games:
    """A few games show how long this player's are, and so how many fit in `audit.baseline_moves`."""
    trial = play_games(lab, player, seeds[:_TRIAL_GAMES])
    affordable = lab.recipe.audit.baseline_moves * len(trial) // max(1, sum(game.moves for game in trial))
    return summarise(trial + play_games(lab, player, seeds[_TRIAL_GAMES:affordable]))
