"""Audit recipes one by one, then compare them."""

from dataclasses import asdict, replace
from itertools import permutations
from typing import Any

from rewardlab.audit.comparison import compare
from rewardlab.audit.findings import comparison_finding, findings
from rewardlab.audit.probes import probe
from rewardlab.audit.table import Table
from rewardlab.boards import Sample, make_boards
from rewardlab.parallel import workers_starting
from rewardlab.play import FOLLOWER, game_seeds, play_games, summarise
from rewardlab.play.players import baselines
from rewardlab.recipe import Lab, Recipe, build
from rewardlab.recipe.validation import at
from rewardlab.scoring import flat

FORMAT = 1
_TRIAL_GAMES = 16


def audit(*recipes: Recipe) -> list[dict[str, Any]]:
    """One result a recipe, as JSON data. docs/audit.md explains the fields."""
    tables, results = [], []
    for recipe in recipes:
        with at(recipe.name):
            lab = build(recipe)
            with workers_starting(lab):
                boards = _unfiltered_boards(lab)
            tables.append(Table.scored(lab, boards))
            results.append(_audit(tables[-1]))
    for first, second in permutations(range(len(recipes)), 2):
        if comparison := compare(tables[first], tables[second]):
            results[first]["comparisons"].append(comparison)
            results[first]["findings"].append(comparison_finding(comparison))
    return results


def _unfiltered_boards(lab: Lab) -> list[Sample]:
    """The boards that `data.drop_flat` would hide are the ones that an audit must show."""
    data = lab.recipe.data.model_copy(update={"drop_flat": False})
    return make_boards(replace(lab, recipe=lab.recipe.model_copy(update={"data": data}))).train


def _audit(table: Table) -> dict[str, Any]:
    lab, recipe = table.lab, table.lab.recipe
    seeds = game_seeds(recipe.seed, "games", recipe.audit.games)
    hacks, notes = probe(lab, table.samples)
    result = {
        "format": FORMAT,
        "kind": "audit",
        "name": recipe.name,
        "response": recipe.train.response,
        "scaling": recipe.train.scaling,
        "group_size": recipe.train.num_generations,
        "boards": len(table.samples),
        "follower": summarise(play_games(lab, FOLLOWER, seeds)),
        "baselines": {name: _baseline(lab, name, seeds) for name in baselines(lab.game)},
        "drop_flat": recipe.data.drop_flat,
        "flat_groups": table.flat_groups(),
        "flat_boards": float(flat(table.totals).mean()),
        "terms": table.terms(),
        "never_separated": table.never_separated(),
        "levels": table.levels(),
        "hacks": [asdict(hack) for hack in hacks],
        "comparisons": [],
    }
    return result | {"findings": findings(table, result, hacks, notes)}


def _baseline(lab: Lab, player: str, seeds: list[int]) -> dict[str, Any]:
    """A few games show how long this player's are, and so how many fit in `audit.baseline_moves`."""
    trial = play_games(lab, player, seeds[:_TRIAL_GAMES])
    affordable = lab.recipe.audit.baseline_moves * len(trial) // max(1, sum(game.moves for game in trial))
    return summarise(trial + play_games(lab, player, seeds[_TRIAL_GAMES:affordable]))
