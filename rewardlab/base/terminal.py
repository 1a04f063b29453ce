"""Progress and notes, on standard error."""

import os
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from datetime import timedelta
from threading import Event, Thread

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeRemainingColumn

from rewardlab.base.credentials import hide

_CONTROL = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")
SECONDS_TO_FIRST_LINE, SECONDS_BETWEEN_LINES = 3.0, 30.0

console = Console.__new__(Console)


def _set_up_console() -> None:
    """Initialise the console. A forked process does it again, as another thread may have held the console's lock."""
    is_first = os.getenv("RANK", "0") == "0"  # Of several training processes, the first speaks for all.
    quiet = getattr(console, "quiet", not is_first)
    Console.__init__(console, stderr=True, markup=False, emoji=False, highlight=False, force_jupyter=False, quiet=quiet)


_set_up_console()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_set_up_console)


def printable(text: object) -> str:
    """Hide the secrets in a text, and spell out its control characters, so that it cannot drive a terminal."""
    return _CONTROL.sub(lambda match: ascii(match[0])[1:-1], hide(str(text)))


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
    """Show a progress bar, or a line now and then in a log. Yield the function `advance(count=1, status="")`."""
    bar = Progress(
        TextColumn("{task.description}", markup=False),
        BarColumn(bar_width=16),
        MofNCompleteColumn(),
        TimeRemainingColumn(),
        TextColumn("{task.fields[status]}", markup=False),
        console=console,
        transient=True,
        redirect_stdout=False,
        speed_estimate_period=600,
    )
    task = bar.add_task(printable(label), total=total, completed=done, status="")
    finished = Event()

    def advance(count: int = 1, status: str = "") -> None:
        bar.update(task, completed=min(total, bar.tasks[0].completed + count), status=printable(status))

    def write_lines() -> None:
        """Print a progress line at intervals. It runs on a timer, because one step can take minutes."""
        wait, shown = SECONDS_TO_FIRST_LINE, bar.tasks[0]
        while not finished.wait(wait):
            left = "" if shown.time_remaining is None else f", {timedelta(seconds=shown.time_remaining)} left"
            note(f"{label}: {shown.completed:.0f}/{total}{left}  {shown.fields['status']}".rstrip())
            wait = min(2 * wait, SECONDS_BETWEEN_LINES)

    if not console.is_terminal:
        Thread(target=write_lines, daemon=True).start()
    try:
        with bar if console.is_terminal else nullcontext():
            yield advance
    finally:
        finished.set()
