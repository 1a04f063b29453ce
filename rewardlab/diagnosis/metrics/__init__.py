"""Logs of means by step. Each format has a reader that yields records, and `table.py` makes one table of them."""

from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

from rewardlab.base.errors import UserError
from rewardlab.diagnosis.metrics import (
    json_records,
    kaggle,
    notebook,
    printed_lines,
    spreadsheet,
    tensorboard,
    trl_console,
    verl_console,
)
from rewardlab.diagnosis.metrics.table import Metrics, Reading, Record, Row, tabulate
from rewardlab.diagnosis.metrics.text import Text

__all__ = ["Metrics", "Reading", "Row", "read_events", "read_metrics", "tabulate"]

# The first that finds a run has read the file. The stricter formats come first.
_TEXT_READERS = (
    json_records.read_lines,
    notebook.read,
    trl_console.read,
    verl_console.read,
    spreadsheet.read,
    printed_lines.read,
)


def read_metrics(path: Path) -> Reading:
    """The runs in one file, whose format is told by what it holds."""
    if _is_event_file(path):
        return read_events([path])
    text = kaggle.unwrapped(Text.of_file(path))
    is_json = json_records.opens_a_document(text)
    document = json_records.parsed(text.whole()) if is_json else None
    is_damaged = is_json and document is None
    refusal = (
        UserError("it holds no step of GRPO: it begins as JSON, and is half written or damaged.")
        if is_damaged
        else None
    )
    names: list[str] = []
    for records in _attempts(text, document):
        try:
            reading = tabulate(records)
        except UserError as error:  # What looked like a faulty table may be another format.
            refusal = refusal or error
            continue
        for run in reading.runs if is_damaged else ():
            run.notes.append("The file is half written or damaged, so only its whole records are read.")
        if reading.runs:
            return reading
        names = names or reading.names
    if refusal:
        raise refusal
    return Reading([], names)


def read_events(paths: Sequence[Path]) -> Reading:
    return tabulate(tensorboard.read(paths))


def _is_event_file(path: Path) -> bool:
    with path.open("rb") as file:
        return tensorboard.MARK in file.read(64)


def _attempts(text: Text, document: Any) -> Iterator[Iterable[Record]]:
    if isinstance(document, dict) and "cells" in document:
        text = notebook.outputs_of(document, text.name)
    elif document is not None:
        yield json_records.read_document(document)
        return
    yield from (read(text) for read in _TEXT_READERS)
