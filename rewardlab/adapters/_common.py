"""What the adapters share."""

import json
from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path
from threading import Lock

from rewardlab.boards.samples import decoded
from rewardlab.errors import UserError, excerpt
from rewardlab.recipe import Lab, build, load_recipe
from rewardlab.scoring import Scored, score

_loading = Lock()  # verl scores from many threads, and a local plugin file must run only once.


def lab_for(recipe: str | Path, overrides: Sequence[str]) -> Lab:
    with _loading:
        return _lab(str(recipe), tuple(overrides))


@lru_cache
def _lab(recipe: str, overrides: tuple[str, ...]) -> Lab:
    return build(load_recipe(recipe, overrides))


def score_against(lab: Lab, ground_truth: str, reply: str) -> Scored:
    try:
        truth = json.loads(ground_truth)
        state, seed = truth["state"], int(truth["seed"])
    except (ValueError, TypeError, KeyError):
        raise UserError(
            f"ground_truth: must be the column of `rewardlab dataset`, not {excerpt(ground_truth)}."
        ) from None
    return score(lab, decoded(lab.game, state, "ground_truth"), reply, seed)


def as_numbers(lab: Lab, scored: Scored, total_key: str) -> dict[str, float]:
    """The raw terms and the total. These trainers have no None, so it counts as 0."""
    values = dict(zip(lab.labels, scored.raw, strict=True)) | {total_key: scored.total}
    return {name: value or 0.0 for name, value in values.items()}
