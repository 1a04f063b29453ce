"""A sweep's result, from the cells that have one so far."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from statistics import fmean
from typing import Any

from rewardlab.base.credentials import without_secrets
from rewardlab.results.ranking import LEAST_TRAINED_SEEDS, conclusion, rank
from rewardlab.sweep.plan import Cell, Sweep

Figures = dict[str, Any]


def kept(figures: Figures) -> Figures:
    """Extract from a cell's result the figures that the ranking needs, whichever command the cell ran."""
    hacks = (figures.get("audit", {}) | figures).get("hacks")  # Before 0.2, an audit had this field itself.
    players = (figures.get("audit") or {}).get("baselines") or (figures.get("eval") or {}).get("players") or {}
    players = players | ({"random": random} if (random := figures.get("rehearse", {}).get("random")) else {})
    return {
        "score": figures.get("score"),
        "games": figures.get("games"),
        "gain": figures.get("gain"),
        "hacks": hacks and [hack["kind"] for hack in hacks],
        "baselines": {name: games["mean_score"] for name, games in players.items() if name != "trained"},
    }


def tally(plan: Sweep, cells: Sequence[Cell], done: Mapping[str, Figures], errors: Mapping[str, str]) -> dict[str, Any]:
    """Build the sweep's result so far. `done` and `errors` are keyed by cell, and a cell in neither has not run yet."""
    rows, values = [], {cell.variant: dict[int, float]() for cell in cells}
    games: dict[str, dict[int, Any]] = defaultdict(dict)
    hacks: dict[str, list[str]] = {}
    baselines = defaultdict[str, list[float]](list)
    for cell in cells:
        figures = done.get(cell.key, {})
        if figures.get(plan.metric) is not None:
            values[cell.variant][cell.recipe.seed] = figures[plan.metric]
            games[cell.variant][cell.recipe.seed] = figures["games"] if plan.metric == "score" else None
        if figures.get("hacks") is not None:
            hacks[cell.variant] = list(dict.fromkeys([*hacks.get(cell.variant, ()), *figures["hacks"]]))
        for name, score in figures.get("baselines", {}).items():
            baselines[name].append(score)
        rows.append(
            {"variant": cell.variant, "seed": cell.recipe.seed, "settings": without_secrets(cell.settings)}
            | {key: figures.get(key) for key in ("score", "gain")}
            | {"error": errors.get(cell.key), "cell": f"cells/{cell.key}"}
        )
    by_game = plan.rung == "audit" or min(map(len, values.values())) >= LEAST_TRAINED_SEEDS
    ranking = [row | {"hacks": hacks.get(row["variant"])} for row in rank(values, games if by_game else {})]
    waiting = sum(cell.key not in done and cell.key not in errors for cell in cells)
    unfinished = f"It is unfinished: {waiting} of {len(cells)} cells have not run. So far: " if waiting else ""
    one_game = len({repr(cell.recipe.domain) for cell in cells}) == 1
    return {
        "rung": plan.rung,
        "metric": plan.metric,
        "conclusion": unfinished + conclusion(ranking, plan.metric),
        "unfinished": waiting,
        "recipe": cells[0].recipe.to_data(),
        "baselines": {name: fmean(scores) for name, scores in baselines.items() if one_game},
        "ranking": ranking,
        "cells": rows,
        "failed": [row for row in rows if row["error"]],
    }
