"""Landlock, by which a Linux thread gives up the right to change files. What it starts inherits that."""

import os
import sys
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import suppress
from functools import cache
from pathlib import Path
from queue import SimpleQueue
from threading import Thread
from typing import Any, TypeVar

from rewardlab.processes.guard.places import allowed_by_user, download_caches, writable

Result = TypeVar("Result")
_errands: dict[int, SimpleQueue[tuple[Callable[[], Any], Future[Any]]]] = {}  # By process.


def has_kernel_guard() -> bool:
    return _has_landlock() and Path("/") not in allowed_by_user()


def confine() -> None:
    """From now on, have the kernel refuse this thread's writes outside the writable folders, if it can."""
    if not has_kernel_guard():
        return
    from landlock import FSAccess, Ruleset

    unconfined(lambda: None)  # Its thread must be started while that is still possible.
    for folder in download_caches():
        with suppress(OSError):
            folder.mkdir(parents=True, exist_ok=True)
    changes = FSAccess.all() & ~(FSAccess.EXECUTE | FSAccess.READ_FILE | FSAccess.READ_DIR)
    rules = Ruleset(changes)
    for path in (path for path in writable() if path.exists()):
        rules.allow(path, rules=changes if path.is_dir() else changes & FSAccess.all_file())
    rules.apply()


def unconfined(work: Callable[[], Result]) -> Result:
    """Do `work` in a thread that Landlock does not hold. Only there can a sandbox such as bubblewrap start."""
    if os.getpid() not in _errands:
        _errands[os.getpid()] = SimpleQueue()
        Thread(target=_run_errands, daemon=True).start()
    result = Future[Result]()
    _errands[os.getpid()].put((work, result))
    return result.result()


def _run_errands() -> None:
    while True:
        work, result = _errands[os.getpid()].get()
        try:
            result.set_result(work())
        except BaseException as error:
            result.set_exception(error)


@cache
def _has_landlock() -> bool:
    if sys.platform != "linux":
        return False
    from landlock import LandlockError, landlock_abi_version

    try:
        return bool(landlock_abi_version() > 0)
    except LandlockError:
        return False
