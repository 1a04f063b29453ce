"""Read the rows of a user's file or of a Hub dataset. Each comes with its file and line, for error messages."""

import csv
import json
from collections.abc import Iterable, Iterator
from itertools import islice
from pathlib import Path
from typing import Any

from rewardlab.base.errors import UserError, describe, did_you_mean
from rewardlab.base.files import MAX_LINE_CHARACTERS, read_json_lines, refuse_markdown, text_file

Rows = Iterator[tuple[str, dict[str, Any]]]
HEADER_LINES = 20
ROWS_AT_ONCE = 1024
_SUFFIXES = (".jsonl", ".ndjson", ".json", ".csv", ".tsv", ".parquet", ".arrow")


class Typed(float):
    """A number of a JSON file that remembers its spelling, so that an answer of 1.50 stays so."""

    def __init__(self, text: str) -> None:
        self.text = text

    def __str__(self) -> str:
        return self.text


class Labelled(int):
    """A value of a `ClassLabel` column: the stored number, whose text is the label. No label has the text ""."""

    text = ""

    def __str__(self) -> str:
        return self.text


def read_rows(path: Path, columns: Iterable[str], subset: str | None = None, split: str = "train") -> Rows:
    """Yield each row of a file or a Hub dataset with its place.

    A CSV file's header is the first line that names one of `columns`.
    """
    suffix = path.suffix.lower()
    if (path / "dataset_dict.json").is_file():
        splits = json.loads((path / "dataset_dict.json").read_bytes())["splits"]
        if split not in splits:
            raise UserError(f"{path}: it has no split {split}. Set task.split to one of: {', '.join(splits)}.")
        return _from_arrow(path / split)
    if (path / "state.json").is_file() or (suffix in (".parquet", ".arrow") and path.is_file()):
        return _from_arrow(path)
    if path.is_dir() or (suffix not in _SUFFIXES and not path.exists() and len(path.parts) == 2):
        return _from_datasets(path, subset, split)
    if suffix not in _SUFFIXES:
        raise UserError(
            f"{path}: name a file that ends in {', '.join(_SUFFIXES)}, a dataset's folder, "
            "or a Hub dataset such as openai/gsm8k."
        )
    if not path.exists():
        raise UserError(
            f"{path}: no such file.{did_you_mean(path.name, (each.name for each in path.parent.glob('*')))}"
        )
    return _from_csv(path, {name.casefold() for name in columns}) if suffix in (".csv", ".tsv") else _from_json(path)


def _from_csv(path: Path, columns: set[str]) -> Rows:
    """Read a CSV file with every cell as text. `datasets` would turn 007 into 7, and could not name a bad row."""
    csv.field_size_limit(MAX_LINE_CHARACTERS)
    with text_file(path, newline="") as file:
        header, mark, names = _header(path, list(islice(file, HEADER_LINES)), columns)
        file.seek(0)
        reader = csv.reader(islice(file, header, None), delimiter=mark, strict=True, skipinitialspace=True)
        try:
            for cells in reader:
                place, trimmed = f"{path}: line {header + reader.line_num}", [cell.strip() for cell in cells]
                if any(trimmed) and trimmed != names:  # Files that were joined repeat the header.
                    _check_cells(cells, names, mark, place)
                    padded = cells + [""] * len(names)
                    yield place, {name: cell for name, cell in zip(names, padded, strict=False) if name}
        except csv.Error as error:
            raise UserError(
                f"{path}: line {header + reader.line_num}: bad CSV: {error}. "
                'Put quotes around a cell that holds one, and double that: "a ""b"" c".'
            ) from None


def _header(path: Path, lines: list[str], columns: set[str]) -> tuple[int, str, list[str]]:
    """Find a CSV file's header, above which a title may stand. Return its line number, its separator and its names."""
    starts = [
        (number, mark, [cell.strip() for cell in next(csv.reader([line], delimiter=mark, skipinitialspace=True), [])])
        for number, line in enumerate(lines, 1)
        for mark in ",;\t"
    ]
    naming = [start for start in starts if columns.intersection(map(str.casefold, start[2]))]
    starts = naming or [start for start in starts if any(start[2])] or [(0, ",", [])]
    header, mark, names = max(starts, key=lambda start: (-start[0], len(start[2])))
    for number, line in enumerate(lines[:header], 1):
        refuse_markdown(line, f"{path}: line {number}")
    if len(names) == 1 and names[0].count("|") > 1:
        raise UserError(f"{path}: line {header}: this is a Markdown table. Save it with commas or tabs between cells.")
    if twice := [name for name in names if name and names.count(name) > 1]:
        raise UserError(f"{path}: the header has the column {twice[0]} twice.")
    return header, mark, names


