"""Build the reasoner plugin that `train.warmup.reasoning` names."""

from typing import Any

from rewardlab.api.faults import at
from rewardlab.api.reasoner import Reasoner
from rewardlab.base.errors import UserError
from rewardlab.recipe.schema import Recipe
from rewardlab.registry import discover


def reasoner_of(recipe: Recipe) -> Reasoner[Any] | None:
    if (name := recipe.train.warmup.reasoning) is None:
        return None
    with at("train.warmup.reasoning"):
        plugin = discover(recipe.plugins).find("reasoner", name)
        if plugin.game not in (None, recipe.plugin_scope):
            raise UserError(f"{name} is for {plugin.game}, not {recipe.domain.use}.")
    reasoner: Reasoner[Any] = plugin.target()
    return reasoner
