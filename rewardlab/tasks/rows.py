"""The rows of a user's file or of a Hub dataset, each after its place."""

import csv
import json
from collections.abc import Iterator
from importlib import import_module
from itertools import islice
from pathlib import Path
from typing import Any

from rewardlab.errors import UserError, describe
from rewardlab.files import MAX_LINE_CHARACTERS, read_json_lines, text_file

Rows = Iterator[tuple[str, dict[str, Any]]]
HEADER_LINES = 20
_SUFFIXES = (".jsonl", ".ndjson", ".json", ".csv", ".tsv", ".parquet")


class Typed(float):
    """A number of a JSON file that remembers its spelling, so that an answer of 1.50 stays so."""

    def __init__(self, text: str) -> None:
        self.text = text

    def __str__(self) -> str:
        return self.text


def read_rows(path: Path, column: str, subset: str | None, split: str) -> Rows:
    """`column` is one that the rows should have. It shows what separates the cells of a CSV file."""
    suffix = path.suffix.lower()
    if suffix in (".csv", ".tsv"):
        return _from_csv(path, column)
    if suffix == ".json":
        return _from_json(path)
    if suffix in (".jsonl", ".ndjson"):
        return read_json_lines(path, parse_float=Typed)
    if suffix == ".parquet" or (not path.is_file() and len(path.parts) == 2) or path.is_dir():
        return _from_datasets(path, subset, split)
    raise UserError(f"{path}: name a file that ends in {', '.join(_SUFFIXES)}, or a Hub dataset such as openai/gsm8k.")


def _from_csv(path: Path, column: str) -> Rows:
    """Every cell stays text. `datasets` would turn 007 into 7, and cannot name a bad row."""
    csv.field_size_limit(MAX_LINE_CHARACTERS)
    with text_file(path, newline="") as file:
        # The header is the first line that names the column, as a title may stand above it.
        starts = [
            (number, mark, _cells(line, mark))
            for number, line in enumerate(islice(file, HEADER_LINES), 1)
            for mark in ",;\t"
        ]
        naming = [start for start in starts if column.casefold() in map(str.casefold, start[2])]
        starts = naming or [start for start in starts if any(start[2])] or [(0, ",", [])]
        header, mark, names = max(starts, key=lambda start: (-start[0], len(start[2])))
        file.seek(0)
        reader = csv.reader(islice(file, header, None), delimiter=mark, strict=True)
        if twice := [name for name in names if name and names.count(name) > 1]:
            raise UserError(f"{path}: the header has the column {twice[0]} twice.")
        try:
            for cells in (cells for cells in reader if any(cell.strip() for cell in cells)):
                place = f"{path}: line {header + reader.line_num}"
                if any(cell.strip() for cell in cells[len(names) :]):
                    raise UserError(
                        f"{place}: it has {len(cells)} cells, and the header ({', '.join(names)}) has {len(names)}. "
                        f"Put quotes around a cell that holds {mark!r}."
                    )
                yield place, {name: cell for name, cell in zip(names, cells + [""] * len(names), strict=False) if name}
        except csv.Error as error:
            raise UserError(f"{path}: line {header + reader.line_num}: bad CSV: {error}.") from None


def _cells(line: str, mark: str) -> list[str]:
    return [cell.strip() for cell in next(csv.reader([line], delimiter=mark), [])]


def _from_json(path: Path) -> Rows:
    """One array of objects, or else JSON Lines."""
    with text_file(path) as file:
        text = file.read()
    if not text.lstrip().startswith("["):
        return read_json_lines(path, parse_float=Typed)
    try:
        rows = json.loads(text, parse_float=Typed)
    except (ValueError, RecursionError) as error:
        raise UserError(f"{path}: bad JSON: {error}.") from None
    if odd := [number for number, row in enumerate(rows, 1) if not isinstance(row, dict)]:
        raise UserError(f"{path}: row {odd[0]}: each row must be a JSON object.")
    return ((f"{path}: row {number}", row) for number, row in enumerate(rows, 1))


def _from_datasets(path: Path, subset: str | None, split: str) -> Rows:
    import datasets  # Slow to import.

    try:
        if path.suffix.lower() == ".parquet":
            table = datasets.Dataset(import_module("pyarrow.parquet").read_table(path))
        else:
            table = datasets.load_dataset(path.as_posix(), subset, split=split)
    except Exception as error:
        raise UserError(f"{path}: could not be loaded: {describe(error)}") from None
    for name, feature in table.features.items():  # Images stay compressed until one is shown.
        if isinstance(feature, datasets.Image) or isinstance(getattr(feature, "feature", None), datasets.Image):
            raw = datasets.Image(decode=False)
            table = table.cast_column(name, raw if isinstance(feature, datasets.Image) else datasets.List(raw))
    return ((f"{path}: row {number}", row) for number, row in enumerate(table, 1))
