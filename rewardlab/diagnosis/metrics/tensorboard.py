"""Read the scalars in TensorBoard's event files."""

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from rewardlab.diagnosis.metrics.table import Record

MARK = b"brain.Event"  # It stands in the first event of every file.


def read(paths: Iterable[Path]) -> Iterator[Record]:
    """Yield a record for each stretch of scalars with the same step."""
    record: dict[str, Any] = {}
    for step, tag, value in (scalar for path in paths for scalar in _scalars(path)):
        if record and record["step"] != step:
            yield record
            record = {}
        record |= {tag: value, "step": step}
    yield record


def _scalars(path: Path) -> Iterator[tuple[int, str, float]]:
    from tensorboard.backend.event_processing.event_file_loader import EventFileLoader  # Slow to import.
    from tensorboard.util.tensor_util import make_ndarray

    for event in EventFileLoader(str(path)).Load():
        for value in (each for each in event.summary.value if each.HasField("tensor")):
            if (array := make_ndarray(value.tensor)).size == 1 and array.dtype.kind == "f":
                yield event.step, value.tag, float(array.item())
