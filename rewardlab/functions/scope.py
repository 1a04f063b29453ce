"""A script whose names are made when they are first read.

Python looks a name up in a function's globals and then in its builtins. Here the globals start empty, and the builtins
answer for a missing name by running the one statement that defines it. So a function gets the imports, constants and
helpers that it really uses, and no other line of its script is ever run.
"""

import __future__

import ast
import builtins
import sys
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from copy import deepcopy
from functools import cached_property
from pathlib import Path
from threading import RLock
from types import ModuleType
from typing import Any

from rewardlab.errors import describe
from rewardlab.functions import stand_ins
from rewardlab.functions.files import imported_file, is_installed, module_file
from rewardlab.functions.source import Source, read_source
from rewardlab.functions.stand_ins import LOGGERS, Loosened, Silent, Unavailable
from rewardlab.functions.statements import (
    Function,
    Statement,
    parameter_names,
    statements_of,
    training_functions,
)
from rewardlab.guard import Overlay, redirected

MODULE_PREFIX = "rewardlab.functions.script_"
# Where the name to install is not the name to import.
_PIP_NAMES = {
    **{"sklearn": "scikit-learn", "cv2": "opencv-python", "yaml": "pyyaml", "bs4": "beautifulsoup4", "PIL": "pillow"},
    **{"dotenv": "python-dotenv", "absl": "absl-py", "skimage": "scikit-image", "chess": "python-chess"},
}
_making = RLock()


class Project:
    """A script and the files that it imports from its own checkout. `failures` outlive a function's `except`."""

    def __init__(self) -> None:
        self.scopes: dict[Path, Scope] = {}
        self.failures: list[Unavailable] = []
        self.statements_running, self.overlay = 0, Overlay()

    def scope(self, path: Path) -> "Scope":
        if path not in self.scopes:
            source = Source(path, b"", "", ast.Module([], [])) if path.is_dir() else read_source(path)
            self.scopes[path] = scope = Scope(self, source)
            sys.modules[scope.module.__name__] = scope.module  # For pickle and dataclasses.
        return self.scopes[path]

    def is_current(self) -> bool:
        return all(path.is_dir() or scope.source.is_current() for path, scope in self.scopes.items())

    def failed(self, error: Unavailable) -> Unavailable:
        if not self.statements_running:
            self.failures.append(error)
        return error


class _OnDemand(dict[str, Any]):
    def __init__(self, make: Callable[[str], Any]) -> None:
        self._make = make

    def __missing__(self, name: str) -> Any:
        return self._make(name)


