"""Rehearsals of several recipes, paired by seed."""

from collections import Counter

from rewardlab.errors import UserError
from rewardlab.recipe import Recipe, build
from rewardlab.rehearse.runner import rehearse
from rewardlab.results import Comparison
from rewardlab.results.ranking import conclusion, rank

FORMAT, METRIC = 1, "mean score"


def compare(*recipes: Recipe) -> Comparison:
    """Rehearse each recipe, and rank them by their learners' scores in the same full games."""
    shared = [{"game": build(r).recipe.game, "seed": r.seed, "rehearse.seeds": r.rehearse.seeds} for r in recipes]
    for recipe, own in zip(recipes, shared, strict=True):
        for key in (key for key in own if own[key] != shared[0][key]):
            raise UserError(f"{recipe.name}: {key} differs from {recipes[0].name}'s, so their scores cannot be paired.")
    seen, rehearsals = Counter[str](), []
    for recipe in recipes:
        rehearsals.append(rehearse(recipe.model_copy(update={"name": recipe.name + "'" * seen[recipe.name]})))
        seen[recipe.name] += 1
    ranking = rank({each.name: {seed["seed"]: seed["mean_score"] for seed in each.seeds} for each in rehearsals})
    return Comparison(
        format=FORMAT,
        kind="comparison",
        rehearsals=rehearsals,
        metric=METRIC,
        ranking=ranking,
        conclusion=conclusion(ranking, METRIC),
    )
