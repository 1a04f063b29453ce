"""Rehearsals of several recipes, paired by seed."""

import re
from collections import Counter
from contextlib import nullcontext
from pathlib import Path

from rewardlab.api.faults import at
from rewardlab.base.errors import UserError
from rewardlab.base.files import claimed, folder_name
from rewardlab.recipe import Recipe, build
from rewardlab.rehearse.runner import checked, rehearse
from rewardlab.results import FORMAT, Comparison
from rewardlab.results.ranking import LEAST_TRAINED_SEEDS, conclusion, rank
from rewardlab.runlog.rehearsals import OWN_FILES

METRIC = "mean score"


def compare(*recipes: Recipe, out: str | Path | None = None) -> Comparison:
    """Rehearse each recipe, and rank them by their learners' scores in the same full games.

    Each is saved in a folder of its own inside `out`.
    """
    shared = [{"game": build(r).recipe.game, "seed": r.seed, "rehearse.seeds": r.rehearse.seeds} for r in recipes]
    for recipe, own in zip(recipes, shared, strict=True):
        for key in (key for key in own if own[key] != shared[0][key]):
            raise UserError(f"{recipe.name}: {key} differs from {recipes[0].name}'s, so their scores cannot be paired.")
        with at(recipe.name):
            checked(recipe)
    names = [folder_name(f"{number}-{recipe.name}") for number, recipe in enumerate(recipes, 1)]
    seen, rehearsals = Counter[str](), []
    with claimed(Path(out), f"({'|'.join(map(re.escape, names))})(/({OWN_FILES}))?") if out else nullcontext():
        for name, recipe in zip(names, recipes, strict=True):
            renamed = recipe.model_copy(update={"name": recipe.name + "'" * seen[recipe.name]})
            rehearsals.append(rehearse(renamed, out and Path(out, name)))
            seen[recipe.name] += 1
    means, games = (
        {each.name: {seed["seed"]: seed[key] for seed in each.seeds} for each in rehearsals}
        for key in ("mean_score", "scores")
    )
    ranking = rank(means, games if recipes[0].rehearse.seeds >= LEAST_TRAINED_SEEDS else {})
    return Comparison(
        format=FORMAT,
        kind="comparison",
        rehearsals=rehearsals,
        metric=METRIC,
        ranking=ranking,
        conclusion=conclusion(ranking, METRIC),
    )
