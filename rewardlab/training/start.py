"""The earlier run that `start_from` names."""

from pathlib import Path

from rewardlab.api.faults import at
from rewardlab.base.errors import UserError
from rewardlab.recipe import Recipe
from rewardlab.recipe.layers import flattened
from rewardlab.recipe.loading import SHIPPED
from rewardlab.recipe.training_keys import Model
from rewardlab.recipe.yaml_text import read_yaml
from rewardlab.runlog import RunFolder

# What decides the adapter's shape, or the meaning of its inputs.
_MUST_MATCH = {"name", "layers", "freeze_tower", "tower_by_cell", "cells_apart", "standardise", "lora"}


def missing_start(recipe: Recipe) -> str | None:
    """Say which shipped recipe to run first, if `start_from` names that recipe's folder and the folder does not exist
    yet.
    """
    path = recipe.start_from
    if path and not path.exists() and path.parent.name == "runs" and (SHIPPED / f"{path.name}.yaml").is_file():
        return f"{path} does not exist yet. Run `rewardlab run {path.name}` first, or give start_from=ITS_FOLDER."
    return None


def starting_adapter(recipe: Recipe) -> Path | None:
    if recipe.start_from is None:
        return None
    with at("start_from"):
        folder = RunFolder.existing(recipe.start_from)
        earlier = Model.model_validate(read_yaml(folder.recipe_file)["model"])
        theirs, ours = (flattened(model.model_dump(include=_MUST_MATCH)) for model in (earlier, recipe.model))
        for key in (key for key in ours if ours[key] != theirs[key]):
            raise UserError(f"model.{key} is {theirs[key]} in {folder.path}, and {ours[key]} here.")
        if not folder.summary():
            raise UserError(f"{folder.path}: the run has not finished. Resume it first.")
        return folder.adapter
