"""Progress and notes, on standard error."""

import os
import re
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import timedelta

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeRemainingColumn

_CONTROL = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")
_SECONDS_BETWEEN_LINES = 30

# Of several training processes, the first speaks for all.
console = Console(stderr=True, markup=False, emoji=False, highlight=False, quiet=os.getenv("RANK", "0") != "0")


def printable(text: object) -> str:
    """Text with its control characters spelt out, so that it cannot drive a terminal."""
    return _CONTROL.sub(lambda match: ascii(match[0])[1:-1], str(text))


def note(text: str, style: str = "") -> None:
    console.print(printable(text), style=style, soft_wrap=True)


def warn(text: str) -> None:
    note(f"Warning: {text}", "yellow")


@contextmanager
def silence() -> Iterator[None]:
    quiet, console.quiet = console.quiet, True
    try:
        yield
    finally:
        console.quiet = quiet


@contextmanager
def progress(label: str, total: int, done: int = 0) -> Iterator[Callable[..., None]]:
    """A bar with the time left. Yields `advance(count=1, status="")`. A log file gets a line now and then."""
    bar = Progress(
        TextColumn("{task.description}", markup=False),
        BarColumn(bar_width=16),
        MofNCompleteColumn(),
        TimeRemainingColumn(),
        TextColumn("{task.fields[status]}", markup=False),
        console=console,
        transient=True,
        redirect_stdout=False,
        disable=not console.is_terminal,
        speed_estimate_period=600,
    )
    task = bar.add_task(printable(label), total=total, completed=done, status="")
    last_line = time.monotonic()

    def advance(count: int = 1, status: str = "") -> None:
        nonlocal last_line
        bar.update(task, advance=count, status=printable(status))
        if not console.is_terminal and time.monotonic() - last_line > _SECONDS_BETWEEN_LINES:
            last_line, shown = time.monotonic(), bar.tasks[0]
            left = "?" if shown.time_remaining is None else timedelta(seconds=shown.time_remaining)
            note(f"{label}: {shown.completed:.0f}/{total}, {left} left  {status}".rstrip())

    with bar:
        yield advance