class Scope:
    """The top level of a file or, with a `parent`, the body of one of its functions, such as `main`."""

    def __init__(
        self, project: Project, source: Source, function: Function | None = None, parent: "Scope | None" = None
    ) -> None:
        self.project, self.source, self.function, self.parent = project, source, function, parent
        self.training: set[str] = parent.training if parent else training_functions(source.tree)
        body = [*_defaults(function), *function.body] if function else source.tree.body
        self.statements = statements_of(body, self.training)
        self._made: dict[Statement, dict[str, Any] | Unavailable] = {}
        self._running: list[Statement] = []
        self._missing_packages: dict[Statement, Unavailable] = {}
        self._builtins = _OnDemand(self._global)
        given = vars(builtins) | stand_ins.BUILTINS | {"__import__": self._import, "globals": lambda: self._builtins}
        self._builtins.update({name: value for name, value in given.items() if not self.defines(name)})
        # The name holds the path, so that another process can import a function that was pickled here.
        self.module = ModuleType(MODULE_PREFIX + bytes(source.path).hex())
        vars(self.module).update(__builtins__=self._builtins, __file__=str(source.path), __getattr__=self._attribute)

    @cached_property
    def inner(self) -> list["Scope"]:
        """The bodies of its functions."""
        functions = (each.node for each in self.statements if isinstance(each.node, Function))
        return [Scope(self.project, self.source, function, self) for function in functions]

    def defines(self, name: str) -> bool:
        return bool(self.definitions(name)) or (self.parent is not None and self.parent.defines(name))

    def definitions(self, name: str, before: Statement | None = None) -> list[Statement]:
        """The statements that bind a name, the last one first."""
        return [each for each in reversed(self._before(before)) if name in each.binds]

    def changes(self, name: str, definition: Statement, before: Statement | None = None) -> list[Statement]:
        """The statements that alter a name's value after its definition."""
        later = self._before(before)[self.statements.index(definition) + 1 :]
        return [each for each in later if name in each.changes and not each.trains]

    def star_imports(self) -> Iterator[ast.ImportFrom]:
        for statement in self.definitions("*"):
            yield from (n for n in ast.walk(statement.node) if isinstance(n, ast.ImportFrom) and n.names[0].name == "*")

    def imported(self, module: str | None, level: int = 0) -> "Scope | None":
        """The file of this project that an import here names."""
        path = imported_file(self.source.path, module or "", level)
        if not (path or level or is_installed((module or "").partition(".")[0])):
            files = (module_file(folder.joinpath(*str(module).split("."))) for folder in self._added_to_path())
            path = next(filter(None, files), None)
        return self.project.scope(path) if path else None

    def _added_to_path(self) -> Iterator[Path]:
        """The folders that the script's top level gives to `sys.path`."""
        calls = (each.value for each in self.source.tree.body if isinstance(each, ast.Expr))
        for call in (each for each in calls if isinstance(each, ast.Call) and each.args):
            if ast.unparse(call.func) in ("sys.path.insert", "sys.path.append"):
                with suppress(Unavailable):
                    folder = str(self.evaluate(call.args[-1]))
                    yield from (Path(folder), self.source.path.parent / folder)

    def submodule(self, name: str) -> "Scope | None":
        path = self.source.path
        folder = path if path.is_dir() else path.parent if path.name == "__init__.py" else None
        return self.project.scope(file) if folder and (file := module_file(folder / name)) else None

    def evaluate(self, expression: ast.expr) -> Any:
        node = ast.fix_missing_locations(ast.Assign([ast.Name("value", ast.Store())], expression, lineno=0))
        [statement] = statements_of([node], self.training)
        return self.run(statement)["value"]

    def run(self, statement: Statement) -> dict[str, Any]:
        """The names that a statement binds. It runs once, and sees others as they were at its place in the script."""
        with _making:
            if statement not in self._made:
                self._made[statement] = names = _OnDemand(lambda name: self._value(name, statement))
                try:
                    self._execute(statement, names)
                except Unavailable as error:
                    self._made[statement] = error
                except BaseException:  # Ctrl-C, or a time limit.
                    del self._made[statement]
                    raise
        if isinstance(made := self._made[statement], Unavailable):
            raise made
        return made

    def _execute(self, statement: Statement, names: dict[str, Any]) -> None:
        place = self.source.place(statement.node.lineno) if statement.node.lineno else self.source.path.name
        what = ", ".join(sorted(statement.binds or statement.changes))
        if statement.trains:
            raise Unavailable(
                f"{place}: `{what}` comes from the training, which is never run. Let the reward do without it."
            )
        tree = ast.fix_missing_locations(ast.Module([Loosened().visit(deepcopy(statement.node))], []))
        flags = __future__.annotations.compiler_flag if "__future__ import annotations" in self.source.text else 0
        try:
            with self._as_script(statement):
                exec(compile(tree, self.source.path, "exec", flags, dont_inherit=True), vars(self.module), names)
        except Unavailable:
            raise
        except (Exception, SystemExit) as error:
            raise Unavailable(
                f"{place}: `{what}` could not be made: {describe(error)}. Mend that line, or give it a plain value."
            ) from error

    @contextmanager
    def _as_script(self, statement: Statement) -> Iterator[None]:
        """With no command line of its own, so that the script's parser of arguments gives its defaults."""
        arguments, sys.argv = sys.argv, [str(self.source.path)]
        self._running.append(statement)
        self.project.statements_running += 1
        try:
            with warnings.catch_warnings(action="ignore"), redirected(self.project.overlay):
                yield
        finally:
            self.project.statements_running -= 1
            self._running.pop()
            sys.argv = arguments

    def _value(self, name: str, before: Statement | None = None) -> Any:
        """Raises KeyError for a name that the script does not define."""
        definitions = self.definitions(name, before)
        for definition in definitions:
            if definition.trains and definition is not definitions[-1]:
                continue  # A counter that the training loop advances keeps its first value.
            if name in (names := self.run(definition)):
                self._complete(name, names[name], definition, before)
                return names[name]
        if self.function and name in parameter_names(self.function):
            raise Unavailable(
                f"{self.source.place(self.function.lineno)}: `{name}` is an argument of {self.function.name}(), which "
                "is never called. Move the reward out of that function, and give it what it needs as options."
            )
        for definition in definitions:
            if definition in self._missing_packages:  # The script caught the ImportError, and went on without it.
                raise self._missing_packages[definition]
        if self.parent:
            return self.parent._global(name)
        if name in self._builtins or name in vars(self.module):
            raise KeyError(name)
        return getattr(builtins, name) if hasattr(builtins, name) else self._from_star_import(name)

    def _complete(self, name: str, value: Any, definition: Statement, before: Statement | None) -> None:
        if not isinstance(value, ModuleType | Silent):
            for change in self.changes(name, definition, before):
                self.run(change)
        elif isinstance(definition.node, ast.Import):  # `import xml.dom` and `import xml.sax` both add to `xml`.
            for other in self.definitions(name, definition):
                with suppress(Unavailable):
                    self.run(other)

    def _from_star_import(self, name: str) -> Any:
        failure: Exception = KeyError(name)
        for star in () if name.startswith("__") else self.star_imports():
            self.project.statements_running += 1
            try:
                return getattr(self._import(star.module or "", None, None, ["*"], star.level), name)
            except AttributeError:
                continue
            except (ImportError, Unavailable) as error:
                failure = Unavailable(str(error))
            finally:
                self.project.statements_running -= 1
        raise failure

    def _global(self, name: str) -> Any:
        with _making:
            if name in vars(self.module):
                return vars(self.module)[name]
            try:
                if not self._running:
                    return vars(self.module).setdefault(name, self._value(name))
                with suppress(KeyError):
                    return self.run(self._running[-1])[name]
                return self._value(name)
            except Unavailable as error:
                raise self.project.failed(error) from error.__cause__

    def _attribute(self, name: str) -> Any:
        if name == "__all__":
            return []  # Names from `import *` are looked up one by one.
        if self.defines(name) or not (name.startswith("__") or self.submodule(name)):
            with suppress(KeyError):
                return self._global(name)
        if not name.startswith("__") and (submodule := self.submodule(name)):
            return submodule.module
        raise AttributeError(f"{self.source.path} has no {name}")

    def _import(
        self, name: str, globals: Any = None, locals: Any = None, fromlist: Sequence[str] = (), level: int = 0
    ) -> Any:
        top = name.partition(".")[0]
        if top in LOGGERS and not level:
            return Silent()
        if own := self.imported(name, level):
            package = None if fromlist or level else self.imported(top)
            return (package or own).module
        try:
            if level:
                raise ModuleNotFoundError(name=f"{'.' * level}{name}")
            return builtins.__import__(name, None, None, fromlist)
        except ImportError as error:
            missing = Unavailable(f"{self.source.path.name} {needs_package(error)}")
            if name not in self._optional_imports:
                raise self.project.failed(missing) from error
            self._missing_packages.update(dict.fromkeys(self._running, missing))
            raise

    @cached_property
    def _optional_imports(self) -> set[str]:
        """The modules that the script is ready to do without: it catches ImportError, or tries only the import."""
        found = set[str]()
        for attempt in (node for node in ast.walk(self.source.tree) if isinstance(node, ast.Try)):
            caught = " ".join(ast.unparse(handler.type) for handler in attempt.handlers if handler.type)
            if "ImportError" in caught or "ModuleNotFound" in caught or attempt in self.source.tree.body:
                for node in (node for part in attempt.body for node in ast.walk(part)):
                    found |= {alias.name for alias in node.names} if isinstance(node, ast.Import) else set()
                    found |= {node.module or ""} if isinstance(node, ast.ImportFrom) else set()
        return found

    def _before(self, statement: Statement | None) -> list[Statement]:
        return self.statements[: self.statements.index(statement)] if statement in self.statements else self.statements


def needs_package(error: ImportError) -> str:
    """The cause of a failed import and the way out, to follow the name of what needs it."""
    if not (isinstance(error, ModuleNotFoundError) and error.name):
        return f"needs an import that failed: {describe(error)}"
    if error.name.startswith(".") or "." in error.name:
        return f"imports {error.name}, which is not there. Keep the file in its project's folders, or install that."
    package = _PIP_NAMES.get(error.name, error.name.replace("_", "-"))
    return f"imports {error.name}, which is neither installed nor beside it. If it is a package: pip install {package}"


def _defaults(function: Function) -> list[ast.stmt]:
    """A function's default arguments, as assignments."""
    arguments = function.args
    positional = zip(reversed([*arguments.posonlyargs, *arguments.args]), reversed(arguments.defaults), strict=False)
    pairs = [*positional, *zip(arguments.kwonlyargs, arguments.kw_defaults, strict=True)]
    return [
        ast.fix_missing_locations(ast.copy_location(ast.Assign([ast.Name(name.arg, ast.Store())], value), name))
        for name, value in pairs
        if value
    ]
