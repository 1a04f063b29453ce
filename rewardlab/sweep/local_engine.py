"""Cells on this machine: one on each GPU where they train, and else as many as its cores and memory allow."""

import os
import shutil
import subprocess
from collections.abc import Iterator, Sequence
from queue import SimpleQueue

import psutil

from rewardlab.models import FEATURES_VARIABLE
from rewardlab.processes.pool import each, workers
from rewardlab.recipe.stored import secrets_of
from rewardlab.sweep.folder import SweepFolder
from rewardlab.sweep.plan import Cell, Sweep
from rewardlab.sweep.process import Failure, arguments_of, run_cell

GPUS_VARIABLE = "CUDA_VISIBLE_DEVICES"


def run_here(plan: Sweep, cells: Sequence[Cell], folder: SweepFolder) -> Iterator[tuple[Cell, Failure | None]]:
    gpus = _gpus() if any(cell.trains for cell in cells) else []
    jobs = max(1, min(len(cells), len(gpus) or workers(), psutil.virtual_memory().available // plan.memory_bytes))
    free = SimpleQueue[dict[str, str]]()
    for job in range(jobs):
        free.put({GPUS_VARIABLE: gpus[job]} if gpus else {})

    def work(cell: Cell) -> tuple[Cell, Failure | None]:
        gpu = free.get()
        try:
            environment = {FEATURES_VARIABLE: str(folder.features), **os.environ, **gpu, **secrets_of(cell.recipe)}
            return cell, run_cell(folder.begin(cell), arguments_of(plan, cell), environment, max(1, workers() // jobs))
        finally:
            free.put(gpu)

    return each(work, cells, threads=True, jobs=jobs)


def _gpus() -> list[str]:
    if (visible := os.getenv(GPUS_VARIABLE)) is not None:
        return [gpu.strip() for gpu in visible.split(",") if gpu.strip() and not gpu.strip().startswith("-")]
    if not shutil.which("nvidia-smi"):
        return []
    listing = subprocess.run(
        ["nvidia-smi", "--query-gpu=uuid", "--format=csv,noheader"], capture_output=True, text=True
    )
    return listing.stdout.split() if listing.returncode == 0 else []
