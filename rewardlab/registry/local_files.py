"""A user's file of plugins, and the files beside it that it imports."""

import sys
from hashlib import sha256
from importlib.machinery import ModuleSpec, PathFinder
from pathlib import Path
from types import ModuleType

from rewardlab.base.credentials import code_with_secrets
from rewardlab.base.errors import UserError, describe
from rewardlab.scripts import files_beside


class _Neighbours:
    """An import finder for the files beside a local plugin. It comes last, so it can hide no installed module."""

    def __init__(self) -> None:
        self._folders: dict[str, Path] = {}

    def find_spec(self, name: str, *_: object) -> ModuleSpec | None:
        return PathFinder.find_spec(name, [str(self._folders[name])]) if name in self._folders else None

    def offer(self, name: str, folder: Path) -> None:
        """Forget an earlier file's neighbour of this name, which may be another module or an older text."""
        if earlier := self._folders.get(name):
            for loaded in [loaded for loaded in sys.modules if loaded.partition(".")[0] == name]:
                if Path(getattr(sys.modules[loaded], "__file__", None) or earlier).is_relative_to(earlier):
                    del sys.modules[loaded]
        self._folders[name] = folder
        PathFinder.invalidate_caches()


_neighbours = _Neighbours()
sys.meta_path.append(_neighbours)


def import_file(path: Path) -> ModuleType:
    """Run a user's Python file, once for each version of its text and its neighbours'."""
    if not path.is_file():
        raise UserError(f"{path}: no such file.")
    name = f"rewardlab_local_{path.stem}_{digest(path)}"
    if name not in sys.modules:
        for neighbour in (each for each in files_beside(path) if each.is_relative_to(path.parent)):
            _neighbours.offer(neighbour.relative_to(path.parent).parts[0].removesuffix(".py"), path.parent.resolve())
        module = sys.modules[name] = ModuleType(name)
        module.__file__ = str(path)
        try:
            # Not through importlib, whose cached bytecode misses a second edit within one second.
            exec(compile(code_with_secrets(path), path, "exec"), vars(module))
        except (Exception, SystemExit) as error:
            del sys.modules[name]
            raise UserError(f"{path}: {describe(error)}") from error
    return sys.modules[name]


def digest(path: Path) -> str:
    """Hash a Python file together with the files beside it that it imports."""
    return sha256(b"".join(file.read_bytes() for file in [path, *files_beside(path)])).hexdigest()[:12]