def _check_cells(cells: list[str], names: list[str], mark: str, place: str) -> None:
    if any(cell.strip() for cell in cells[len(names) :]):
        raise UserError(
            f"{place}: it has {len(cells)} cells, and the header ({', '.join(names)}) has {len(names)}. "
            f"Put quotes around a cell that holds {mark!r}."
        )
    if len(cells) == 1 < len(names):
        refuse_markdown(cells[0], place)
    lines = mark.join(cells).splitlines()
    if mark == "\t" and len(lines) > 1 and len(names) > 1 and all(line.count(mark) == len(names) - 1 for line in lines):
        raise UserError(
            f"{place}: two stray quotes join the {len(lines)} rows that end here into one. "
            'Put quotes around a cell that holds one, and double that: "a ""b"" c".'
        )


def _from_json(path: Path) -> Rows:
    """Read JSON Lines, an array of objects, or one object that holds such an array, whatever the file's suffix is."""
    with text_file(path) as file:
        first = next(
            (line.strip() for line in iter(lambda: file.readline(MAX_LINE_CHARACTERS), "") if line.strip()), ""
        )
        whole = first.startswith("[") or (path.suffix.lower() == ".json" and first.startswith("{"))
        file.seek(0)
        text = file.read() if whole else ""
    try:
        data = json.loads(text, parse_float=Typed)
    except (ValueError, RecursionError) as error:
        if first.startswith("[") or first == "{":
            raise UserError(f"{path}: bad JSON: {error}. Save one array of objects, or one object a line.") from None
        return read_json_lines(path, parse_float=Typed)
    if isinstance(data, dict):
        tables = [each for each in data.values() if isinstance(each, list) and each and isinstance(each[0], dict)]
        data = tables[0] if len(tables) == 1 and not {"role", "from", "bytes"} & tables[0][0].keys() else [data]
    if odd := [number for number, row in enumerate(data, 1) if not isinstance(row, dict)]:
        raise UserError(f"{path}: row {odd[0]}: each row must be a JSON object.")
    return _numbered(path, data, {})


def _from_arrow(path: Path) -> Rows:
    """Read Parquet, or a folder from `save_to_disk`. This avoids `datasets`, which takes seconds to import."""
    import pyarrow as pa
    import pyarrow.parquet as pq

    try:
        if path.suffix.lower() == ".parquet":
            file = pq.ParquetFile(path)
            schema, batches = file.schema_arrow, file.iter_batches(ROWS_AT_ONCE)
        else:
            listed = json.loads((path / "state.json").read_bytes())["_data_files"] if path.is_dir() else []
            files = [path / each["filename"] for each in listed] or [path]
            table = pa.concat_tables(pa.ipc.open_stream(pa.memory_map(str(each))).read_all() for each in files)
            schema, batches = table.schema, table.to_batches(ROWS_AT_ONCE)
        features = json.loads((schema.metadata or {}).get(b"huggingface", "{}")).get("info", {}).get("features", {})
        rows = (row for batch in batches for row in batch.to_pylist(maps_as_pydicts="lossy"))
        yield from _numbered(path, rows, features)
    except (pa.ArrowException, OSError, ValueError, KeyError) as error:
        with path.open("rb") if path.is_file() else (path / "state.json").open("rb") as raw:
            pointer = raw.read(24) == b"version https://git-lfs."
        cause = "it is a Git LFS pointer, not the data. Run `git lfs pull`." if pointer else describe(error)
        raise UserError(f"{path}: could not be loaded: {cause}") from None


def _from_datasets(path: Path, subset: str | None, split: str) -> Rows:
    import datasets  # Slow to import.

    try:
        table = datasets.load_dataset(path.as_posix(), subset, split=split)
    except Exception as error:
        raise UserError(f"{path}: could not be loaded: {describe(error)}") from None
    batches = table.with_format("arrow").iter(ROWS_AT_ONCE)  # So that images stay compressed until one is shown.
    return _numbered(path, (row for batch in batches for row in batch.to_pylist()), table.features.to_dict())


def _numbered(path: Path, rows: Iterable[dict[str, Any]], features: dict[str, Any]) -> Rows:
    """Give each row its place, and each `ClassLabel` of the dataset's `features` its text."""
    labels = {
        name: each["names"]
        for name, each in features.items()
        if isinstance(each, dict) and each.get("_type") == "ClassLabel"
    }
    for number, row in enumerate(rows, 1):
        for name in labels.keys() & row.keys():
            if isinstance(row[name], int):
                row[name] = label = Labelled(row[name])
                label.text = labels[name][label] if 0 <= label < len(labels[name]) else ""
        yield f"{path}: row {number}", row
