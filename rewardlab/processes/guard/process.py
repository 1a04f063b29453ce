"""Processes that run under the guard, and that leave no other process behind."""

import atexit
import ctypes
import io
import os
import pickle
import re
import signal
import subprocess
import sys
import tempfile
import threading
import time
import traceback
import warnings
from collections.abc import Callable
from contextlib import ExitStack, suppress
from functools import partial
from queue import SimpleQueue
from typing import IO, Any, TypeVar

import psutil

from rewardlab.base.errors import RewardlabError, UserError
from rewardlab.base.terminal import warn
from rewardlab.processes.guard.kernel import confine, unconfined
from rewardlab.processes.guard.overlay import Overlay
from rewardlab.processes.guard.places import SCRATCH_VARIABLE, WRITABLE_VARIABLE, scratch
from rewardlab.processes.guard.redirect import redirected

Result = TypeVar("Result")
_PR_SET_CHILD_SUBREAPER = 36
_REFUSED = re.compile(r"Permission denied|Operation not permitted|readonly database|SQLite objects created in a thread")
_until_exit = ExitStack()


class NotCopyable(UserError):
    """A reward in memory holds something, such as a lock, that cannot go to another process."""


def is_guarded() -> bool:
    return SCRATCH_VARIABLE in os.environ


def refusal(text: str) -> str | None:
    """If this error or output of guarded code shows that the guard refused something, say so, with the way out."""
    if not (lines := [line for line in text.splitlines() if _REFUSED.search(line)]):
        return None
    return (
        f"rewardlab's guard refused a write ({lines[0].strip()[:200]}). That is no fault of yours: the guard keeps "
        f"your files as they are. To let it write in a folder, set {WRITABLE_VARIABLE}=FOLDER."
    )


class Channel:
    """A two-way pipe of Python objects between this process and another."""

    def __init__(self, incoming: IO[bytes], outgoing: IO[bytes]) -> None:
        self._incoming, self._outgoing, self._lock = incoming, outgoing, threading.Lock()

    def receive(self) -> Any:
        return pickle.load(self._incoming)

    def send(self, message: object) -> None:
        data = pickle.dumps(message)
        with self._lock:
            self._outgoing.write(data)
            self._outgoing.flush()

    def close(self) -> None:
        for pipe in (self._incoming, self._outgoing):
            with suppress(OSError):
                pipe.close()


class Child:
    """A guarded process that runs `serve`. It is a fork where that is safe, since closures often cannot be pickled."""

    def __init__(self, serve: Callable[[Channel], None]) -> None:
        self._sent, self._received = SimpleQueue[Any](), SimpleQueue[Any]()
        variables = {SCRATCH_VARIABLE: str(scratch())}
        if _can_fork():
            pid, self._channel = unconfined(partial(_fork, serve, variables))
            self._process = psutil.Process(pid)
        else:
            self.send(_pickled(serve))
            program = f"import sys; sys.path[:] = {sys.path!r}; from {__name__} import started; started()"
            pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "start_new_session": True}
            self._process = unconfined(
                lambda: psutil.Popen([sys.executable, "-c", program], env=os.environ | variables, **pipes)
            )
            self._channel = Channel(self._process.stdout, self._process.stdin)
        for work in (self._read, self._write):
            threading.Thread(target=work, daemon=True).start()

    @property
    def has_message(self) -> bool:
        return not self._received.empty()

    @property
    def has_children(self) -> bool:
        return any(_descendants(self._process))

    def send(self, message: object) -> None:
        self._sent.put(message)

    def receive(self, seconds: float | None = None) -> Any:
        """Raise `queue.Empty` if no message comes in time, and EOFError if the process has ended."""
        if isinstance(message := self._received.get(timeout=seconds), EOFError):
            self._received.put(message)
            raise message
        return message

    def signal(self, number: int) -> None:
        self._process.send_signal(number)

    def stop(self) -> None:
        with suppress(psutil.Error):
            self._process.suspend()
        _end_descendants(self._process)
        with suppress(AttributeError, OSError):
            os.killpg(self._process.pid, signal.SIGKILL)  # Off Linux, orphans are found only by their group.
        with suppress(psutil.Error):
            self._process.kill()
            self._process.wait()
        self._sent.put(None)

    def _write(self) -> None:
        """Write in a thread, as a process that is busy or still starting reads nothing."""
        with suppress(OSError):
            while (message := self._sent.get()) is not None:
                self._channel.send(message)
        self._channel.close()

    def _read(self) -> None:
        with suppress(EOFError, pickle.UnpicklingError, ValueError):
            while True:
                self._received.put(self._channel.receive())
        self._received.put(EOFError())


def in_guarded_process(work: Callable[[], Result]) -> Result:
    """Return what `work` returns in a guarded process. What it prints there goes to this one's standard error."""
    if is_guarded():
        return work()
    try:
        child = Child(partial(_do, work, sys.stderr.isatty()))
    except NotCopyable as error:
        warn(f"{error} Until then, only Python's own writes are kept from your files.")
        with redirected(Overlay()):
            return work()
    try:
        while isinstance(message := child.receive(), str):
            print(message, end="", file=sys.stderr, flush=True)
    except EOFError:
        raise UserError("your code ended the whole process, as a crash or `os._exit` does.") from None
    finally:
        child.stop()
    if isinstance(message, BaseException):
        raise message
    return message[0]  # type: ignore[no-any-return]


