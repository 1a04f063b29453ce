"""From a file or a shipped name, with overrides, to a recipe with every default filled in."""

from collections.abc import Sequence
from pathlib import Path

from rewardlab.errors import UserError, did_you_mean
from rewardlab.recipe.lab import build
from rewardlab.recipe.layers import Layer, parse_override, spelt_out, stacked
from rewardlab.recipe.schema import Recipe
from rewardlab.recipe.validation import at, validated
from rewardlab.recipe.yaml_text import read_yaml

_PACKAGE = Path(__file__).parents[1]
# A wheel holds the recipes. An editable install finds them in the checkout.
SHIPPED = _PACKAGE / "shipped" if (_PACKAGE / "shipped").is_dir() else _PACKAGE.parent / "recipes"


def load_recipe(source: str | Path, overrides: Sequence[str] = ()) -> Recipe:
    """Load a recipe file, a shipped recipe's name or a run folder's recipe.

    Overrides read `train.steps=5`. Raises UserError for any fault that shows without a model.
    """
    data = overridden(read_layers(locate(str(source), Path())), overrides, Path())
    with at(str(source)):
        return build(validated(Recipe, data)).recipe


def read_layers(path: Path) -> Layer:
    """A recipe file over its parents, unchecked."""
    return {"name": path.stem} | _with_parents(path, ())


def overridden(data: Layer, overrides: Sequence[str], folder: Path) -> Layer:
    """`data` with the overrides, whose paths are relative to `folder`."""
    for override in overrides:
        layer = spelt_out(parse_override(override), folder)
        data = stacked(data, layer, whole_rewards=override.partition("=")[0].strip() == "rewards")
    return data


def locate(source: str, folder: Path, shipped: Path = SHIPPED, besides: Path | None = None) -> Path:
    """A file relative to `folder`, or else a shipped one of that name."""
    local = folder / Path(source).expanduser()
    candidates = [local, local / "recipe.yaml", local.parent / f"{local.name}.yaml"]
    if Path(source).name == source:
        candidates += [shipped / source, shipped / f"{source}.yaml"]
    for path in candidates:
        if path.is_file() and path.resolve() != besides:
            return path
    names = sorted(path.stem for path in shipped.glob("*.yaml"))
    hint = did_you_mean(Path(source).stem, names) or f" Shipped: {', '.join(names)}."
    raise UserError(f"{source}: no such file.{hint}")


def _with_parents(path: Path, children: tuple[Path, ...]) -> Layer:
    if path.resolve() in children:
        raise UserError(f"{path}: it extends itself, through {children[-1].name}.")
    layer = read_yaml(path)
    parent = layer.pop("extends", None)
    with at(str(path)):
        layer = spelt_out(layer, path.parent)
        if parent is None:
            return layer
        if not isinstance(parent, str):
            raise UserError("extends: must name one recipe.")
        with at("extends"):
            # A user's smoke.yaml may extend the shipped smoke.
            found = locate(parent, path.parent, besides=None if Path(parent).suffix else path.resolve())
            inherited = _with_parents(found, (*children, path.resolve()))
    inherited.pop("name", None)
    return stacked(inherited, layer, whole_rewards=True)
