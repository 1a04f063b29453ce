"""Read a job from standard input, and report `ready` and then the outcome of each test."""

import ctypes
import json
import os
import resource
import signal
import sys
from contextlib import suppress
from os import getpid, write

from . import BAD_TESTS, FAILED, READY
from .cheats import forbid_introspection
from .testing import BadTests, Tests

_PR_SET_DUMPABLE = 4


def main() -> None:
    """Run the job's tests. Each line of the report starts with a random mark, so that a program cannot forge one."""
    sys.set_int_max_str_digits(0)
    for name, limit in json.loads(sys.argv.pop()).items():
        with suppress(ValueError, OSError):  # The limit is lower already, or this system has none such.
            resource.setrlimit(getattr(resource, name), (limit, limit))
    if sys.platform == "linux":  # Otherwise a process that the program starts could read this one's memory.
        ctypes.CDLL(None).prctl(_PR_SET_DUMPABLE, 0, 0, 0, 0)
    job, report_file, own_id = json.load(sys.stdin), os.dup(1), getpid()

    def report(line: str) -> None:
        if getpid() == own_id:  # A program that forks gets no second try.
            write(report_file, f"\n{job['mark']}{line}\n".encode())

    _redirect_streams()
    report(READY)
    tests = Tests(job)
    for name in [name for name in sys.modules if name.partition(".")[0] == __package__]:
        del sys.modules[name]
    sys.modules["__main__"] = type(sys)("__main__")
    forbid_introspection()
    try:
        for outcome in tests.outcomes():
            report(outcome)
            if job["stop_early"] and outcome == FAILED:
                break
    except BadTests as error:
        report(f"{BAD_TESTS}{error}")
    os._exit(0)


def _redirect_streams() -> None:
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    printed = os.open(".printed", os.O_WRONLY | os.O_CREAT | os.O_APPEND)
    for stream in (1, 2):
        os.dup2(printed, stream)
    signal.signal(signal.SIGXFSZ, signal.SIG_DFL)  # Output past the limit ends the process.
