"""Our own run folder."""

import json
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from rewardlab.api.replies import ReplyFormat
from rewardlab.base.errors import excerpt
from rewardlab.diagnosis.batch import Batch, stretch_starts
from rewardlab.diagnosis.logs.base import Log
from rewardlab.diagnosis.logs.means import with_updates
from rewardlab.diagnosis.metrics import json_records
from rewardlab.diagnosis.metrics.table import row_of
from rewardlab.diagnosis.metrics.text import Text
from rewardlab.diagnosis.steps import Step
from rewardlab.diagnosis.trainers import OWN, Setting
from rewardlab.recipe.yaml_text import read_yaml
from rewardlab.runlog import RunFolder, RunLog

# What a batch is made from. The log of a run in progress gets the same rows.
COLUMNS = (
    *("step", "group_id", "state", "progress", "completion", "tokens"),
    *("action", "error", "game_over", "rewards", "total", "advantage"),
)
METRICS_FILE = "metrics.jsonl"
_MOST_REPLIES, _LEAST_STEPS = 1_000_000, 50


class OwnLog(Log):
    """It loads no plugin, so any run opens. Each step is a query of its own, so a run in progress can write."""

    def __init__(self, folder: RunFolder) -> None:
        super().__init__()
        self.folder, self.recipe = folder, read_yaml(folder.recipe_file)
        with RunLog(folder.log_file) as log:
            self.steps = self._thinned(log)
            self._replies = ReplyFormat(
                tuple(log.fact("actions") or ()), self.recipe.get("reply", {}).get("format", "tags")
            )
        self.setting = _setting(self.recipe, folder)

    @classmethod
    def at(cls, path: Path) -> "OwnLog | None":
        folder = RunFolder(path.parent if path.name == "run.sqlite" else path)
        return cls(folder) if folder.started else None

    def batch(self, step: int) -> Batch | None:
        with RunLog(self.folder.log_file) as log:
            moves = log.moves_at(step, COLUMNS)
        return batch_of(dict(zip(COLUMNS, zip(*moves, strict=True), strict=True)), self.recipe) if moves else None

    def _thinned(self, log: RunLog) -> list[int]:
        """Of a very large log, evenly spaced steps that end with the last."""
        steps = log.steps()
        replies = len(steps) * len(log.moves_at(steps[0], ["step"])) if steps else 0
        if replies <= _MOST_REPLIES:
            return steps
        stride = min(-(-2 * replies // _MOST_REPLIES), max(1, len(steps) // _LEAST_STEPS))
        self.note(f"The log has about {replies:,} replies, so only one step in {stride} is read and counted.")
        return steps[::-stride][::-1]

    def rows(self) -> Iterator[Step]:
        """A resumed run logs some steps again, and the later line holds."""
        file = self.folder.path / METRICS_FILE
        records = json_records.read_lines(Text.of_file(file)) if file.is_file() else ()
        updates = {row.get("step"): row for row in map(row_of, records)}
        return (with_updates(step, updates.get(step.step, {})) for step in super().rows())

    def batches(self) -> Iterator[Batch]:
        count, last = 0, ""
        for batch in super().batches():
            for reply, action in zip(batch.replies, batch.answers, strict=True):
                if action is None and self._replies.is_near_miss(reply):
                    count, last = count + 1, reply
            yield batch
        if count:
            self.note(
                f"Near misses: {count:,}. These replies have one action among the words of their answer, and count as "
                f"naming none. The last: {excerpt(self._replies.answer_text(last))}."
            )


def _setting(recipe: Mapping[str, Any], folder: RunFolder) -> Setting:
    return replace(
        OWN,
        recipe=str(folder.recipe_file),
        drawn_actions=recipe.get("train", {}).get("response") == "choice",
        own_play=recipe.get("data", {}).get("source") == "own_play",
    )


def batch_of(moves: Mapping[str, Sequence[Any]], recipe: Mapping[str, Any]) -> Batch:
    """`moves` holds one step's `COLUMNS`."""
    starts, train = stretch_starts(moves["group_id"]), recipe["train"]
    distinct = {text: row for row, text in enumerate(dict.fromkeys(moves["rewards"]))}
    paid = json.loads(f"[{','.join(distinct)}]")
    raw = np.array([list(each.values()) for each in paid], np.float64)[[distinct[text] for text in moves["rewards"]]]
    states, tokens = [moves["state"][row] for row in starts], np.array(moves["tokens"], np.float64)
    errors = np.array(moves["error"], object)
    limit = train["max_completion_length"] if train["response"] == "think" else np.inf
    alive = (~errors.astype(bool) & ~np.array(moves["game_over"], bool)).tolist()
    return Batch(
        step=moves["step"][0],
        starts=starts,
        prompts=states,
        subjects=states,
        replies=moves["completion"],
        answers=moves["action"],
        lengths=tokens,
        terms=dict(zip(paid[0], raw.T, strict=True)),
        weights={label: _weight(recipe["rewards"].get(label, {}), moves["progress"][0]) for label in paid[0]},
        totals=np.array(moves["total"], np.float64),
        advantages=np.array(moves["advantage"], np.float64),
        cut=(tokens >= limit) & (errors == "no action"),
        at_limit=tokens >= limit,
        columns={
            "state": moves["state"],
            "error": moves["error"],
            **({} if recipe.get("task") else {"survived": alive}),
        },
    )


def _weight(term: Mapping[str, Any], progress: float) -> float:
    weight = term.get("weight", 1.0)
    return float(weight["start"] + progress * (weight["end"] - weight["start"]) if isinstance(weight, dict) else weight)
