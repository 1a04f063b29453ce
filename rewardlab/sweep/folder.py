"""Where a sweep keeps its cells and results, and who may write there."""

import json
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from rewardlab.base.credentials import hide
from rewardlab.base.files import LOCK, check_format, locked, make_folder, not_empty, read_json, write_json, write_text
from rewardlab.recipe.yaml_text import dump_yaml
from rewardlab.results import FORMAT
from rewardlab.sweep.plan import Cell
from rewardlab.sweep.spreadsheet import as_csv


@dataclass(frozen=True)
class SweepFolder:
    path: Path

    @property
    def cells(self) -> Path:
        return self.path / "cells"

    @property
    def features(self) -> Path:
        return self.path / "features"

    @contextmanager
    def claimed(self) -> Iterator[None]:
        make_folder(self.path)
        if not self._is_ours():
            raise not_empty(self.path)
        with locked(self.path):
            make_folder(self.cells)
            yield

    def begin(self, cell: Cell) -> Path:
        make_folder(place := self.cells / cell.key)
        write_text(place / "recipe.yaml", dump_yaml(cell.recipe.to_data()))
        return place

    def figures(self, cell: Cell) -> dict[str, Any] | None:
        """Read a cell's result, or return None if the cell has not finished."""
        path = self.cells / cell.key / "result.json"
        return read_json(path, FORMAT) if path.exists() else None

    def write(self, result: dict[str, Any]) -> None:
        hacks = {row["variant"]: len(row["hacks"]) for row in result["ranking"] if row["hacks"] is not None}
        write_json(self.path / "results.json", result)
        rows = [cell | {"hacks": hacks.get(cell["variant"])} for cell in result["cells"]]
        write_text(self.path / "results.csv", hide(as_csv(rows)))

    def _is_ours(self) -> bool:
        """Tell whether a sweep may write in this folder.

        It must hold a sweep's results, or only what a new sweep creates.
        """
        try:
            result = json.loads((self.path / "results.json").read_bytes())
            if result["kind"] == "sweep":
                check_format(self.path / "results.json", result["format"], FORMAT)
                return True
        except (OSError, ValueError, LookupError, TypeError):
            pass
        names = {path.name for path in self.path.iterdir()} - {".results.json.draft"}
        keys = [re.fullmatch("[0-9a-f]{16}", path.name) for path in self.cells.glob("*")]
        return names <= {LOCK, "cells", "features"} and all(keys) and ("features" not in names or bool(keys))
