"""Play and score many turns at once, for a game whose rules work on arrays."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from rewardlab.api.arrays import Arrays, TurnArrays
from rewardlab.base.errors import RewardFault, describe
from rewardlab.recipe import BaseLab
from rewardlab.recipe.schema import LARGEST
from rewardlab.scoring.advantages import Floats

Rows = NDArray[Any]


def transitions(arrays: Arrays[Any], rows: Rows, actions: Rows, seeds: Rows) -> tuple[Rows, Rows, Floats]:
    """Play a legal action on each row. Return the rows after it, the rows after the random event, and the points."""
    moved, points = arrays.move(rows, actions)
    after, more = arrays.chance(moved, seeds)
    return moved, after, np.add(points, more, dtype=np.float64)


def turns_of(arrays: Arrays[Any], rows: Rows, actions: Rows, seeds: Rows, progress: float = 0.0) -> TurnArrays:
    legal = arrays.legal(rows)[np.arange(len(rows)), actions]
    if legal.all():
        moved, after, points = transitions(arrays, rows, actions, seeds)
    else:
        moved, after, points = rows.copy(), rows.copy(), np.zeros(len(rows))
        if legal.any():
            moved[legal], after[legal], points[legal] = transitions(arrays, rows[legal], actions[legal], seeds[legal])
    return TurnArrays(arrays, actions, legal, rows, moved, after, points, seeds, progress)


def terms_over_arrays(lab: BaseLab) -> list[int]:
    """List the terms that can be scored over arrays."""
    is_plain = lab.recipe.reply.format == "tags" and not lab.recipe.reply.layout and lab.game.over_arrays()
    return [term for term, reward in enumerate(lab.rewards) if is_plain and reward.over_arrays]


def raw_of_turns(lab: BaseLab, term: int, turns: TurnArrays) -> Floats:
    label, reward, raw = lab.labels[term], lab.rewards[term], np.empty(len(turns.action))
    assert reward.over_arrays
    place = f"rewards.{label} ({reward.source}), over arrays,"
    try:
        raw[:] = reward.over_arrays(turns)
    except (Exception, SystemExit) as error:
        raise RewardFault.of(label, place, f"gave no value for each turn: {describe(error)}") from error
    if (abs(raw) >= LARGEST / max(1, *map(abs, lab.recipe.rewards[label].weight_ends))).any():
        raise RewardFault.of(label, place, "gave a value that, with its weight, is too large for float32.")
    return raw
