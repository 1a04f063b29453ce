"""Python's functions on files, replaced by ones that look at an overlay."""

import builtins
import errno
import inspect
import io
import os
import re
import shutil
import sqlite3
import subprocess
import sys
import tempfile
import threading
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager, nullcontext, suppress
from functools import cache, wraps
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import unquote, urlsplit

from rewardlab.processes.guard.kernel import has_kernel_guard
from rewardlab.processes.guard.overlay import Overlay

Function = Callable[..., Any]
_WRITING = os.O_WRONLY | os.O_RDWR | os.O_CREAT | os.O_TRUNC | os.O_APPEND
_CHANGES = {"os.remove", "os.rename", "os.rmdir", "os.mkdir", "os.truncate", "os.chmod", "shutil.rmtree"}
LARGEST_DATABASE_COPY = 2**28


class _Redirection(NamedTuple):
    overlay: Overlay
    for_real: bool
    spared: Collection[threading.Thread]


class _Thread(threading.local):
    busy = False  # A replacement is at work, and needs the real functions itself.


_active, _lock, _thread = list[_Redirection](), threading.Lock(), _Thread()


@contextmanager
def redirected(
    overlay: Overlay, *, for_real: bool = False, spared: Collection[threading.Thread] = ()
) -> Iterator[None]:
    """Send the writes of all but the `spared` threads to the overlay.

    With `for_real` they are real, and a file that exists only in the overlay is put in place when it is used.
    """
    redirection = _Redirection(overlay, for_real, spared)
    with _lock:
        for owner, name, _, replacement in () if _active else _replacements():
            setattr(owner, name, replacement)
        _active.append(redirection)
    try:
        yield
    finally:
        with _lock:
            _active.remove(redirection)
            for owner, name, original, _ in () if _active else _replacements():
                setattr(owner, name, original)


@cache
def _replacements() -> list[tuple[Any, str, Function, Function]]:
    handlers: list[tuple[Any, str, Function]] = [
        *((owner, "open", _open) for owner in (builtins, io)),
        *((owner, "connect", _connect) for owner in (sqlite3, sqlite3.dbapi2)),
        *((os, name, _look) for name in ("stat", "lstat", "access", "readlink", "chdir", "listxattr", "getxattr")),
        *((os, name, _change) for name in ("chmod", "chown", "utime", "truncate", "setxattr", "mkdir", "mkfifo")),
        *((os, name, _remove) for name in ("remove", "unlink", "rmdir")),
        *((os, name, _rename) for name in ("rename", "replace")),
        *((os, name, _link) for name in ("link", "symlink")),
        *((os, name, _list) for name in ("listdir", "scandir")),
        *((tempfile, name, _temporary) for name in ("NamedTemporaryFile", "TemporaryFile", "mkstemp", "mkdtemp")),
        (os, "open", _open_descriptor),
        (os, "system", _shell),
        (shutil, "rmtree", _remove_tree),
        (subprocess.Popen, "__init__", _start),
    ]
    if not has_kernel_guard():
        sys.addaudithook(_refuse_the_rest)
    present = [
        (owner, name, getattr(owner, name), handler) for owner, name, handler in handlers if hasattr(owner, name)
    ]
    return [(owner, name, original, _replaced(original, handler)) for owner, name, original, handler in present]


def _current() -> _Redirection | None:
    last = _active[-1:]
    return last[0] if last and not _thread.busy and threading.current_thread() not in last[0].spared else None


def _replaced(original: Function, handler: Function) -> Function:
    @wraps(original)
    def replacement(*arguments: Any, **keywords: Any) -> Any:
        relative = any(keywords.get(name) is not None for name in ("dir_fd", "src_dir_fd", "opener"))
        if relative or not (redirection := _current()):
            return original(*arguments, **keywords)
        _thread.busy = True
        try:
            if not redirection.for_real:
                return handler(redirection.overlay, original, *arguments, **keywords)
            for path in filter(None, map(redirection.overlay.covers, arguments[:1])):
                redirection.overlay.put_in_place(path)
            return original(*arguments, **keywords)
        finally:
            _thread.busy = False

    return replacement


def _refuse_the_rest(event: str, arguments: tuple[Any, ...]) -> None:
    """Without Landlock, stop a library that took Python's own functions before they were replaced."""
    changes = event in _CHANGES or (event == "open" and arguments[2] & _WRITING)
    if (
        changes
        and (redirection := _current())
        and not redirection.for_real
        and redirection.overlay.covers(arguments[0])
    ):
        raise PermissionError(errno.EACCES, os.strerror(errno.EACCES), arguments[0])


def _seen(overlay: Overlay, given: Any) -> Any:
    """Return the path as it was given, unless it leads to a copy."""
    return present if (path := overlay.covers(given)) and (present := overlay.to_read(path)) != path else given


def _written(overlay: Overlay, given: Any, *, keep: bool = True) -> Any:
    return overlay.to_write(path, keep=keep) if (path := overlay.covers(given)) else given


def _look(overlay: Overlay, original: Function, path: Any, *more: Any, **keywords: Any) -> Any:
    return original(_seen(overlay, path), *more, **keywords)


def _change(overlay: Overlay, original: Function, path: Any, *more: Any, **keywords: Any) -> Any:
    return original(_written(overlay, path), *more, **keywords)


