"""Run the harness under bubblewrap, with limits."""

import json
import os
import re
import shutil
import signal
import subprocess
import sys
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import cache, partial
from math import ceil
from pathlib import Path
from secrets import token_hex
from tempfile import TemporaryDirectory, TemporaryFile
from threading import Semaphore, Thread
from typing import Any

from joblib import cpu_count

from rewardlab import RewardlabError, excerpt, unconfined
from rewardlab_plugins.graders.harness import READY

MOST_PROCESSES, SCRATCH_MB, SECONDS_BETWEEN_LOOKS = 32, 64, 0.1
_MB, _SCRATCH, _HARNESS = 2**20, "/tmp", Path(__file__).with_name("harness")
_START = f"import sys; sys.path.append({str(_HARNESS.parent)!r}); from harness.main import main; sys.path.pop(); main()"
_SYSTEM = ("/usr", "/bin", "/lib", "/lib32", "/lib64", "/etc/ld.so.cache", "/etc/alternatives", "/nix/store")
_VARIABLES = {"PATH": "/usr/bin:/bin", "PYTHONHASHSEED": "0", "PYTHONUTF8": "1", "OMP_NUM_THREADS": "1"}
_APPARMOR = (
    ". Ubuntu 24.04's AppArmor does that. To allow it, save `profile bwrap /usr/bin/bwrap flags=(unconfined) "
    "{ userns, }` after the line `abi <abi/4.0>,` as /etc/apparmor.d/bwrap, and run `sudo systemctl reload apparmor`"
)
_cores = Semaphore(cpu_count())  # More programs at once would use up each other's time.


@dataclass(frozen=True)
class Limits:
    seconds: float
    memory_mb: int
    output_mb: int


@cache
def why_no_sandbox() -> str | None:
    if not shutil.which("bwrap"):
        return "bubblewrap is not installed (on Debian or Ubuntu: apt install bubblewrap; it runs on Linux only)"
    command = [*_bubblewrap(), sys.executable, "-c", ""]
    trial = unconfined(lambda: subprocess.run(command, capture_output=True, env=_environment()))
    complaint = trial.stderr.decode().strip()
    advice = _APPARMOR if re.search("uid map|RTM_NEWADDR", complaint) else ""
    return f"bubblewrap cannot start here: {excerpt(complaint)}{advice}" if trial.returncode else None


def run_harness(job: Mapping[str, Any], limits: Limits) -> list[str]:
    """Return the outcomes that the harness reported before it ended. Without a sandbox it runs unconfined."""
    confined = why_no_sandbox() is None
    resources = {
        "RLIMIT_AS": limits.memory_mb * _MB,
        "RLIMIT_FSIZE": limits.output_mb * _MB,
        "RLIMIT_CPU": ceil(limits.seconds) + 1,  # For a process that outlives this one.
        "RLIMIT_CORE": 0,
        **({"RLIMIT_NPROC": 4 * MOST_PROCESSES} if confined else {}),  # Elsewhere it counts all of the user's.
    }
    command = [*(_bubblewrap() if confined else ()), sys.executable, "-sPBc", _START, json.dumps(resources)]
    mark = token_hex(16)
    with _cores, TemporaryDirectory(ignore_cleanup_errors=True) as folder, TemporaryFile("w+") as given:
        json.dump({**job, "mark": mark}, given)
        given.seek(0)
        with TemporaryFile("w+", errors="replace") as report:  # The limit on output holds for a file.
            start: Callable[[], Any] = partial(
                subprocess.Popen,
                command,
                stdin=given,
                stdout=report,
                stderr=subprocess.STDOUT,
                cwd=folder,
                env=_environment(_SCRATCH if confined else folder),
                start_new_session=True,
            )
            _wait_within(unconfined(start) if confined else start(), limits)
            report.seek(0)
            written = report.read()
    lines = [line.removeprefix(mark) for line in written.splitlines() if line.startswith(mark)]
    if lines[:1] != [READY]:
        raise RewardlabError(f"Python did not start within the limits: {excerpt(written[-300:], 320)}")
    return lines[1:]


def _wait_within(process: "subprocess.Popen[bytes]", limits: Limits) -> None:
    deadline, waiting = time.monotonic() + limits.seconds, Thread(target=process.wait, daemon=True)
    waiting.start()  # `wait` with a timeout polls, and so notices the end late.
    try:
        waiting.join(SECONDS_BETWEEN_LOOKS)
        while waiting.is_alive() and time.monotonic() < deadline and not _takes_too_much(process.pid, limits):
            waiting.join(SECONDS_BETWEEN_LOOKS)
    finally:
        with suppress(OSError):
            os.killpg(process.pid, signal.SIGKILL)  # The end of a sandbox's first process ends all in it.
        waiting.join()


def _takes_too_much(pid: int, limits: Limits) -> bool:
    """Check the total memory and the number of a program's processes, which the kernel's limits do not cover."""
    import psutil

    with suppress(psutil.Error):
        family = psutil.Process(pid).children(recursive=True)
        return len(family) > MOST_PROCESSES or sum(each.memory_info().rss for each in family) > limits.memory_mb * _MB
    return False


def _environment(home: str = _SCRATCH) -> dict[str, str]:
    """Return the environment variables for the sandbox, which hold none of the user's keys."""
    libraries = {name: os.environ[name] for name in ("LD_LIBRARY_PATH",) if name in os.environ}
    return _VARIABLES | libraries | {"HOME": home, "TMPDIR": home}


@cache
def _bubblewrap() -> list[str]:
    """Build the command for a sandbox with no network, which can read only the system's and Python's files."""
    program = str(shutil.which("bwrap"))
    knows_size = "--size" in subprocess.run([program, "--help"], capture_output=True, text=True).stdout  # From 0.7.
    size = ("--size", str(SCRATCH_MB * _MB)) if knows_size else ()
    pythons = {sys.prefix, sys.base_prefix, str(Path(sys.executable).resolve().parents[1])} - {"/"}
    readable = [*_SYSTEM, *sorted(pythons), str(_HARNESS)]
    return [
        program,
        *("--unshare-all", "--die-with-parent", "--new-session", "--as-pid-1", "--cap-drop", "ALL"),
        *(*size, "--tmpfs", _SCRATCH, "--chdir", _SCRATCH, "--proc", "/proc", "--dev", "/dev"),
        *(*size, "--tmpfs", "/dev/shm"),  # The locks of `multiprocessing` are files there.
        *(word for path in readable for word in ("--ro-bind-try", path, path)),
        *("--remount-ro", "/dev", "--remount-ro", "/proc", "--remount-ro", "/"),
    ]
