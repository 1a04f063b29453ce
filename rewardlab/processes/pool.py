"""Work spread over the cores. Results never depend on how many there are."""

import gc
import os
import signal
import sys
import warnings
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, nullcontext, redirect_stdout, suppress
from functools import cache, partial
from importlib import import_module
from pickle import PicklingError
from threading import Lock, current_thread, main_thread
from typing import Any, TypeVar

from joblib import Parallel, cpu_count, delayed
from joblib.externals.loky import ProcessPoolExecutor, reusable_executor

from rewardlab.api.faults import game_faults
from rewardlab.base.errors import UserError
from rewardlab.base.terminal import progress
from rewardlab.processes.guard import end_with

Item = TypeVar("Item")
Result = TypeVar("Result")

WORKERS_VARIABLE = "REWARDLAB_WORKERS"
# At Python's 700, the collector walks each batch's turns over and over, for a fifth of the time.
YOUNG_OBJECTS = 50_000
_starting = Lock()

# joblib's advice on the work that Ctrl-C leaves undone.
warnings.filterwarnings("ignore", r"\d+ tasks .*(cancelled|not used)", UserWarning, "joblib")


def workers() -> int:
    setting = os.getenv(WORKERS_VARIABLE) or str(cpu_count())
    if not setting.isdecimal() or int(setting) < 1:
        raise UserError(f"{WORKERS_VARIABLE} must be a whole number from 1 up, not {setting!r}.")
    return int(setting)


def chunked(items: Sequence[Item], size: int) -> list[Sequence[Item]]:
    return [items[start : start + size] for start in range(0, len(items), size)]


def each(
    work: Callable[[Item], Result], items: Sequence[Item], *, threads: bool = False, jobs: int | None = None
) -> Iterator[Result]:
    """Yield `work(item)` for each item, in order, using all cores. Set `threads` for work that releases the GIL."""
    count = (jobs or workers()) if len(items) > 1 else 1
    how = {"prefer": "threads"} if threads else {"initializer": end_with, "initargs": (os.getpid(),)}
    pool = Parallel(count, return_as="generator", batch_size=1, **how)
    with _deaf_to_ctrl_c() if count > 1 and not threads else nullcontext():
        return _received(pool(delayed(work if threads else partial(_aside, work))(item) for item in items))


def in_a_main_thread(function: Callable[..., Result], *arguments: Any) -> Result:
    """Call a function that needs signals, as a time limit does. From any other thread it goes to a worker process."""
    if current_thread() is main_thread():
        return function(*arguments)
    with _starting:
        helpers = _helpers(os.getpid())
    return helpers.submit(function, *arguments).result()  # type: ignore[no-any-return]


@cache
def _helpers(parent: int) -> Any:
    return ProcessPoolExecutor(2, initializer=end_with, initargs=(parent,))


@contextmanager
def _deaf_to_ctrl_c() -> Iterator[None]:
    """Block Ctrl-C for workers that start inside this block, so that they print no tracebacks.

    This process stops them.
    """
    if os.name != "posix":
        yield
        return
    for tracker in ("multiprocessing", "joblib.externals.loky.backend"):  # Starting one of these lets it in again.
        import_module(f"{tracker}.resource_tracker").ensure_running()
    before = signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGINT})
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, before)


def _forget_the_parents_helpers() -> None:
    """Forget the worker pool after a fork, since its workers belong to the parent."""
    _inherited.append(reusable_executor._executor)
    reusable_executor._executor = None


_inherited: list[object] = []  # Collecting a pool here would shut it down for the parent too.
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_forget_the_parents_helpers)


def _received(results: Iterator[Result]) -> Iterator[Result]:
    try:
        yield from results
    except PicklingError as error:
        raise UserError(
            "a reward in memory uses something that cannot be copied to a worker, such as a lock or a client. "
            f"Make it a class that sets this up in `__init__`, or set {WORKERS_VARIABLE}=1."
        ) from error


def _aside(work: Callable[[Item], Result], item: Item) -> Result:
    """Keep what a plugin prints out of the command's results, and name a game's fault while its traceback is here."""
    thresholds = gc.get_threshold()
    gc.set_threshold(YOUNG_OBJECTS)
    try:
        with redirect_stdout(sys.stderr), game_faults():
            return work(item)
    finally:
        gc.set_threshold(*thresholds)


@contextmanager
def workers_starting(payload: object) -> Iterator[None]:
    """Let the worker processes start, and import what `payload` needs, while this one does other work."""
    started = each(bool, [payload] * workers())
    try:
        yield
    except BaseException as error:
        # An error or a Ctrl-C kills all workers, those still starting too. Their failure must not hide its cause.
        with suppress(Exception):
            if isinstance(error, KeyboardInterrupt):
                del started  # Which stops them now, where waiting would take seconds.
            else:
                list(started)
        raise
    list(started)


def in_chunks(
    work: Callable[[Sequence[Any]], Iterable[Result]],
    items: Sequence[Any],
    size: int,
    label: str,
    *,
    threads: bool = False,
    even: bool = False,
) -> list[Result]:
    """Run `work` on chunks of up to `size` items under a progress bar, and join what it returns.

    Set `even` for work that costs much for each chunk, however small.
    """
    chunks, results, start = [], list[Result](), 0
    while start < len(items):
        # Small at first, so that slow work soon shows its pace, and at the end, so that the workers finish together.
        tapered = size if even else min(size, 3 * start, max(size // 4, (len(items) - start) // 2))
        chunks.append(items[start : start + max(1, size // 16, tapered)])
        start += len(chunks[-1])
    with progress(label, len(items)) as advance:
        for chunk, result in zip(chunks, each(work, chunks, threads=threads), strict=True):
            results.extend(result)
            advance(len(chunk))
    return results
