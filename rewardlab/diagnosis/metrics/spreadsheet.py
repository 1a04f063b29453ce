"""Metrics as CSV: a column a metric, W&B's export with a column for each run and metric, or a row for each value."""

import csv
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from unicodedata import normalize

from rewardlab.base.errors import UserError, excerpt
from rewardlab.diagnosis.metrics.names import translate
from rewardlab.diagnosis.metrics.table import Record
from rewardlab.diagnosis.metrics.text import Text

_DELIMITERS = ",;\t|"
_HEADER_WITHIN = 50  # Lines: a title or a few comments may come first.
_TAGS = ("tag", "metric", "key", "name")
_WANDB_COPY = re.compile(r"__(MIN|MAX)$")
_GROUPING = re.compile(r"(?<=\d)[\s'\u2019\ufffd](?=\d{3})")
_EITHER = re.compile(r"[-+]?[1-9]\d{0,2}([.,])\d{3}%?")  # 1,234 is a thousand, or about one.
_DECIMAL = re.compile(r"[-+]?(?:\d{1,3}(?:[.,]\d{3})+(?=[.,])|\d*)([.,])\d+(?:[eE][-+]?\d+)? ?%?")
_GROUPED = re.compile(r"[-+]?\d{1,3}([.,])\d{3}(?:\1\d{3})+")
_PLAIN = re.compile(r"[-+0-9.e]*[0-9]|")
_NEGATIVE = re.compile(r"^\((.+)\)$|^(.*\d)-$")  # As accountants write it.
_SPREADSHEET_NAN = ("#NUM!", "#DIV/0!", "#NAME?")  # Excel takes -inf for a formula.


def read(text: Text) -> Iterator[Record]:
    if not (found := _header(text)):
        return
    start, delimiter = found
    header, *_ = (cells for _, cells in islice(_rows(text, start, delimiter), 1))
    numeric = [at for at, name in enumerate(header) if _is_numeric(name)]
    mark = _decimal_mark(_rows(text, start, delimiter), numeric, delimiter)
    records = _records(_rows(text, start, delimiter), header, numeric, mark)
    yield dict.fromkeys(map(_metric, header))  # So that a file without rows is refused with its columns' names.
    if "value" in (lowered := [name.lower() for name in header]):
        tag = next((header[lowered.index(name)] for name in _TAGS if name in lowered), None)
        yield from _pivoted(records, tag, header[lowered.index("value")], text.name)
    else:
        yield from (each for record in records for each in _by_run(record))


def _metric(column: str) -> str:
    """W&B names a column "run - metric"."""
    return column.rpartition(" - ")[2]


def _is_numeric(column: str) -> bool:
    return column.lower() == "value" or any(ours != "run" for _, ours in translate((_metric(column),)))


def _header(text: Text) -> tuple[int, str] | None:
    """The line, and the delimiter, that give the most columns that we know."""
    counts = {}
    for at, line in enumerate(text.head.split("\n")[:_HEADER_WITHIN]):
        for delimiter in _DELIMITERS:
            cells = next(csv.reader([line[: csv.field_size_limit()]], delimiter=delimiter, skipinitialspace=True), [])
            names = [cell.strip().lstrip("# ") for cell in cells]
            if not any(re.search(r"[:=] ?['\"]?-?\d", _metric(name)) for name in names):  # As a console's line has.
                counts[at, delimiter] = sum(map(_is_numeric, names))
    best = max(counts, key=counts.__getitem__, default=None)
    return best if best and counts[best] else None


def _rows(text: Text, start: int, delimiter: str) -> Iterator[tuple[int, list[str]]]:
    """Each row that is not empty or a rule, after the number of its line."""
    reader = csv.reader(islice(text.lines(), start, None), delimiter=delimiter, skipinitialspace=True)
    try:
        for cells in reader:
            if "".join(cells).strip(" \t-:`") and not (reader.line_num > 1 and cells[0].startswith("# ")):
                yield start + reader.line_num, [cell.strip().removeprefix("# ") for cell in cells]
    except csv.Error as error:
        raise UserError(f"line {start + reader.line_num}: not CSV: {error}. Look for a stray quote.") from None


def _decimal_mark(rows: Iterable[tuple[int, list[str]]], numeric: Sequence[int], delimiter: str) -> str:
    """A point or a comma, by the first number that can be read in only one way."""
    doubtful = None
    for line, cells in rows:
        for cell in (_GROUPING.sub("", cells[at]) for at in numeric if at < len(cells)):
            if either := _EITHER.fullmatch(cell):
                doubtful = doubtful or ((line, cell) if either[1] == "," or delimiter == ";" else None)
            elif grouped := _GROUPED.fullmatch(cell):
                return "." if grouped[1] == "," else ","
            elif decimal := _DECIMAL.fullmatch(cell):
                return decimal[1]
    if doubtful:
        raise UserError(
            f"line {doubtful[0]}: {doubtful[1]} may have a decimal mark or a thousands separator, and no other number "
            "settles it. Save the file with decimal points, and no thousands separators."
        )
    return "."


def _records(
    rows: Iterable[tuple[int, list[str]]], header: list[str], numeric: Sequence[int], mark: str
) -> Iterator[dict[str, str]]:
    for line, cells in rows:
        if cells == header:
            continue
        if any(cells[len(header) :]):
            raise UserError(
                f"line {line}: it has {len(cells)} cells, and the header has {len(header)}. Quote any cell that holds "
                "the delimiter, and keep runs with different columns in different files."
            )
        for at in numeric:
            if at < len(cells):
                cells[at] = _with_point(cells[at], mark, line)
        yield dict(zip(header, cells, strict=False))


def _with_point(cell: str, mark: str, line: int) -> str:
    """A spreadsheet's number as Python reads it."""
    if "\n" in cell:
        raise UserError(f"line {line}: the cell {excerpt(cell, 40)} spans several lines. Look for a stray quote.")
    if mark == "." and _PLAIN.fullmatch(cell):
        return cell
    if cell in _SPREADSHEET_NAN:
        return "nan"
    text = _GROUPING.sub("", normalize("NFKC", cell)).replace("−", "-").lstrip("'=").strip('"')
    text = _NEGATIVE.sub(r"-\1\2", text)
    separator = "," if mark == "." else "."
    if re.fullmatch(rf"[-+]?[1-9]\d{{0,2}}(\{separator}\d{{3}})+(\{mark}\d*)?%?", text):
        text = text.replace(separator, "")
    text = text.replace(",", ".")
    return f"{text[:-1].rstrip()}e-2" if text.endswith("%") else text


def _by_run(record: dict[str, str]) -> Iterator[Record]:
    runs: dict[str, dict[str, str]] = defaultdict(dict)
    for column, cell in record.items():
        if not _WANDB_COPY.search(column):
            run, _, metric = column.rpartition(" - ")
            runs[run][metric] = cell
    shared = runs.pop("", {})
    yield from (shared | cells | {"run": run} for run, cells in runs.items()) if runs else [shared]


def _pivoted(records: Iterable[dict[str, str]], tag: str | None, value: str, file_name: str) -> Iterable[Record]:
    """TensorBoard's download of one chart has its metric only in the file's name: run-1-tag-train_reward.csv."""
    named = file_name.rpartition(".")[0].rpartition("tag-")[2]
    pivoted: dict[tuple[str, ...], dict[str, str]] = {}
    for record in records:
        place = {name: record[name] for name, ours in translate(tuple(record)) if ours in ("run", "step")}
        metric = record.get(tag, "") if tag else named
        pivoted.setdefault(tuple(place.values()), place)[metric] = record.get(value, "")
    return pivoted.values()
