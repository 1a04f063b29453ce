"""A sweep file, and the cells that it stands for."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product
from math import prod
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import Field

from rewardlab.api.faults import at
from rewardlab.base.credentials import remember, with_secrets
from rewardlab.base.errors import UserError
from rewardlab.recipe import BaseLab, Recipe, build
from rewardlab.recipe.layers import merged, parse_override
from rewardlab.recipe.loading import SHIPPED, locate, overridden, read_layers
from rewardlab.recipe.section import Count, Rate, Section, Whole
from rewardlab.recipe.validation import validated
from rewardlab.recipe.yaml_text import read_yaml
from rewardlab.sweep.identity import digest, fingerprint
from rewardlab.sweep.unused_keys import check_used
from rewardlab.training import validate

MAX_CELLS = 1000


class Sweep(Section):
    recipe: str | None = None
    """The recipe that the grid varies, relative to the sweep file or shipped. The grid may list `recipe` instead."""
    rung: Literal["audit", "rehearse", "run"] = "rehearse"
    """The command that is run for each variant and seed."""
    grid: dict[str, Annotated[list[Any], Field(min_length=1)]] = Field(min_length=1)
    """Values to try, by dotted key. Every combination is a variant."""
    overrides: dict[str, Any] = Field(default={})
    """Values for all variants, by dotted key."""
    seeds: Annotated[list[Whole], Field(min_length=1)] | Count = 3
    """A list of seeds, or how many from 0 up. Each variant runs with them all."""
    metric: Literal["score", "gain"] = "score"
    """What is ranked: full-game score, or held-out gain, which an audit lacks. A task's score is a share."""
    games: Count = 16
    """With `rung: run` and `metric: score`, the full games that each model plays."""
    memory_gb: Rate | None = None
    """The memory of one cell, which limits how many run at once. By default 6 for `run`, and else 1."""
    engine: Literal["local", "ray"] = "local"
    """Where cells run: on this machine, or on the Ray cluster that `RAY_ADDRESS` names, or else on a new one here."""

    @property
    def games_played(self) -> int:
        return self.games if (self.rung, self.metric) == ("run", "score") else 0

    @property
    def memory_bytes(self) -> int:
        return int((self.memory_gb or (6 if self.rung == "run" else 1)) * 2**30)


@dataclass(frozen=True)
class Cell:
    variant: str
    settings: dict[str, Any]
    recipe: Recipe
    fingerprint: str  # Of the recipe's files and code as the sweep found them. The cell checks that it has the same.
    key: str  # Changes with anything that could change the result, so no stale result is ever reused.
    trains: bool  # With torch, and so on a GPU if there is one.


def load_sweep(source: str | Path, overrides: Sequence[str]) -> tuple[str, Sweep, list[Cell]]:
    """Read a sweep's file, and return its name, settings and cells.

    An override sets a sweep's key, or else a recipe's.
    """
    path = locate(str(source), Path(), SHIPPED / "sweeps")
    data, shared = read_yaml(path), []
    if not isinstance(data.get("grid"), dict):
        raise UserError(f"{source}: grid: is required, as lists of values by key, such as data.train: [800, 2000].")
    data["grid"] = _by_dotted_key(data["grid"])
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
            lab = _variant(sweep, settings, folder, shared)
        recipe, inputs = lab.recipe, fingerprint(lab)
        trains = sweep.rung == "run" or (sweep.rung == "rehearse" and recipe.rehearse.learner.use != "table")
        for seed in seeds:
            seeded = recipe.model_copy(update={"seed": validated(Recipe, recipe.to_data() | {"seed": seed}).seed})
            key = digest([sweep.rung, sweep.games_played, seeded.seed, inputs])
            cells.append(Cell(variant, settings, seeded, inputs, key, trains))
    for key, values in sweep.grid.items():
        varied = [name for value in values for name in _by_dotted_key({key: value})] if len(values) > 1 else []
        check_used(varied, sweep.rung, [cell.recipe for cell in cells])
    if sweep.games_played and len({cell.recipe.eval.illegal for cell in cells}) > 1:
        raise UserError("grid: the variants differ in eval.illegal, and scores under two rules cannot be ranked.")
    return cells


def _variant(sweep: Sweep, settings: dict[str, Any], folder: Path, shared: Sequence[str]) -> BaseLab:
    source = settings.get("recipe", sweep.recipe)
    if source is None:
        raise UserError("recipe: name one, here or in the grid.")
    pairs = (_by_dotted_key(sweep.overrides) | settings).items()
    remember([settings, sweep.overrides, shared])
    own = [f"{key}={json.dumps(value, default=str)}" for key, value in pairs if key != "recipe"]
    data = overridden(read_layers(locate(str(source), folder)), own, folder)
    lab = build(validated(Recipe, with_secrets(overridden(data, [*shared, "rehearse.seeds=1"], Path()))))
    if sweep.rung == "rehearse" or sweep.metric == "gain":
        lab.needs_a_game("a rehearsal or a gain", " Set rung: audit or run, with metric: score.")
    if sweep.rung == "run":
        validate(lab.recipe)
    return lab


def _by_dotted_key(layer: dict[str, Any], prefix: str = "") -> dict[str, Any]:
    """Flatten a layer to dotted keys.

    An empty mapping stays as a value, since `rewards.survival: {}` adds that term.
    """
    flat: dict[str, Any] = {}
    for key, value in layer.items():
        name = f"{prefix}{key}"
        flat |= _by_dotted_key(value, f"{name}.") if isinstance(value, dict) and value else {name: value}
    return flat


def _shown(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value, default=str)