def _open(overlay: Overlay, original: Function, file: Any, mode: str = "r", *more: Any, **keywords: Any) -> Any:
    if not (path := overlay.covers(file)):
        return original(file, mode, *more, **keywords)
    if set(mode).isdisjoint("wax+"):
        present = overlay.to_read(path)
        overlay.files_read[path] = None
        instead = overlay.replacement_for(path, present)
        return original(instead or (file if present == path else present), mode, *more, **keywords)
    handle = original(overlay.to_write(path, keep="w" not in mode), mode, *more, **keywords)
    overlay.open_files[handle] = path
    return handle


def _open_descriptor(overlay: Overlay, original: Function, path: Any, flags: int, *more: Any, **keywords: Any) -> Any:
    place = _written(overlay, path, keep=not flags & os.O_TRUNC) if flags & _WRITING else _seen(overlay, path)
    return original(place, flags, *more, **keywords)


class _Connection(sqlite3.Connection):
    """A SQLite connection that, unlike its base class, can be the key of a weak dictionary."""


def _connect(overlay: Overlay, original: Function, database: Any, *more: Any, **keywords: Any) -> Any:
    """Open a copy of the database. A large one is opened itself, and can only be read."""
    name, query = os.fsdecode(database), ""
    if keywords.get("uri") and name.startswith("file:"):
        name, query = unquote(urlsplit(name).path), urlsplit(name).query
    keywords |= {} if more[3:] else {"check_same_thread": False}  # A script is loaded in a thread of its own.
    if name == ":memory:" or "mode=memory" in query or not (path := overlay.covers(name)):
        return original(database, *more, **keywords)
    if overlay.to_read(path) == path and path.is_file() and path.stat().st_size > LARGEST_DATABASE_COPY:
        return original(f"{path.as_uri()}?immutable=1", *more, **keywords | {"uri": True})
    with suppress(FileNotFoundError):  # SQLite has its own error for a missing folder.
        if overlay.to_read(path) == path:
            overlay.to_write(path.with_name(f"{path.name}-wal"))
        overlay.to_write(path)
    options = {"factory": _Connection} | keywords | {"uri": True}
    connection = original(f"{overlay.copy_of(path).as_uri()}?{query}", *more, **options)
    overlay.open_files[connection] = path
    return connection


def _remove(overlay: Overlay, original: Function, path: Any, **keywords: Any) -> None:
    overlay.remove(covered) if (covered := overlay.covers(path)) else original(path, **keywords)


def _remove_tree(
    overlay: Overlay, original: Function, path: Any, ignore_errors: bool = False, *more: Any, **keywords: Any
) -> None:
    if not (covered := overlay.covers(path)):
        return original(path, ignore_errors, *more, **keywords)  # type: ignore[no-any-return]
    with suppress(OSError) if ignore_errors else nullcontext():
        overlay.remove(covered)


def _rename(overlay: Overlay, original: Function, src: Any, dst: Any, **keywords: Any) -> None:
    source, target = overlay.covers(src), overlay.covers(dst)
    if source and source == target:
        return
    if target and os.path.lexists(overlay.to_read(target)) and os.path.lexists(_seen(overlay, src)):
        overlay.remove(target)
    if source:
        overlay.link_into(source, Path(_written(overlay, dst)))
        overlay.remove(source)
    else:
        original(src, _written(overlay, dst), **keywords)


def _link(overlay: Overlay, original: Function, src: Any, dst: Any, *more: Any, **keywords: Any) -> None:
    if not (target := overlay.covers(dst)):
        return original(src, dst, *more, **keywords)  # type: ignore[no-any-return]
    source = target.parent / src if original.__name__ == "symlink" else Path(src).absolute()
    overlay.to_write(target, keep=False).symlink_to(_seen(overlay, source))


class _Listing(list[os.DirEntry[str]]):
    """A folder's entries in the form that `os.scandir` returns: an iterator that is also a context manager."""

    def __iter__(self) -> "_Listing":
        return self

    def __next__(self) -> os.DirEntry[str]:
        if not self:
            raise StopIteration
        return self.pop()

    def close(self, *_: object) -> None: ...

    __enter__, __exit__ = __iter__, close


def _list(overlay: Overlay, original: Function, path: Any = ".") -> Any:
    if not (folder := overlay.covers(path or ".")) or (entries := overlay.entries(folder)) is None:
        return original(_seen(overlay, path))
    return [entry.name for entry in entries] if original.__name__ == "listdir" else _Listing(entries)


def _temporary(overlay: Overlay, original: Function, *arguments: Any, **keywords: Any) -> Any:
    given = inspect.signature(original).bind(*arguments, **keywords).arguments
    return original(**given | {"dir": _written(overlay, given.get("dir") or tempfile.gettempdir())})


def _with_copies(overlay: Overlay, text: Any) -> Any:
    """Make the words of a command that name rewritten files name their copies, which another process can see."""

    def word(found: re.Match[str]) -> str:
        with suppress(OSError, ValueError):
            if (path := overlay.covers(found[0])) and (copy := overlay.to_read(path)) != path and copy.is_file():
                return str(copy)
        return found[0]

    return re.sub(r"[\w~/.-]*\w\.\w+|[\w.-]*/[\w/.-]+", word, os.fsdecode(text))


def _start(overlay: Overlay, original: Function, process: Any, args: Any, *more: Any, **keywords: Any) -> None:
    if isinstance(args, str | bytes | os.PathLike):
        command = _with_copies(overlay, args)
    else:
        command = [each if re.search(r"\s", os.fsdecode(each)) else _with_copies(overlay, each) for each in args]
    original(process, command, *more, **keywords | {"cwd": _seen(overlay, keywords.get("cwd"))})


def _shell(overlay: Overlay, original: Function, command: Any) -> Any:
    return original(_with_copies(overlay, command))
