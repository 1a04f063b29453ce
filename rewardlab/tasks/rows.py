"""The rows of a user's file or of a Hub dataset, each after its place."""

import csv
from collections.abc import Iterator
from importlib import import_module
from pathlib import Path
from typing import Any

from rewardlab.errors import UserError, describe
from rewardlab.files import MAX_LINE_CHARACTERS, read_json_lines, text_file

Rows = Iterator[tuple[str, dict[str, Any]]]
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
    if suffix in _SUFFIXES and suffix != ".parquet":
        return read_json_lines(path, parse_float=Typed)
    if suffix == ".parquet" or (not path.is_file() and len(path.parts) == 2) or path.is_dir():
        return _from_datasets(path, subset, split)
    raise UserError(f"{path}: name a file that ends in {', '.join(_SUFFIXES)}, or a Hub dataset such as openai/gsm8k.")


def _from_csv(path: Path, column: str) -> Rows:
    """Every cell stays text. `datasets` would turn 007 into 7, and cannot name a bad row."""
    csv.field_size_limit(MAX_LINE_CHARACTERS)
    with text_file(path, newline="") as file:
        first = next((line for line in file if line.strip(" ,;\t\r\n")), "")
        headers = {mark: [name.strip() for name in next(csv.reader([first], delimiter=mark), [])] for mark in ",;\t"}
        mark = max(headers, key=lambda mark: (column in headers[mark], len(headers[mark])))
        file.seek(0)
        reader, names = csv.reader(file, delimiter=mark, strict=True), headers[mark]
        if twice := [name for name in names if name and names.count(name) > 1]:
            raise UserError(f"{path}: the header has the column {twice[0]} twice.")
        try:
            rows = (cells for cells in reader if any(cell.strip() for cell in cells))
            next(rows, None)
            for cells in rows:
                place = f"{path}: line {reader.line_num}"
                if any(cell.strip() for cell in cells[len(names) :]):
                    raise UserError(
                        f"{place}: it has {len(cells)} cells, and the header ({', '.join(names)}) has {len(names)}. "
                        f"Put quotes around a cell that holds {mark!r}."
                    )
                yield place, {name: cell for name, cell in zip(names, cells + [""] * len(names), strict=False) if name}
        except csv.Error as error:
            raise UserError(f"{path}: line {reader.line_num}: bad CSV: {error}.") from None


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
