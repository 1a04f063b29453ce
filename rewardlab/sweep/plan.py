"""A sweep file, and the cells that it stands for."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from hashlib import sha256
from itertools import product
from math import prod
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import Field

from rewardlab.api.faults import at
from rewardlab.errors import UserError
from rewardlab.recipe import Recipe, build
from rewardlab.recipe.layers import flattened, merged, parse_override
from rewardlab.recipe.loading import SHIPPED, locate, overridden, read_layers
from rewardlab.recipe.paths import with_files
from rewardlab.recipe.schema import Count, Rate, Section, Whole
from rewardlab.recipe.validation import validated
from rewardlab.recipe.yaml_text import read_yaml
from rewardlab.registry import files_beside
from rewardlab.training import validate

MAX_CELLS = 1000
# Stored sweeps may lack these keys. At their defaults they stay out of a cell's name, so that its result is kept.
_LATER_KEYS = {
    "prompt": ["chat_template"],
    "credit": ["horizon", "discount", "rollouts"],
    "model": ["layers", "tower_by_cell", "standardise"],
    "train": ["legal_only"],
    "eval": ["games", "greedy", "illegal"],
}


class Sweep(Section):
    recipe: str | None = None
    """The recipe that the grid varies, relative to the sweep file or shipped. The grid may list `recipe` instead."""
    rung: Literal["audit", "rehearse", "run"] = "rehearse"
    """What each cell does."""
    grid: dict[str, Annotated[list[Any], Field(min_length=1)]] = Field(min_length=1)
    """Values to try, by dotted key. Every combination is a variant."""
    overrides: dict[str, Any] = Field(default={})
    """Values for all variants, by dotted key."""
    seeds: Annotated[list[Whole], Field(min_length=1)] | Count = 3
    """A list of seeds, or how many from 0 up. Each variant meets them all."""
    metric: Literal["score", "gain"] = "score"
    """What is ranked: full-game score, or held-out gain, which an audit lacks."""
    games: Count = 16
    """On the `run` rung with the metric `score`, the full games that each model plays."""
    memory_gb: Rate | None = None
    """The memory of one cell, which limits how many run at once. By default 6 for `run`, and else 1."""


@dataclass(frozen=True)
class Cell:
    variant: str
    settings: dict[str, Any]
    recipe: Recipe
    key: str  # Changes with anything that could change the result, so no stale result is ever reused.


def load_sweep(source: str | Path, overrides: Sequence[str]) -> tuple[str, Sweep, list[Cell]]:
    """The sweep's name, settings and cells. An override sets a key of the sweep, or else of every recipe."""
    path = locate(str(source), Path(), SHIPPED / "sweeps")
    data, shared = read_yaml(path), []
    if not isinstance(data.get("grid"), dict):
        raise UserError(f"{source}: grid: is required, as lists of values by key, such as data.train: [800, 2000].")
    data["grid"] = flattened(data["grid"])
    for override in overrides:
        layer = parse_override(override)
        if layer.keys() <= Sweep.model_fields.keys() - {"grid", "overrides"}:
            data = merged(data, layer)
        elif (key := override.partition("=")[0]) in data["grid"]:
            raise UserError(f"{key}: the sweep's grid varies it, so it cannot be overridden.")
        else:
            shared.append(override)
    with at(str(source)):
        sweep = validated(Sweep, data)
        return path.stem, sweep, _cells(sweep, path.parent, shared)


def _cells(sweep: Sweep, folder: Path, shared: Sequence[str]) -> list[Cell]:
    seeds = range(sweep.seeds) if isinstance(sweep.seeds, int) else sweep.seeds
    if (count := len(seeds) * prod(map(len, sweep.grid.values()))) > MAX_CELLS:
        raise UserError(f"grid: {count:,} cells are more than the limit of {MAX_CELLS:,}.")
    for key, values in {**sweep.grid, "seeds": list(seeds)}.items():
        if len(set(map(_shown, values))) < len(values):
            raise UserError(f"{key}: a value is listed twice.")
    if "seed" in sweep.grid:
        raise UserError("grid.seed: list seeds under `seeds`, so that variants are paired by them.")
    if (sweep.rung, sweep.metric) == ("audit", "gain"):
        raise UserError("metric: an audit has no learner, and so no gain. Use score.")
    cells = []
    for combination in product(*sweep.grid.values()):
        settings = dict(zip(sweep.grid, combination, strict=True))
        variant = ", ".join(
            _shown(value) if key == "recipe" else f"{key}={_shown(value)}" for key, value in settings.items()
        )
        with at(variant):
            recipe, versions = _variant(sweep, settings, folder, shared)
        for seed in seeds:
            seeded = recipe.model_copy(update={"seed": validated(Recipe, recipe.to_data() | {"seed": seed}).seed})
            games = sweep.games if (sweep.rung, sweep.metric) == ("run", "score") else None
            identity = json.dumps([sweep.rung, games, _identity(seeded), versions])
            cells.append(Cell(variant, settings, seeded, sha256(identity.encode()).hexdigest()[:16]))
    if (sweep.rung, sweep.metric) == ("run", "score") and len({cell.recipe.eval.illegal for cell in cells}) > 1:
        raise UserError("grid: the variants differ in eval.illegal, and scores under two rules cannot be ranked.")
    return cells


def _variant(sweep: Sweep, settings: dict[str, Any], folder: Path, shared: Sequence[str]) -> tuple[Recipe, list[str]]:
    source = settings.get("recipe", sweep.recipe)
    if source is None:
        raise UserError("recipe: name one, here or in the grid.")
    pairs = (flattened(sweep.overrides) | settings).items()
    own = [f"{key}={json.dumps(value, default=str)}" for key, value in pairs if key != "recipe"]
    data = overridden(read_layers(locate(str(source), folder)), own, folder)
    lab = build(validated(Recipe, overridden(data, [*shared, "rehearse.seeds=1"], Path())))
    if sweep.rung == "run":
        validate(lab.recipe)
    return lab.recipe, [plugin.version for plugin in lab.plugins]


def _identity(recipe: Recipe) -> dict[str, Any]:
    data = with_files(recipe, _contents)
    for section, keys in _LATER_KEYS.items():
        for key in keys:
            if data[section][key] == getattr(Recipe.model_fields[section].default, key):
                del data[section][key]
    return {key: value for key, value in data.items() if value != {} or key not in _LATER_KEYS}


def _contents(path: str) -> str:
    return sha256(b"".join(file.read_bytes() for file in [Path(path), *files_beside(Path(path))])).hexdigest()


def _shown(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value, default=str)
