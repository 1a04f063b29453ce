"""Recognise the finished cells of a sweep that an earlier release stored, whose hashes were computed differently."""

import json
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

from rewardlab.base.errors import UserError
from rewardlab.recipe import BaseLab, Recipe, build, load_recipe
from rewardlab.recipe.yaml_text import read_yaml
from rewardlab.sweep.folder import SweepFolder
from rewardlab.sweep.identity import code_digests, digest, packages, start_digest, with_contents
from rewardlab.sweep.plan import Cell, Sweep

_PLUGINS_OF_A0265B5 = {"rewardlab_plugins": "1191bb1ea8f1f0332e918b230bfaba3b822d063204f1576c15777d58196c570a"}


def with_released_keys(plan: Sweep, cells: Sequence[Cell], folder: SweepFolder) -> list[Cell]:
    """Give each cell the key under which an earlier release has stored it in this folder, if it has."""
    keys, current = {}, {cell.key for cell in cells}
    for file in (file for file in folder.cells.glob("*/recipe.yaml") if file.parent.name not in current):
        with suppress(UserError, LookupError):  # Then its files are gone, or its plugins have changed.
            lab = build(load_recipe(file))
            then = _shaped_like(read_yaml(file), with_contents(lab.recipe))
            if file.parent.name in (_key_in_9087bdc(plan, lab, then), _key_in_a0265b5(plan, lab, then)):
                keys[_in_any_order(lab.recipe)] = file.parent.name
    return [replace(cell, key=keys.get(_in_any_order(cell.recipe), cell.key)) for cell in cells]


def _in_any_order(recipe: Recipe) -> str:
    """Serialise a recipe with sorted keys, so that the order of a plugin's options does not matter."""
    return json.dumps([list(recipe.rewards), recipe.to_data()], sort_keys=True)


def _key_in_9087bdc(plan: Sweep, lab: BaseLab, recipe: dict[str, Any]) -> str | None:
    """Compute a cell's key as the first release did, which left out the code of plugins."""
    versions = [plugin.version for plugin in lab.plugins if plugin.kind in ("game", "renderer", "reward")]
    return None if _may_have_been_edited(lab) else digest([plan.rung, plan.games_played or None, recipe, versions])


def _key_in_a0265b5(plan: Sweep, lab: BaseLab, recipe: dict[str, Any]) -> str:
    code, versions = code_digests(lab) | _PLUGINS_OF_A0265B5, [plugin.version for plugin in lab.plugins]
    inputs = digest([recipe | {"seed": None}, start_digest(lab), code, versions])
    return digest([plan.rung, plan.games_played, lab.recipe.seed, inputs])


def _shaped_like(model: Any, data: Any) -> Any:
    return {key: _shaped_like(value, data[key]) for key, value in model.items()} if isinstance(model, dict) else data


def _may_have_been_edited(lab: BaseLab) -> bool:
    files = [file for name, files in packages(lab).items() if name != "rewardlab_plugins" for file in files]
    return not all({"site-packages", "dist-packages"} & set(file.parts) for file in files)
