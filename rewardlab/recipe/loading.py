"""Load a recipe from a file or a shipped name, apply overrides, and fill in every default."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from rewardlab.api.faults import at
from rewardlab.base.credentials import remember, with_secrets
from rewardlab.base.errors import UserError, did_you_mean
from rewardlab.recipe.lab import build
from rewardlab.recipe.layers import expanded, parse_override, stacked
from rewardlab.recipe.misplaced import check_places
from rewardlab.recipe.paths import Layer
from rewardlab.recipe.schema import Recipe
from rewardlab.recipe.validation import validated
from rewardlab.recipe.yaml_text import read_yaml

Source = str | Path | Mapping[str, Any]

_PACKAGE = Path(__file__).parents[1]
# A wheel holds the recipes. An editable install finds them in the checkout.
SHIPPED = _PACKAGE / "shipped" if (_PACKAGE / "shipped").is_dir() else _PACKAGE.parent / "recipes"
_BESIDE_A_STORED_RECIPE = ("run.sqlite", "rehearsal.json", "dataset.json", "log.txt")


def load_recipe(source: Source, overrides: Sequence[str] = (), *, rewards: Mapping[str, Any] | None = None) -> Recipe:
    """Load a recipe file, a shipped recipe's name, a run folder's recipe, or a dict of what a file would hold.

    `rewards` replaces the recipe's, and may hold functions. Overrides come last, and read `train.steps=5`.
    Raises UserError for any fault that shows without a model.
    """
    if isinstance(source, Mapping):
        place = str(source.get("name", "recipe"))
        data = _with_parents(dict(source), Path("<dict>"), ())
    else:
        place, data = str(source), read_layers(locate(str(source), Path()))
    if rewards is not None:
        data = stacked(data, expanded({"rewards": rewards}, Path()), whole_rewards=True)
    data = overridden(data, [overrides] if isinstance(overrides, str) else overrides, Path())
    with at(place):
        remember([data := with_secrets(data), dict(os.environ)])
        check_places(data)
        return build(validated(Recipe, data)).recipe


def read_layers(path: Path) -> Layer:
    """Read a recipe file and merge it over the recipes that it extends, without validating it."""
    return {"name": path.stem} | _with_parents(read_recipe(path), path, ())


def read_recipe(path: Path) -> Layer:
    """Read one file. In a folder that a release before 0.2 stored, a term may name its function with the key `trl`."""
    data = read_yaml(path)
    if path.name == "recipe.yaml" and any((path.parent / name).exists() for name in _BESIDE_A_STORED_RECIPE):
        for term in (term for term in data.get("rewards", {}).values() if term and "trl" in term):
            term["function"] = term.pop("trl")
    return data


def overridden(data: Layer, overrides: Sequence[str], folder: Path) -> Layer:
    """Apply `KEY=VALUE` overrides to a recipe's data. Paths in them are relative to `folder`."""
    for override in overrides:
        layer = expanded(parse_override(override), folder)
        data = stacked(data, layer, whole_rewards=override.partition("=")[0].strip() == "rewards")
    return data


def locate(source: str, folder: Path, shipped: Path = SHIPPED, besides: Path | None = None) -> Path:
    """Find a recipe's file relative to `folder`, or else among the shipped recipes."""
    local = folder / Path(source).expanduser()
    candidates = [local, local / "recipe.yaml", local.parent / f"{local.name}.yaml"]
    if Path(source).name == source:
        candidates += [shipped / source, shipped / f"{source}.yaml"]
    for path in candidates:
        if path.is_file() and path.resolve() != besides:
            return path
    names = sorted(path.stem for path in shipped.glob("*.yaml"))
    beside = [path.name for path in local.parent.glob("*.y*ml") if path.resolve() != besides]
    hint = did_you_mean(local.name, beside) or did_you_mean(local.stem, names) or f" Shipped: {', '.join(names)}."
    raise UserError(f"{source}: no such file.{hint}")


def _with_parents(layer: Layer, path: Path, children: tuple[Path, ...]) -> Layer:
    if path.resolve() in children:
        raise UserError(f"{path}: it extends itself, through {children[-1].name}.")
    parent = layer.pop("extends", None)
    with at(str(path)):
        if path.parent == SHIPPED and "start_from" in layer:  # The user's own run, and none inside the package.
            layer["start_from"] = Path(layer["start_from"]).resolve()
        layer = expanded(layer, path.parent)
        if parent is None:
            return layer
        if not isinstance(parent, str | Path):
            raise UserError("extends: must name one recipe.")
        with at("extends"):
            # A user's smoke.yaml may extend the shipped smoke.
            found = locate(str(parent), path.parent, besides=None if Path(parent).suffix else path.resolve())
            inherited = _with_parents(read_recipe(found), found, (*children, path.resolve()))
    inherited.pop("name", None)
    return stacked(inherited, layer, whole_rewards=True)
