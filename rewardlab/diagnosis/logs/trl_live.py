"""TRL's log as it grows, read from inside the trainer, where the weights and the size of a group are known."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import repeat
from pathlib import Path

from rewardlab.diagnosis.batch import Batch
from rewardlab.diagnosis.logs import trl_state
from rewardlab.diagnosis.logs.trl import SETTING, batch_of, repeats, with_means
from rewardlab.diagnosis.logs.trl_tables import UNREADABLE, read_completions
from rewardlab.diagnosis.steps import Step, summarise


class LiveTrlLog:
    """`folder` holds the files of completions, if the trainer writes any."""

    def __init__(self, folder: Path | None, group_size: int, weights: Sequence[float] | None) -> None:
        self.setting = SETTING if folder else replace(SETTING, length_unit="tokens")
        self._folder, self._size, self._weights = folder, group_size, weights
        self._read = 0
        self._previous: Batch | None = None

    def new_rows(self, log_history: Sequence[trl_state.Entry]) -> Iterator[Step]:
        entries, self._read = log_history[self._read :], len(log_history)
        evaluated = trl_state.evaluated_steps(entries)
        for step, entry in trl_state.training_entries(entries).items():
            weights = dict(zip(trl_state.labels_of(entry), self._weights or repeat(1.0), strict=False))
            means = trl_state.step_of(entry, weights)
            if self._folder is None:
                yield means
            elif step in evaluated or not (batch := self._batch(self._folder, step, weights)):
                yield replace(means, length=float("nan"), terms={})  # Its lengths are in another unit.
            elif not (self._previous and repeats(batch, self._previous)):
                yield with_means(summarise(batch, self._previous), means, reward=True)
                self._previous = batch

    def _batch(self, folder: Path, step: int, weights: dict[str, float]) -> Batch | None:
        try:
            table = read_completions(folder / f"completions_{step:05d}.parquet", list(weights))
        except UNREADABLE:
            return None  # A watcher must not end the training that it watches.
        return batch_of(step, table, self._size, weights, marked=False)
