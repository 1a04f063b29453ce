"""Read what the paths hold, and write the page."""

import json
from collections.abc import Sequence
from pathlib import Path

from rewardlab.errors import UserError
from rewardlab.files import check_format, check_new_file, write_text
from rewardlab.report.run_sections import run_section, runs_together
from rewardlab.report.runs import Run, read_run
from rewardlab.results.html import render
from rewardlab.results.parts import Data
from rewardlab.results.sections import BY_KIND, Section
from rewardlab.runlog import RunFolder

NEWEST_FORMAT = 1


def write_report(paths: Sequence[str | Path], out: str | Path, *, force: bool = False) -> None:
    """Each path is a run folder, finished or not, a sweep folder, or a command's saved `--json` output."""
    check_new_file(Path(out), ".html", force=force)
    runs: list[Run] = []
    others: list[Section] = []
    for path in map(Path, paths):
        if RunFolder(path).started:
            name = path.resolve().name
            runs.append(read_run(RunFolder(path), str(path) if name in [run.name for run in runs] else name))
            continue
        for result in _results(path):
            others.append(BY_KIND[result["kind"]](result))
            for cell in result.get("cells", ()):
                folder = RunFolder((path if path.is_dir() else path.parent) / cell["cell"] / "run")
                if folder.started:
                    runs.append(read_run(folder, f"{cell['variant']}, seed {cell['seed']}"))
    logged = [run for run in runs if run.points]
    shown = [*([runs_together(logged)] if logged else []), *others, *map(run_section, runs)]
    write_text(Path(out), render("page.html.jinja", sections=shown))


def _results(path: Path) -> list[Data]:
    if (path / "cells").is_dir() and not (path / "results.json").exists():
        raise UserError(f"{path}: the sweep has not finished. Run it again to go on.")
    try:
        data = json.loads((path / "results.json" if path.is_dir() else path).read_bytes())
        results = data if isinstance(data, list) else [data]
        for result in results:
            check_format(path, result["format"], NEWEST_FORMAT)
            BY_KIND[result["kind"]]
    except (OSError, ValueError, LookupError, TypeError):
        cause = "it is not" if path.exists() else "no such path. Name"
        raise UserError(
            f"{path}: {cause} a run folder, a sweep folder, or the --json output of audit, rehearse, eval or sweep."
        ) from None
    return results
