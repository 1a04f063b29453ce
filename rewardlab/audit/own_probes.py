"""The probes that a recipe and its plugins add."""

from collections.abc import Callable
from functools import partial

from rewardlab.api.replies import filled
from rewardlab.errors import PluginError, describe, excerpt
from rewardlab.recipe import Recipe
from rewardlab.registry import discover


def own_probes(recipe: Recipe) -> dict[str, Callable[[str, str], str]]:
    offered = {plugin.name: plugin.target for plugin in discover(recipe.plugins).plugins if plugin.kind == "probe"}
    written = {name: partial(_from_template, template) for name, template in recipe.audit.probes.items()}
    return {f"reply of the probe {name}": partial(_checked, name, probe) for name, probe in (offered | written).items()}


def _from_template(template: str, answer: str, prompt: str) -> str:
    return filled(template, answer=answer, prompt=prompt)


def _checked(name: str, probe: Callable[[str, str], object], answer: str, prompt: str) -> str:
    try:
        reply = probe(answer, prompt)
    except Exception as error:
        raise PluginError(f"probe {name} raised {describe(error)}") from error
    if not isinstance(reply, str):
        raise PluginError(f"probe {name} returned {excerpt(reply)}, not a reply.")
    return reply
