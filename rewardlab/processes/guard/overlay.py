"""A view of the files in which every change is made to a copy in the scratch folder."""

import errno
import os
import shutil
import sqlite3
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from tempfile import mkdtemp
from typing import IO, Any
from weakref import WeakKeyDictionary

from rewardlab.processes.guard.places import scratch, writable


class Overlay:
    """An overlay records what guarded code has written and deleted, and says which real file each path now leads to.

    `replacement_for` takes a path and where it leads, and may name another file to read.
    """

    def __init__(self) -> None:
        self._root, self._writable = Path(mkdtemp(dir=scratch())), tuple(f"{each}{os.sep}" for each in writable())
        self._deleted = set[Path]()
        self.open_files = WeakKeyDictionary[IO[Any] | sqlite3.Connection, Path]()
        self.files_read: dict[Path, None] = {}
        self.replacement_for: Callable[[Path, Path], Path | None] = lambda path, present: None

    @property
    def is_empty(self) -> bool:
        return not os.listdir(self._root)  # noqa: PTH208

    def covers(self, given: Any) -> Path | None:
        """Return the absolute path, or None for a file descriptor or a place that stays writable."""
        if not isinstance(given, str | bytes | os.PathLike) or not given:
            return None
        path = os.path.abspath(os.fsdecode(given))  # noqa: PTH100
        is_writable = f"{path}{os.sep}".startswith(self._writable) or f"{os.sep}{os.sep}" in self._writable
        return None if is_writable else Path(path)

    def copy_of(self, path: Path) -> Path:
        return self._root.joinpath(path.drive.replace(":", ""), *path.parts[1:])

    def to_read(self, path: Path) -> Path:
        copy = self.copy_of(path)
        is_own = os.path.lexists(copy) and not (copy.is_dir() and path.is_dir())
        return copy if is_own or self._is_deleted(path) else path

    def to_write(self, path: Path, *, keep: bool = True) -> Path:
        """Return the copy of `path`, which has the file's present contents if they are to be kept."""
        copy, present = self.copy_of(path), self.to_read(path)
        if not self.to_read(path.parent).is_dir():
            raise FileNotFoundError(errno.ENOENT, os.strerror(errno.ENOENT), str(path))
        (copy if present.is_dir() else copy.parent).mkdir(parents=True, exist_ok=True)
        if present.is_file() and (original := present.resolve()) != copy:
            copy.unlink(missing_ok=True)
            shutil.copy2(original, copy) if keep else copy.touch()
        return copy

    def entries(self, folder: Path) -> list[os.DirEntry[str]] | None:
        """List a folder that has changes. Return None for one that has none."""
        copy = self.copy_of(folder)
        if not copy.is_dir() and not any(path.parent == folder for path in self._deleted):
            return None
        found = {entry.name: entry for entry in os.scandir(copy)} if copy.is_dir() else {}
        for entry in os.scandir(folder) if self.to_read(folder) == folder else ():
            if self.to_read(folder / entry.name) == folder / entry.name:
                found[entry.name] = entry
        return list(found.values())

    def remove(self, path: Path) -> None:
        self.to_read(path).lstat()  # It raises as a real removal would.
        copy = self.copy_of(path)
        shutil.rmtree(copy) if copy.is_dir() and not copy.is_symlink() else copy.unlink(missing_ok=True)
        self._deleted.add(path)

    def link_into(self, path: Path, target: Path) -> None:
        """Make `target` hold what `path` does. The user's files are linked and not copied, as they may be large."""
        present = self.to_read(path)
        if present.is_dir():
            target.mkdir(exist_ok=True)
            for entry in self.entries(path) or (os.scandir(path) if present == path else ()):
                if not self._is_deleted(inner := path / entry.name) or os.path.lexists(self.copy_of(inner)):
                    self.link_into(inner, target / entry.name)
        elif present == path and target.is_relative_to(self._root):
            target.symlink_to(path.resolve(strict=True))
        else:
            shutil.copy2(present, target)

    def put_in_place(self, path: Path) -> None:
        """Really make a file or folder that so far exists only here. One that the user has is never replaced."""
        for each in (*reversed(path.parents), path):
            if (copy := self.copy_of(each)).exists() and not os.path.lexists(each):
                each.mkdir() if copy.is_dir() else shutil.copy2(copy, each)

    def reopen_files(self) -> None:
        """Point the files and databases that are still open at the real ones, to which they then only add."""
        while self.open_files:
            handle, path = self.open_files.popitem()
            with suppress(ValueError, sqlite3.ProgrammingError):  # It was closed.
                if isinstance(handle, sqlite3.Connection):
                    handle.commit()
                    handle.execute("PRAGMA wal_checkpoint")
                    self.put_in_place(path)
                    rows, isolation = handle.row_factory, handle.isolation_level
                    sqlite3.Connection.__init__(handle, path, isolation_level=isolation, check_same_thread=False)
                    handle.row_factory = rows
                else:
                    handle.flush()
                    self.put_in_place(path)
                    with path.open("ab+") as real:
                        os.dup2(real.fileno(), handle.fileno())

    def _is_deleted(self, path: Path) -> bool:
        return bool(self._deleted) and not self._deleted.isdisjoint([path, *path.parents])
