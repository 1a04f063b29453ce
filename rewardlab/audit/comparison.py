"""Whether two recipes would give GRPO the same advantages."""

from typing import Any

import numpy as np

from rewardlab.api.luck import luck
from rewardlab.audit.table import Table
from rewardlab.recipe.schema import Train
from rewardlab.scoring import advantages
from rewardlab.scoring.advantages import Floats

BOARDS = 2000
GROUPS_A_BATCH = 16
# The root mean square difference, as a share of the advantages' own, below which two are the same.
SAME = 0.02


def compare(first: Table, second: Table) -> dict[str, Any] | None:
    """Both rewards on the first's boards and the same draws, each under its own scaling."""
    if first.lab.recipe.game != second.lab.recipe.game:
        return None
    samples, train = first.samples[:BOARDS], first.lab.recipe.train
    raws = (
        first.raw[:BOARDS],
        (second if second.samples == first.samples else Table.scored(second.lab, samples)).raw,
    )
    rng = np.random.default_rng(luck(first.lab.recipe.seed, "comparison"))
    draws = rng.integers(raws[0].shape[1], size=(len(samples), train.num_generations, 1))
    ours, theirs = (
        _in_batches(np.take_along_axis(raw[:BOARDS], draws, 1), table.lab.weights, table.lab.recipe.train)
        for raw, table in zip(raws, (first, second), strict=True)
    )
    sizes = float(np.linalg.norm(ours)), float(np.linalg.norm(theirs))
    difference = float(np.linalg.norm(ours - theirs) / max(*sizes, 1e-6))
    return {
        "recipe": second.lab.recipe.name,
        "same_advantages": difference < SAME,
        "difference": difference,
        "correlation": float((ours * theirs).sum() / np.prod(sizes)) if min(sizes) > 1e-6 else None,
        "scaling": [table.lab.recipe.train.scaling for table in (first, second)],
        "example": first.board(int(np.abs(ours - theirs).sum(1).argmax())),
    }


def _in_batches(raw: Floats, weights: tuple[float, ...], train: Train) -> Floats:
    starts = range(0, len(raw), GROUPS_A_BATCH)
    return np.concatenate([advantages(raw[start : start + GROUPS_A_BATCH], weights, train) for start in starts])
