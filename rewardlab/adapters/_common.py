"""What the adapters share."""

import json
from collections.abc import Mapping, Sequence
from functools import lru_cache
from pathlib import Path
from threading import Lock
from typing import Any

import numpy as np

from rewardlab.api.faults import game_faults
from rewardlab.api.transcript import Reply
from rewardlab.base.errors import UserError, excerpt
from rewardlab.recipe import BaseLab, build, load_recipe
from rewardlab.rollout.samples import decoded
from rewardlab.scoring import Group, Scores, score

_loading = Lock()  # verl scores from many threads, and a local plugin file must run only once.


def lab_for(recipe: str | Path, overrides: Sequence[str]) -> BaseLab:
    """Load a recipe for a trainer that does not tell a reward its step, and so cannot follow a weight schedule."""
    with _loading:
        return _lab(str(recipe), tuple(overrides))


@lru_cache
def _lab(recipe: str, overrides: tuple[str, ...]) -> BaseLab:
    lab = build(load_recipe(recipe, overrides))
    if lab.recipe.has_schedule:
        raise UserError(f"{recipe}: a weight has a schedule, and this trainer passes no step. Give it one number.")
    return lab


@game_faults()
def score_batch(
    lab: BaseLab,
    truths: Sequence[str],
    replies: Sequence[Reply],
    progress: float = 0.0,
    tokens: Sequence[Sequence[int]] | None = None,
    trainer: Mapping[str, Any] | None = None,
) -> Scores:
    """Score a trainer's batch, in its own order. Replies with the same ground truth are scored as one group."""
    if lab.recipe.credit.horizon:
        raise UserError("credit: under another trainer, rewardlab cannot play the later moves. Set credit.horizon=0.")
    rows: dict[str, list[int]] = {}
    for row, truth in enumerate(truths):
        rows.setdefault(str(truth), []).append(row)
    groups = [
        Group(*_board(lab, truth), [replies[r] for r in own], progress, [tokens[r] for r in own] if tokens else None)
        for truth, own in rows.items()
    ]
    scores, order = score(lab, groups, trainer), np.argsort([row for own in rows.values() for row in own])
    return Scores([scores.turns[row] for row in order], scores.raw[order], scores.weights[order], scores.totals[order])


def as_numbers(lab: BaseLab, scores: Scores, total_key: str) -> list[dict[str, float]]:
    """Return each reply's raw terms and total. These trainers cannot take None, so it becomes 0."""
    return [
        {name: value or 0.0 for name, value in (rewards | {total_key: total}).items()}
        for _, rewards, total in scores.plain(lab.labels)
    ]


def _board(lab: BaseLab, ground_truth: str) -> tuple[Any, int]:
    try:
        truth = json.loads(ground_truth)
        state, seed = truth["state"], int(truth["seed"])
    except (ValueError, TypeError, KeyError):
        raise UserError(
            f"ground_truth: must be the column of `rewardlab dataset`, not {excerpt(ground_truth)}."
        ) from None
    return decoded(lab.game, state, "ground_truth"), seed
