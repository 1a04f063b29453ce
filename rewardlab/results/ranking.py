"""Rank variants by their mean over seeds, and say only what the seeds support."""

from collections.abc import Mapping, Sequence
from math import comb, hypot
from statistics import fmean
from typing import Any

import numpy as np

from rewardlab.base.stats import ci95, with_margin

GamesBySeed = Mapping[int, Sequence[float] | None]

NO_DIFFERENCE = "no clear difference"
LEAST_TRAINED_SEEDS = 3  # With fewer, pairing by game would pass off the luck of training as a difference.


def side_of_zero(interval: Sequence[float] | None) -> int:
    """Return 1 if an interval lies wholly above 0, -1 if it lies wholly below, and else 0.

    "Clearly" always means this.
    """
    return (interval[0] > 0) - (interval[1] < 0) if interval else 0


def gap(first: Sequence[float] | None, second: Sequence[float] | None) -> list[float] | None:
    """Return the interval of the difference between two figures that cannot be paired, from their own intervals."""
    if not first or not second:
        return None
    middle, margin = fmean(first) - fmean(second), hypot(first[1] - first[0], second[1] - second[0]) / 2
    return [middle - margin, middle + margin]


def rank(values: Mapping[str, Mapping[int, float]], games: Mapping[str, GamesBySeed] = {}) -> list[dict[str, Any]]:
    """Rank variants by their mean over seeds. Each is compared with the best one on the seeds that both have.

    If every value is a mean of `games`, the intervals come from those, paired by game. A variant is then worse only if
    it is also behind on every seed. Luck alone makes some variant first, so the intervals are widened for every pair
    that might have been compared.
    """
    ordered = sorted((variant for variant in values if values[variant]), key=lambda name: -fmean(values[name].values()))
    by_game = all(games.get(variant, {}).get(seed) for variant in ordered for seed in values[variant])
    draws: Mapping[str, Any] = games if by_game else {name: _as_draws(values[name]) for name in ordered}
    rows: list[dict[str, Any]] = []
    for variant in ordered:
        first, own = draws[ordered[0]], draws[variant]
        by_seed = [np.subtract(*_shared(first[seed], own[seed])) for seed in own if rows and seed in first]
        gaps = [float(each) for some in by_seed for each in some]
        interval = ci95(gaps, comparisons=max(1, comb(len(ordered), 2)))
        is_worse = side_of_zero(interval) > 0 and (not by_game or all(some.mean() > 0 for some in by_seed))
        pooled = [each for some in own.values() for each in some]
        rows.append(
            {
                "variant": variant,
                "values": {str(seed): value for seed, value in values[variant].items()},
                "mean": fmean(values[variant].values()),
                "ci95": ci95(pooled),
                "games": len(pooled) if by_game else None,
                "behind": fmean(gaps) if gaps else None,
                "behind_ci95": interval,
                "verdict": "first" if not rows else "worse" if is_worse else NO_DIFFERENCE,
            }
        )
    return rows


def _as_draws(by_seed: Mapping[int, float]) -> dict[int, list[float]]:
    return {seed: [value] for seed, value in by_seed.items()}


def _shared(first: Sequence[float], second: Sequence[float]) -> tuple[Sequence[float], Sequence[float]]:
    """Keep the games that both have played. An audit stops early when it knows a score well enough."""
    return first[: len(second)], second[: len(first)]


def conclusion(ranking: Sequence[dict[str, Any]], metric: str) -> str:
    """Sum up a ranking in a sentence, and say so if the winner's reward has known hacks."""
    if not ranking:
        return f"No cell gave a {metric}."
    first, *others = ranking
    lead = f"{first['variant']} has the highest {metric}, {with_margin(first['mean'], first['ci95'])}"
    close = [row["variant"] for row in others if row["verdict"] == NO_DIFFERENCE]
    if not others:
        standing = "with nothing to compare it with"
    elif not close:
        standing = "clearly above every other variant"
    else:
        standing = f"with {NO_DIFFERENCE} from {'any other variant' if len(close) == len(others) else '; '.join(close)}"
    return f"{lead}, {standing}.{_hacks(first, others)}"


def _hacks(first: dict[str, Any], others: Sequence[dict[str, Any]]) -> str:
    if not (hacks := first.get("hacks")):
        return ""
    sound = next((row["variant"] for row in others if row.get("hacks") == []), None)
    instead = f" The best variant with none is {sound}." if sound else ""
    return f" But its reward has {len(hacks)} hack{'s' * (len(hacks) > 1)}, such as: {hacks[0]}.{instead}"
