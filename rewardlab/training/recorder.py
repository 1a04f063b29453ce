"""A run's moves on their way to the log."""

import time
from typing import Any

from rewardlab.runlog import RunFolder, RunLog
from rewardlab.training.monitor import Monitor

SECONDS_BETWEEN_WRITES = 2.0


class Recorder:
    """Quick steps share a transaction, since each waits for the disk. A checkpoint needs a `flush` first."""

    def __init__(self, folder: RunFolder) -> None:
        self.monitor = Monitor(folder)
        self._folder, self._rows, self._written = folder, list[dict[str, Any]](), time.monotonic()

    def add(self, rows: list[dict[str, Any]]) -> None:
        self._rows += rows
        if time.monotonic() - self._written > SECONDS_BETWEEN_WRITES:
            self.flush()
        self.monitor.add(rows)

    def flush(self) -> None:
        rows, self._rows, self._written = self._rows, [], time.monotonic()
        if rows:
            with self._folder.writing(), RunLog(self._folder.log_file) as log:
                log.add(rows)
