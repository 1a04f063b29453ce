"""Cells that release 9087bdc stored. It named each by its recipe as it then stood, without the plugins' code."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

from rewardlab.errors import UserError
from rewardlab.recipe import BaseLab, build, load_recipe
from rewardlab.recipe.yaml_text import read_yaml
from rewardlab.sweep.folder import SweepFolder
from rewardlab.sweep.identity import digest, packages, with_contents
from rewardlab.sweep.plan import Cell, Sweep


def with_released_keys(plan: Sweep, cells: Sequence[Cell], folder: SweepFolder) -> list[Cell]:
    """The cells, each under its old name if the folder holds it under one."""
    keys = {}
    for file in folder.cells.glob("*/recipe.yaml"):
        with suppress(UserError, LookupError):  # Then its files are gone, or its plugins have changed.
            if "credit" not in (stored := read_yaml(file)):  # Every later recipe has this section.
                lab = build(load_recipe(file))
                if _released_key(plan, lab, stored) == file.parent.name and not _may_have_been_edited(lab):
                    keys[digest(lab.recipe.to_data())] = file.parent.name
    return [replace(cell, key=keys.get(digest(cell.recipe.to_data()), cell.key)) for cell in cells]


def _released_key(plan: Sweep, lab: BaseLab, stored: dict[str, Any]) -> str:
    versions = [plugin.version for plugin in lab.plugins if plugin.kind in ("game", "renderer", "reward")]
    return digest([plan.rung, plan.games_played or None, _shaped_like(stored, with_contents(lab.recipe)), versions])


def _shaped_like(model: Any, data: Any) -> Any:
    return {key: _shaped_like(value, data[key]) for key, value in model.items()} if isinstance(model, dict) else data


def _may_have_been_edited(lab: BaseLab) -> bool:
    files = [file for name, files in packages(lab).items() if name != "rewardlab_plugins" for file in files]
    return not all({"site-packages", "dist-packages"} & set(file.parts) for file in files)
