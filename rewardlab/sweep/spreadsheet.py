"""A sweep's cells as CSV."""

import csv
import io
from collections.abc import Sequence
from typing import Any

from rewardlab.base.terminal import printable


def as_csv(cells: Sequence[dict[str, Any]]) -> str:
    """Format the cells as CSV, one in each row.

    Text that a spreadsheet would run as a formula gets a leading apostrophe.
    """
    rows = [{key: value for key, value in cell.items() if key != "settings"} | cell["settings"] for cell in cells]
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow(map(_inert, rows[0]))
    writer.writerows(map(_inert, row.values()) for row in rows)
    return text.getvalue()


def _inert(value: object) -> object:
    if value is None or isinstance(value, int | float):
        return value
    text = printable(value)
    return f"'{text}" if text.lstrip().startswith(("=", "+", "-", "@")) else text
