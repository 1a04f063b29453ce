"""Play and score many turns at once, for a game whose rules work on arrays."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from rewardlab.api.arrays import Arrays, TurnArrays
from rewardlab.base.errors import PluginError, describe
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


def scoring_arrays(lab: BaseLab) -> Arrays[Any] | None:
    """Return the game's rules over arrays if every term of the recipe can be scored that way."""
    plain = lab.recipe.reply.format == "tags" and not lab.recipe.reply.layout
    return lab.game.over_arrays() if plain and all(reward.over_arrays for reward in lab.rewards) else None


def raw_of_turns(lab: BaseLab, turns: TurnArrays) -> Floats:
    raw = np.empty((len(turns.action), len(lab.rewards)))
    for term, reward in enumerate(lab.rewards):
        assert reward.over_arrays
        place = f"rewards.{lab.labels[term]} ({reward.source}), over arrays,"
        try:
            raw[:, term] = reward.over_arrays(turns)
        except (Exception, SystemExit) as error:
            raise PluginError(f"{place} gave no value for each turn: {describe(error)}") from error
        if (abs(raw[:, term]) * max(1, *map(abs, lab.recipe.rewards[lab.labels[term]].weight_ends)) >= LARGEST).any():
            raise PluginError(f"{place} gave a value that, with its weight, is too large for float32.")
    return raw
