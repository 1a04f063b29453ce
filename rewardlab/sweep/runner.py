"""Run the cells that have no result yet, and update the sweep's results after each one."""

import shlex
from collections.abc import Sequence
from pathlib import Path

from rewardlab.base.credentials import without_secrets
from rewardlab.base.terminal import note, progress
from rewardlab.results import FORMAT, SweepResult
from rewardlab.sweep import ray_engine
from rewardlab.sweep.folder import SweepFolder
from rewardlab.sweep.local_engine import run_here
from rewardlab.sweep.plan import load_sweep
from rewardlab.sweep.released_cells import with_released_keys
from rewardlab.sweep.tally import kept, tally

_ENGINES = {"local": run_here, "ray": ray_engine.run_on_ray}


def sweep(source: str | Path, overrides: Sequence[str] = (), *, out: str | Path | None = None) -> SweepResult:
    """Run a sweep file, or go on with it, and write `results.json` and `results.csv`. Returns the former."""
    name, plan, cells = load_sweep(source, overrides)
    if plan.engine == "ray":
        ray_engine.check_installed()
    folder = SweepFolder(Path(out or f"runs/sweep-{name}"))
    head = {"format": FORMAT, "kind": "sweep", "name": name}
    head["command"] = shlex.join(["rewardlab", "sweep", str(source), *without_secrets(overrides)])
    with folder.claimed():
        cells = with_released_keys(plan, cells, folder)
        distinct, errors = {cell.key: cell for cell in cells}, dict[str, str]()
        done = {key: kept(figures) for key, cell in distinct.items() if (figures := folder.figures(cell))}
        if done:
            note(f"{len(done)} of {len(distinct)} cells have already finished.")
        missing = [cell for key, cell in distinct.items() if key not in done]
        folder.write(result := head | tally(plan, cells, done, errors))
        with progress("Cells", len(distinct), len(done)) as advance:
            for cell, failure in _ENGINES[plan.engine](plan, missing, folder) if missing else ():
                if failure:
                    errors[cell.key] = failure.said
                else:
                    done[cell.key] = kept(folder.figures(cell) or {})
                folder.write(result := head | tally(plan, cells, done, errors))
                advance(status=cell.variant)
    return SweepResult(**result, folder=str(folder.path))  # type: ignore[arg-type]
