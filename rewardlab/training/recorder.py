"""Collect a run's moves and write them to the log."""

import time
from collections.abc import Sequence
from itertools import groupby
from operator import itemgetter

from rewardlab.runlog import RunFolder, RunLog
from rewardlab.runlog.rows import Row
from rewardlab.training.monitor import Monitor

SECONDS_BETWEEN_WRITES = 2.0
WATCHED_REPLIES = 1024  # Of a larger batch, the live diagnosis sees the first groups alone.


class Recorder:
    """A recorder writes moves to the log.

    It batches quick steps into one transaction, so call `flush` before a checkpoint.
    """

    def __init__(self, folder: RunFolder) -> None:
        self.monitor = Monitor(folder)
        self._folder, self._rows, self._written = folder, list[Row](), time.monotonic()
        self._log: RunLog | None = None

    def add(self, rows: list[Row]) -> None:
        self._rows += rows
        if time.monotonic() - self._written > SECONDS_BETWEEN_WRITES:
            self.flush()
        self.monitor.add(_watched(rows))

    def flush(self) -> None:
        rows, self._rows, self._written = self._rows, [], time.monotonic()
        if rows:
            with self._folder.writing():
                self._log = self._log or RunLog(self._folder.log_file)
                self._log.add(rows)

    def close(self) -> None:
        try:
            self.flush()
        finally:
            if self._log:
                self._log.close()


def _watched(rows: Sequence[Row]) -> list[Row]:
    """Expand the log's rows, which merge equal replies, into one row for each move."""
    moves: list[Row] = []
    for number, (_, group) in enumerate(groupby(rows, itemgetter("group_id"))):
        if len(moves) >= WATCHED_REPLIES and number >= 16:
            break
        for row in group:
            moves += [row] * row["copies"]
    return moves
