"""Rank variants by their mean over seeds, and say only what the seeds support."""

from collections.abc import Sequence
from statistics import fmean
from typing import Any

from rewardlab.stats import ci95, with_margin

NO_DIFFERENCE = "no clear difference"


def rank(values: dict[str, dict[int, float]]) -> list[dict[str, Any]]:
    """`values` holds each variant's figure by seed. Each is compared with the first on the seeds they share."""
    ordered = sorted((item for item in values.items() if item[1]), key=lambda item: -fmean(item[1].values()))
    rows: list[dict[str, Any]] = []
    for variant, by_seed in ordered:
        first = ordered[0][1]
        gaps = [first[seed] - value for seed, value in by_seed.items() if seed in first] if rows else []
        interval = ci95(gaps)
        rows.append(
            {
                "variant": variant,
                "values": {str(seed): value for seed, value in by_seed.items()},
                "mean": fmean(by_seed.values()),
                "ci95": ci95(list(by_seed.values())),
                "behind": fmean(gaps) if gaps else None,
                "behind_ci95": interval,
                "verdict": "first" if not rows else "worse" if interval and interval[0] > 0 else NO_DIFFERENCE,
            }
        )
    return rows


def conclusion(ranking: Sequence[dict[str, Any]], metric: str) -> str:
    if not ranking:
        return f"No cell gave a {metric}."
    first, *others = ranking
    lead = f"{first['variant']} has the highest {metric}, {with_margin(first['mean'], first['ci95'])}"
    close = [row["variant"] for row in others if row["verdict"] == NO_DIFFERENCE]
    if not others:
        return f"{lead}, with nothing to compare it with."
    if not close:
        return f"{lead}, clearly above every other variant."
    return (
        f"{lead}, with {NO_DIFFERENCE} from {'any other variant' if len(close) == len(others) else '; '.join(close)}."
    )
