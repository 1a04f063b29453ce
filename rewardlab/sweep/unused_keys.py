"""Keys that a sweep's command never reads. A grid that varies one would rank identical cells."""

import re
from collections.abc import Sequence

from rewardlab.base.errors import UserError
from rewardlab.recipe import Recipe
from rewardlab.recipe.schema import Rehearse
from rewardlab.recipe.training_keys import Train

_TRAINER = r"train\.(?!response|legal_only|num_generations|scale_rewards|multi_objective_aggregation)"
_UNUSED = {
    "audit": rf"{_TRAINER}|(model|prompt|renderer|rehearse|eval|check|start_from|continual)\b",
    "rehearse": rf"(?!train\.legality_coef){_TRAINER}|(model|prompt|audit|eval|check|rehearse\.seeds)\b",
    "run": r"(audit|rehearse|check)\b",
}
_GIVEN_TO_TRL_FUNCTIONS = r"prompt\b|model\.name|train\.steps"


def check_used(keys: Sequence[str], rung: str, recipes: Sequence[Recipe]) -> None:
    """Refuse `keys`, which one entry of the grid varies, if the rung reads none of them."""
    if not keys or not all(_is_unused(key, rung, recipe) for key in keys for recipe in recipes):
        return
    key, (section, _, name) = keys[0], keys[0].partition(".")
    twin = {("train", "rehearse"): "rehearse", ("rehearse", "run"): "train"}.get((section, rung))
    if key == "rehearse.seeds":
        way_out = "List seeds under `seeds`."
    elif twin and name in Train.model_fields.keys() & Rehearse.model_fields.keys():
        way_out = f"Use {twin}.{name}."
    elif rungs := [other for other in _UNUSED if not _is_unused(key, other, recipes[0])]:
        way_out = f"Set rung: {rungs[0]}."
    else:
        way_out = "Take it out of the grid."
    raise UserError(f"grid.{key}: `{rung}` does not read it, so the variants would be the same. {way_out}")


def _is_unused(key: str, rung: str, recipe: Recipe) -> bool:
    if re.match(_GIVEN_TO_TRL_FUNCTIONS, key) and any(term.function for term in recipe.rewards.values()):
        return False
    if rung == "rehearse" and re.match(r"renderer\b", key):
        return recipe.rehearse.learner.use == "table"  # It reads the board itself.
    return bool(re.match(_UNUSED[rung], key))
