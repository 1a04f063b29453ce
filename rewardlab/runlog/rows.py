"""Turn scored replies into rows of the log."""

import json
from typing import Any

import numpy as np

from rewardlab.api.turn import Turn
from rewardlab.recipe import BaseLab
from rewardlab.scoring import Scores
from rewardlab.scoring.advantages import Floats
from rewardlab.scoring.groups import with_none

Row = dict[str, Any]


def move_rows(lab: BaseLab, scores: Scores, **columns: Any) -> list[Row]:
    """Turn scores into rows for the log. Neighbouring equal replies become one row, with their number as `copies`."""
    turns = np.fromiter(map(id, scores.turns), np.int64, len(scores.turns))  # A group's equal replies share a turn.
    columns = {"total": scores.totals} | columns
    figures = np.column_stack([scores.raw, *columns.values()]).astype(np.float64).view(np.int64)  # So that NaN == NaN.
    firsts = np.flatnonzero(np.r_[True, (turns[1:] != turns[:-1]) | (figures[1:] != figures[:-1]).any(1)])
    rewards, weights = _by_label(lab, scores.raw[firsts]), scores.weights[firsts]
    values = {name: with_none(column[firsts]) for name, column in columns.items()} | {
        "copies": np.diff(firsts, append=len(turns)).tolist(),
        "rewards": rewards,
        "weighted": rewards if (weights == 1).all() else _by_label(lab, scores.raw[firsts] * weights),
    }
    rows = _turn_rows(lab, [scores.turns[first] for first in firsts.tolist()])
    for name, column in values.items():
        for row, value in zip(rows, column, strict=True):
            row[name] = value
    return rows


def _by_label(lab: BaseLab, values: Floats) -> list[str]:
    """Encode each row of values as a JSON object by label.

    For speed, one call of `json.dumps` writes all the numbers.
    """
    template = "{" + ", ".join(json.dumps(label).replace("%", "%%") + ": %s" for label in lab.labels) + "}"
    return [template % tuple(row.split(", ")) for row in json.dumps(with_none(values))[2:-2].split("], [")]


def _turn_rows(lab: BaseLab, turns: list[Turn[Any]]) -> list[Row]:
    game, rows, before, state = lab.domain, [], None, ""
    stats_texts: dict[object, str] = {}
    for turn in turns:
        if turn.before is not before:
            before, state = turn.before, json.dumps(game.encode(turn.before))
        legal = turn.after is not None
        last = turn.after if legal else turn.before
        if (stats := tuple(game.stats(last).items())) not in stats_texts:
            stats_texts[stats] = json.dumps({name: float(value) for name, value in stats})
        rows.append(
            {
                "state": state,
                "seed": turn.seed,
                "progress": turn.progress,
                "completion": turn.completion,
                "action": turn.action,
                "legal": legal,
                "error": None if legal else "no action" if turn.action is None else "illegal move",
                "next_state": json.dumps(game.encode(last)) if legal else None,
                "points": float(turn.points),
                "game_over": not game.legal(last),
                "stats": stats_texts[stats],
            }
        )
        if turn.transcript:
            rows[-1]["messages"] = json.dumps(turn.messages, default=str)
    return rows
