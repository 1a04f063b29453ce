"""Run the cells that have no result yet, as many at once as memory allows."""

import os
import shutil
import subprocess
import sys
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any

import psutil
from filelock import FileLock, Timeout

from rewardlab.errors import UserError
from rewardlab.files import make_folder, read_json, write_json, write_text
from rewardlab.models import FEATURES_VARIABLE
from rewardlab.parallel import WORKERS_VARIABLE, each, workers
from rewardlab.recipe.yaml_text import dump_yaml
from rewardlab.results import SweepResult
from rewardlab.results.ranking import conclusion, rank
from rewardlab.sweep.plan import Cell, Sweep, load_sweep
from rewardlab.sweep.spreadsheet import as_csv
from rewardlab.terminal import note, progress

FORMAT = 1


def sweep(source: str | Path, overrides: Sequence[str] = (), *, out: str | Path | None = None) -> SweepResult:
    """Run a sweep file, or go on with it, and write `results.json` and `results.csv`. Returns the former."""
    name, plan, cells = load_sweep(source, overrides)
    folder = Path(out or f"runs/sweep-{name}")
    make_folder(folder)
    if any(folder.iterdir()) and not (folder / "cells").is_dir():
        raise UserError(f"{folder}: the folder is not empty, and nothing is overwritten. Choose another.")
    make_folder(folder / "cells")
    try:
        with FileLock(folder / ".lock", blocking=False):
            errors = _run_missing(plan, cells, folder)
            result = _result(name, plan, cells, folder, errors)
            write_json(folder / "results.json", result)
            write_text(folder / "results.csv", as_csv(result["cells"]))
    except Timeout:
        raise UserError(f"{folder}: another process is running in this folder.") from None
    return SweepResult(**result, folder=str(folder))


def _run_missing(plan: Sweep, cells: Sequence[Cell], folder: Path) -> dict[str, str | None]:
    distinct = {cell.key: cell for cell in cells}
    missing = [cell for key, cell in distinct.items() if not (folder / "cells" / key / "result.json").exists()]
    if finished := len(distinct) - len(missing):
        note(f"{finished} of {len(distinct)} cells have already finished.")
    jobs = _jobs(plan, len(missing))
    cores = str(max(1, workers() // jobs))
    environment = {
        FEATURES_VARIABLE: str(folder / "features"),
        **os.environ,
        WORKERS_VARIABLE: cores,
        "OMP_NUM_THREADS": cores,
    }
    errors = {}
    with progress("Cells", len(distinct), finished) as advance:
        outcomes = each(partial(_run_cell, plan, folder, environment), missing, threads=True, jobs=jobs)
        for cell, error in zip(missing, outcomes, strict=True):
            errors[cell.key] = error
            advance(status=cell.variant)
    return errors


def _jobs(plan: Sweep, cells: int) -> int:
    if plan.rung == "run" and shutil.which("nvidia-smi"):
        return 1  # The runs would share one GPU.
    needed = (plan.memory_gb or (6 if plan.rung == "run" else 1)) * 2**30
    return max(1, min(cells, workers(), int(psutil.virtual_memory().available // needed)))


def _run_cell(plan: Sweep, folder: Path, environment: dict[str, str], cell: Cell) -> str | None:
    """Returns the last thing that the cell said, if it failed."""
    place = folder / "cells" / cell.key
    make_folder(place)
    write_text(place / "recipe.yaml", dump_yaml(cell.recipe.to_data()))
    games = plan.games if plan.metric == "score" else 0
    command = [sys.executable, "-m", "rewardlab.sweep.cell", str(place), plan.rung, str(games)]
    with (
        (place / "log.txt").open("w") as log,
        subprocess.Popen(command, stdin=subprocess.PIPE, stdout=log, stderr=log, env=environment) as process,
    ):
        status = process.wait()
    if (place / "result.json").exists():
        return None
    said = (place / "log.txt").read_text(encoding="utf-8", errors="replace").strip().splitlines()
    return said[-1] if said and status > 0 else f"its process ended with status {status}"


def _result(
    name: str, plan: Sweep, cells: Sequence[Cell], folder: Path, errors: dict[str, str | None]
) -> dict[str, Any]:
    rows, values = [], {cell.variant: dict[int, float]() for cell in cells}
    for cell in cells:
        error = errors.get(cell.key)
        figures = {} if error else read_json(folder / "cells" / cell.key / "result.json", FORMAT)
        if figures.get(plan.metric) is not None:
            values[cell.variant][cell.recipe.seed] = figures[plan.metric]
        rows.append(
            {"variant": cell.variant, "seed": cell.recipe.seed, "settings": cell.settings}
            | {
                "score": figures.get("score"),
                "gain": figures.get("gain"),
                "error": error,
                "cell": f"cells/{cell.key}",
            }
        )
    ranking = rank(values)
    return {
        "format": FORMAT,
        "kind": "sweep",
        "name": name,
        "rung": plan.rung,
        "metric": plan.metric,
        "conclusion": conclusion(ranking, plan.metric),
        "ranking": ranking,
        "cells": rows,
        "failed": [row for row in rows if row["error"]],
    }
