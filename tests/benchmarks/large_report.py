"""Time and memory of a report on a million moves: python tests/benchmarks/large_report.py RUN

The log is a copy of RUN's, repeated under new step and group numbers.
"""

import resource
import shutil
import sqlite3
import subprocess
import sys
import tempfile
import time
from contextlib import closing
from pathlib import Path

MOVES = 1_000_000


def enlarge(path):
    with closing(sqlite3.connect(path)) as log, log:
        names = [
            column[1]
            for column in log.execute("PRAGMA table_info(moves)")
            if column[1] not in ("id", "step", "group_id")
        ]
        columns = ", ".join(names)
        while (sizes := log.execute("SELECT count(*), max(step), max(group_id) FROM moves").fetchone())[0] < MOVES:
            log.execute(
                f"INSERT INTO moves (step, group_id, {columns}) "
                f"SELECT step + ?, group_id + ?, {columns} FROM moves ORDER BY id LIMIT ?",
                (sizes[1], sizes[2] + 1, MOVES - sizes[0]),
            )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        run = shutil.copytree(
            sys.argv[1], Path(scratch, "run"), ignore=shutil.ignore_patterns("checkpoints", "adapter")
        )
        enlarge(run / "run.sqlite")
        start = time.perf_counter()
        subprocess.run([sys.executable, "-m", "rewardlab", "report", run, "--out", run / "report.html"], check=True)
        peak = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 1024
        print(f"{MOVES:,} moves: {time.perf_counter() - start:.1f} s, {peak:.0f} MB")
