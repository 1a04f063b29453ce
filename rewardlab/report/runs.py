"""A run's log, reduced to curves and a few sample groups. No plugin is loaded, so any run opens."""

import json
from collections import Counter, defaultdict
from dataclasses import dataclass
from math import ceil
from typing import Any

import numpy as np

from rewardlab.runlog import RunFolder, RunLog
from rewardlab.scoring import flat
from rewardlab.scoring.advantages import mean_total

POINTS = 30
SAMPLE_GROUPS, SAMPLE_REPLIES, SAMPLE_CHARACTERS = 3, 16, 2000
NO_ACTION = "(none)"


@dataclass(frozen=True)
class Run:
    """Each of `points` describes a stretch of steps that ends at its `step`."""

    name: str
    recipe: dict[str, Any]
    summary: dict[str, Any] | None
    points: list[dict[str, Any]]
    samples: list[dict[str, Any]]


def read_run(folder: RunFolder, name: str) -> Run:
    with RunLog(folder.log_file) as log:
        last = log.query("SELECT max(step) FROM moves")[0][0] or 0
        width, move_terms = max(1, ceil(last / POINTS)), log.fact("move_terms") or []
        # Many short queries: between them, a run in progress can write.
        points = [_point(log, start + 1, min(start + width, last), move_terms) for start in range(0, last, width)]
        steps = sorted({round(step) for step in np.linspace(1, last, SAMPLE_GROUPS)}) if last else []
        samples = [sample for step in steps if (sample := _sample(log, step))]
        recipe, points = log.fact("recipe") or {}, [point for point in points if point]
    if recipe.get("credit", {}).get("horizon"):
        for point in points:
            point["terms"]["(later moves)"] = point["reward"] - sum(point["terms"].values())
    return Run(name, recipe, folder.summary(), points, samples)


def _point(log: RunLog, first: int, last: int, move_terms: list[str]) -> dict[str, Any]:
    rows = log.query(
        "SELECT group_id, total, legal AND NOT game_over, tokens, action, weighted FROM moves "
        "WHERE step BETWEEN ? AND ? ORDER BY step, id",
        first,
        last,
    )
    if not rows:
        return {}
    groups, totals, survived, tokens, actions, weighted = zip(*rows, strict=True)
    terms: dict[str, float] = defaultdict(float)
    for text, count in Counter(weighted).items():
        for label, value in json.loads(text).items():
            terms[label] += (value or 0) * count / len(rows)
    rewards, starts = np.array(totals, np.float64), np.flatnonzero(np.diff(groups, prepend=-1))
    extremes = np.stack([np.fmin.reduceat(rewards, starts), np.fmax.reduceat(rewards, starts)], 1)
    return {
        "step": last,
        "moves": len(rows),
        "reward": mean_total(rewards),
        "net": sum(terms.get(label, 0) for label in move_terms),
        "survival": sum(survived) / len(rows),
        "tokens": sum(tokens) / len(rows),
        "flat": float(flat(extremes).mean()),
        "terms": terms,
        "actions": {action or NO_ACTION: count / len(rows) for action, count in Counter(actions).items()},
    }


def _sample(log: RunLog, step: int) -> dict[str, Any]:
    """The step's first group that teaches something, or else its first."""
    found = log.query(
        "SELECT step, group_id FROM moves WHERE step = (SELECT max(step) FROM moves WHERE step <= ?) "
        "GROUP BY group_id ORDER BY max(total) = min(total), group_id LIMIT 1",
        step,
    )
    if not found:
        return {}
    moves = log.query(
        "SELECT step, state, completion, error, total, advantage, count(*) AS times FROM moves "
        "WHERE step = ? AND group_id = ? GROUP BY completion ORDER BY advantage DESC LIMIT ?",
        *found[0],
        SAMPLE_REPLIES,
    )
    replies = [dict(move) | {"completion": _shortened(move["completion"])} for move in moves]
    state = json.loads(moves[0]["state"])
    is_grid = isinstance(state, list) and all(isinstance(row, list | str) for row in state)
    return {
        "step": moves[0]["step"],
        "grid": state if is_grid else None,
        "state": moves[0]["state"],
        "replies": replies,
    }


def _shortened(reply: str) -> str:
    half = SAMPLE_CHARACTERS // 2
    return reply if len(reply) <= SAMPLE_CHARACTERS else f"{reply[:half]} […] {reply[-half:]}"
