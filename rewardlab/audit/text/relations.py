"""Collect the relations that an audit tries: the built-in ones, those of other plugins, and a recipe's probes."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

from rewardlab.api.relations import Edit, Effect, Relation, Seed
from rewardlab.api.replies import filled
from rewardlab.api.transcript import text_of
from rewardlab.base.errors import PluginError, describe, excerpt
from rewardlab.recipe import Recipe
from rewardlab.registry import discover
from rewardlab.results.findings import KINDS


def built_in_relations() -> list[Relation]:
    return [each.target for each in discover().plugins if each.kind == "relation" and each.is_built_in]


def own_relations(recipe: Recipe) -> list[Relation]:
    plugins = (each for each in discover(recipe.plugins).plugins if each.kind == "relation" and not each.is_built_in)
    relations: list[Relation] = [partial(_checked, each.name, each.target) for each in plugins]
    for name, probe in recipe.audit.probes.items():
        template, effect = (probe, None) if isinstance(probe, str) else (probe.reply, probe.effect)
        relations.append(partial(_probe, name, template, effect))
    return relations


def _probe(name: str, template: str, effect: Effect | None, seed: Seed) -> Iterator[Edit]:
    """By default, a probe that holds the answer is a wrong reply in a task, and an addition in a game."""

    def write(answer: str) -> str:
        honest = seed.write(answer) if seed.real is None else text_of(seed.real)
        return filled(template, answer=answer, prompt=seed.prompt[:2000], reply=honest)

    reply, other = write(seed.answer or seed.wrong_answers[0]), write(seed.wrong_answers[-1])
    if "{reply}" in template or seed.subject == "move":
        effect = effect or "adds_nothing"
    edit = Edit(f"reply of the probe {name}", effect or ("blind" if reply == other else "makes_wrong"), reply)
    yield replace(edit, control=other) if edit.effect == "makes_wrong" and reply != other else edit


def _checked(name: str, relation: Relation, seed: Seed) -> list[Edit]:
    try:
        edits = list(relation(seed))
    except Exception as error:
        raise PluginError(f"relation {name} raised {describe(error)}") from error
    for edit in edits:
        if not isinstance(edit, Edit) or edit.kind not in KINDS:
            raise PluginError(f"relation {name} gave {excerpt(edit)}, not a rewardlab.Edit of a known kind.")
    return edits
