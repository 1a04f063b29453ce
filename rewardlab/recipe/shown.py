"""A resolved recipe as YAML for people to read."""

from collections.abc import Mapping
from copy import deepcopy
from typing import Any

from rewardlab.recipe.schema import Recipe
from rewardlab.recipe.yaml_text import dump_yaml

_FOR_GAMES = (
    *("renderer", "credit", "rehearse", "data.drop_flat", "data.augment", "data.source", "data.round_steps"),
    *("train.legal_only", "train.legality_coef", "audit.games", "audit.baseline_moves"),
    *("eval.games", "eval.greedy", "eval.illegal", "tune"),
)


def shown_recipe(recipe: Mapping[str, Any]) -> str:
    """Format a recipe as YAML. For a task, leave out the keys that only games read."""
    shown = deepcopy(dict(recipe))
    for key in _FOR_GAMES if shown.get("task") else ():
        section, _, name = key.rpartition(".")
        (shown.get(section, {}) if section else shown).pop(name, None)
    return dump_yaml(shown)


def without_defaults(recipe: Mapping[str, Any]) -> dict[str, Any]:
    """Leave out of a recipe's data its name, and every key that has its default."""

    def changes(data: Mapping[str, Any], defaults: Mapping[str, Any]) -> dict[str, Any]:
        return {
            key: changes(value, defaults[key]) if isinstance(value, dict) and defaults.get(key) else value
            for key, value in data.items()
            if key not in defaults or value != defaults[key]
        }

    return changes(recipe, Recipe(name=recipe["name"]).to_data())
