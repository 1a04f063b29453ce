"""Score replies from a file, or an old run's moves, without a model."""

import json
from collections.abc import Iterator
from itertools import groupby
from pathlib import Path
from typing import Any, NamedTuple

from rewardlab.api.faults import at
from rewardlab.boards.samples import board_seed, decoded, read_states, state_text
from rewardlab.errors import UserError
from rewardlab.recipe import BaseLab, Recipe, build
from rewardlab.runlog import RunFolder, RunLog
from rewardlab.scoring import Group, score


class _Line(NamedTuple):
    place: str
    state: Any
    seed: int
    reply: str
    progress: float = 0.0


def score_replies(recipe: Recipe, source: str | Path) -> Iterator[dict[str, Any]]:
    """Score each line of a JSON Lines file, or each move of a run folder with the luck and progress that it met.

    A group is a stretch of neighbouring lines with the same state and seed.
    """
    lab, source = build(recipe), Path(source)
    lines = _from_run(lab, source) if source.is_dir() else _from_file(lab, source)
    if any(reward.takes != "turn" for reward in lab.rewards):
        groups = (list(stretch) for _, stretch in groupby(lines, lambda line: (line.state, line.seed)))
    else:
        groups = ([line] for line in lines)  # The same values, with each fault named by its own line.
    for group in groups:
        first = group[0]
        with at(first.place if len(group) == 1 else f"{first.place} and the {len(group) - 1} after it"):
            scores = score(lab, [Group(first.state, first.seed, [line.reply for line in group], first.progress)])
        for turn, rewards, total in scores.plain(lab.labels):
            yield {
                "action": turn.action,
                "legal": turn.after is not None,
                "points": turn.points,
                "rewards": rewards,
                "total": total,
            }


def _from_file(lab: BaseLab, path: Path) -> Iterator[_Line]:
    place = None
    for place, state, row in read_states(lab.game, path):
        if not isinstance(row.get("completion"), str):
            raise UserError(f'{place}: "completion" must be the reply, as a string.')
        seed = row.get("seed")
        if seed is None:
            with at(place):
                seed = board_seed(lab, state_text(lab.game, state))
        elif type(seed) is not int or not 0 <= seed < 2**63:
            raise UserError(f'{place}: "seed" must be a whole number from 0 to 2^63 - 1.')
        yield _Line(place, state, seed, row["completion"])
    if place is None:
        raise UserError(f"{path}: the file is empty.")


def _from_run(lab: BaseLab, path: Path) -> Iterator[_Line]:
    with RunLog(RunFolder.existing(path).log_file) as log:
        for move in log.moves():
            place = f"{path}: move {move['id']}"
            state = decoded(lab.game, json.loads(move["state"]), place)
            yield _Line(place, state, move["seed"], move["completion"], move["progress"])
