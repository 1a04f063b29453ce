"""Start a cell's process, on whichever machine this is."""

import subprocess
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from rewardlab.processes.pool import WORKERS_VARIABLE
from rewardlab.sweep.plan import Cell, Sweep


class Failure(NamedTuple):
    """The failure of a cell's process. `said` is the last line that it printed."""

    said: str
    killed: bool = False


def arguments_of(plan: Sweep, cell: Cell) -> list[str]:
    return [plan.rung, str(plan.games_played), cell.fingerprint]


def run_cell(place: Path, arguments: Sequence[str], environment: Mapping[str, str], cores: int) -> Failure | None:
    """Run a cell in a new process. The folder `place` holds its recipe, and receives its log and its result."""
    command = [sys.executable, "-m", "rewardlab.sweep.cell", str(place), *arguments]
    environment = {**environment, WORKERS_VARIABLE: str(cores), "OMP_NUM_THREADS": str(cores)}
    with (
        (place / "log.txt").open("w") as log,
        subprocess.Popen(command, stdin=subprocess.PIPE, stdout=log, stderr=log, env=environment) as process,
    ):
        status = process.wait()
    if (place / "result.json").exists():
        return None
    said = (place / "log.txt").read_text(encoding="utf-8", errors="replace").strip().splitlines()
    return Failure(said[-1] if said and status > 0 else f"its process ended with status {status}", status < 0)