def end_with(parent: int) -> None:
    """Set a worker up: it ends with its parent, even a killed one, and is guarded if its parent is."""

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(0.2)
        _end_descendants(psutil.Process())
        os._exit(1)

    # On Windows a launcher stands between the two, and a parent's number outlives it.
    if os.name == "posix":
        threading.Thread(target=watch, daemon=True).start()
    if is_guarded():
        tempfile.tempdir = os.environ["TMPDIR"] = str(scratch())
        _until_exit.enter_context(redirected(Overlay()))


def end_at_exit(leader: int) -> None:
    """End a group of processes that a script has started, when this process ends."""

    def end(owner: int = os.getpid()) -> None:
        with suppress(psutil.Error):
            _end_descendants(process) if os.getpid() == owner else None
        with suppress(AttributeError, OSError):
            os.killpg(leader, signal.SIGKILL) if os.getpid() == owner else None

    process = psutil.Process(leader)
    atexit.register(end)


def started() -> None:
    """Run a child that is no fork."""
    channel = Channel(os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb"))
    _serve(lambda channel: pickle.loads(channel.receive())(channel), channel, os.getppid())


def _can_fork() -> bool:
    """Tell whether a fork is safe. It would lack this process's CUDA context and threads, which a reward may need."""
    cuda = sys.modules.get("torch.cuda")
    needed = (each for each in threading.enumerate() if re.search("PoolExecutor|_handle_tasks|script", each.name))
    return sys.platform == "linux" and not (cuda and cuda.is_initialized()) and not any(needed)


def _fork(serve: Callable[[Channel], None], variables: dict[str, str]) -> tuple[int, Channel]:
    (from_parent, to_child), (from_child, to_parent), parent = os.pipe(), os.pipe(), os.getpid()
    with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
        pid = os.fork()
    for end in (from_parent, to_parent) if pid else (from_child, to_child):
        os.close(end)
    if pid:
        return pid, Channel(os.fdopen(from_child, "rb"), os.fdopen(to_child, "wb"))
    try:
        os.setsid()
        os.environ.update(variables)
        _serve(serve, Channel(os.fdopen(from_parent, "rb"), os.fdopen(to_parent, "wb")), parent)
    finally:
        os._exit(0)


def _serve(serve: Callable[[Channel], None], channel: Channel, parent: int) -> None:
    if sys.platform == "linux":
        ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, 1)  # An orphan stays a descendant, and so can be found.
    os.dup2(os.open(os.devnull, os.O_RDWR), 0)
    os.dup2(2, 1)
    _detach_open_files()
    confine()
    end_with(parent)
    with suppress(EOFError, BrokenPipeError):
        serve(channel)


def _detach_open_files() -> None:
    """Point files that are open for writing at copies.

    Landlock does not cover a file that was opened before it began.
    """
    overlay = Overlay()
    for file in psutil.Process().open_files() if sys.platform == "linux" else ():
        if file.fd > 2 and file.mode != "r" and (path := overlay.covers(file.path)):
            copy = os.open(overlay.to_write(path) if "+" in file.mode else os.devnull, os.O_RDWR)
            os.lseek(copy, file.position, os.SEEK_SET)
            os.dup2(copy, file.fd)


class _Forwarded(io.TextIOBase):
    encoding = "utf-8"

    def __init__(self, channel: Channel, is_terminal: bool) -> None:
        self._channel, self._is_terminal, self._owner = channel, is_terminal, os.getpid()

    def write(self, text: str) -> int:
        if os.getpid() == self._owner:  # A fork of this process would garble the messages.
            self._channel.send(str(text))
        return len(text)

    def isatty(self) -> bool:
        return self._is_terminal

    def fileno(self) -> int:
        return 2


def _do(work: Callable[[], Any], is_terminal: bool, channel: Channel) -> None:
    sys.stdout = sys.stderr = _Forwarded(channel, is_terminal)
    try:
        outcome: object = [work()]
    except BaseException as error:
        outcome = _copyable(error)
    if loky := sys.modules.get("joblib.externals.loky.reusable_executor"):
        with suppress(AttributeError):  # Killed, it would leave its semaphores behind.
            loky._executor.shutdown(kill_workers=True)
    channel.send(outcome)
    channel.receive()  # Orphans would slip away if this process ended before it is stopped.


def _copyable(error: BaseException) -> BaseException:
    """Make an exception fit to send to another process. Pickling drops its traceback, so that is added as a note."""
    text = "".join(traceback.format_exception(error))
    if not isinstance(error, RewardlabError | OSError):
        error.add_note(text)
    try:
        return pickle.loads(pickle.dumps(error))  # type: ignore[no-any-return]
    except Exception:
        return RewardlabError(text)


def _pickled(serve: Callable[[Channel], None]) -> bytes:
    from cloudpickle import dumps  # It carries a notebook's functions.

    try:
        return bytes(dumps(serve))
    except (TypeError, pickle.PicklingError) as error:
        raise NotCopyable(
            f"a reward in memory uses something that cannot be copied to another process ({error}). "
            "Make it a class that sets this up in `__init__`."
        ) from None


def _descendants(process: psutil.Process) -> list[psutil.Process]:
    found = []
    with suppress(psutil.Error):
        for each in process.children(recursive=True):
            with suppress(psutil.Error):
                found += [each] if each.status() != psutil.STATUS_ZOMBIE else []
    return found


def _end_descendants(process: psutil.Process) -> None:
    """Look again after each round, as one of them may just have started another."""
    for _ in range(100):
        if not (left := _descendants(process)):
            return
        for each in left:
            with suppress(psutil.Error):
                each.kill()
