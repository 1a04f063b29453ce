"""Score replies from a file, or an old run's moves, without a model."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from rewardlab.boards.samples import board_seed, decoded, read_states, state_text
from rewardlab.errors import UserError
from rewardlab.recipe import Lab, Recipe, build
from rewardlab.recipe.validation import at
from rewardlab.runlog import RunFolder, RunLog
from rewardlab.scoring import score


def score_replies(recipe: Recipe, source: str | Path) -> Iterator[dict[str, Any]]:
    """Score each line of a JSON Lines file, or each move of a run folder with the luck that it met."""
    lab, source = build(recipe), Path(source)
    replies = _from_run(lab, source) if source.is_dir() else _from_file(lab, source)
    for place, state, completion, seed in replies:
        with at(place):
            scored = score(lab, state, completion, seed)
        yield {
            "action": scored.turn.action,
            "legal": scored.turn.after is not None,
            "points": scored.turn.points,
            "rewards": dict(zip(lab.labels, scored.raw, strict=True)),
            "total": scored.total,
        }


def _from_file(lab: Lab, path: Path) -> Iterator[tuple[str, Any, str, int]]:
    place = None
    for place, state, row in read_states(lab.game, path):
        if not isinstance(row.get("completion"), str):
            raise UserError(f'{place}: "completion" must be the reply, as a string.')
        seed = row.get("seed")
        if seed is None:
            seed = board_seed(lab, state_text(lab.game, state))
        elif type(seed) is not int or not 0 <= seed < 2**63:
            raise UserError(f'{place}: "seed" must be a whole number from 0 to 2^63 - 1.')
        yield place, state, row["completion"], seed
    if place is None:
        raise UserError(f"{path}: the file is empty.")


def _from_run(lab: Lab, path: Path) -> Iterator[tuple[str, Any, str, int]]:
    with RunLog(RunFolder.existing(path).log_file) as log:
        for move in log.moves():
            place = f"{path}: move {move['id']}"
            yield place, decoded(lab.game, json.loads(move["state"]), place), move["completion"], move["seed"]
