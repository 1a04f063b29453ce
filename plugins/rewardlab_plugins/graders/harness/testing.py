"""Run a problem's tests. Each name that they do not define is looked up in the program."""

import ast
import builtins
import re
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from importlib import import_module
from types import CodeType, FrameType, FunctionType, ModuleType, SimpleNamespace
from typing import Any

from . import FAILED, NO_TEST, PASSED, PROGRAM_FILE, PROGRAM_MODULE, TESTS_FILE
from .cheats import VET, Originals, Vetting, vet
from .program import load, output_of


class BadTests(BaseException):
    """The tests cannot be run, whatever the program is."""


class _Names(dict[str, Any]):
    """The global names of the tests. Python's built-ins come first, so that a program cannot replace `abs` or `set`."""

    def __init__(self, find: Callable[[str], Any]) -> None:
        super().__init__(vars(builtins))
        self._find = find

    def __missing__(self, name: str) -> Any:
        return self._find(name)


class Tests:
    """A job's tests are Python code, or an `input` with the `output` that is due. All are compiled beforehand."""

    def __init__(self, job: dict[str, Any]) -> None:
        self._job, self._entry = job, job["entry_point"]
        self._source = "\n".join(test for test in job["tests"] if isinstance(test, str))
        self._compiled = {test: _compiled(test) for test in job["tests"] if isinstance(test, str)}
        wildcards = ("unittest.mock",) * ("ANY" in self._source) + ("_pytest",) * ("approx" in self._source)
        self._vet = partial(vet, wildcards)
        self._names: dict[str, Any] = {"__builtins__": _Names(self._find), VET: self._vet}
        self._modules = _imported_by("\n".join([*job["helpers"], self._source]))
        patched = re.findall(r"""\.(\w+) *=(?!=)|(\w+)["'] *[,)]""", self._source)
        self._originals = Originals([builtins, *filter(None, self._modules.values())], set(map("".join, patched)))
        self._program: ModuleType | None = None
        self._is_used = False

    def outcomes(self) -> Iterator[str]:
        for test in self._job["tests"]:
            try:
                outcome = (
                    self._run_code(test) if isinstance(test, str) else self._run_case(test["input"], test["output"])
                )
            except BadTests:
                raise
            except BaseException as error:
                if isinstance(error, ModuleNotFoundError) and self._modules.get(str(error.name), sys) is None:
                    raise BadTests(f"they import {error.name}, which is not installed") from None
                outcome = FAILED
            self._originals.end_if_replaced()
            yield outcome

    def _run_case(self, given: Any, expected: Any) -> str:
        if self._entry:
            self._load()
            result = self._vet(self._names[self._entry](*(given if isinstance(given, list) else [given])))
            return PASSED if _as_lists(result) in (expected, *_only_item(expected)) else FAILED
        printed = output_of(self._job["code"], self._job["support"], _as_text(given))
        return PASSED if printed is not None and _lines(printed) == _lines(_as_text(expected)) else FAILED

    def _run_code(self, source: str) -> str:
        self._load()
        known, self._is_used = dict(self._names), False
        sys.setprofile(self._notice_a_call)
        # A call of a test runner under `if __name__ == "__main__"` would find nothing here.
        self._names["__name__"] = "tests" if re.search(r"\b(unittest|pytest)\.main\(", source) else "__main__"
        exec(self._compiled[source], self._names)
        if re.search(r"\bautouse *= *True", source):
            raise BadTests("they use pytest's fixtures, which are not given")
        with _set_up(SimpleNamespace(**self._names), "module", None):
            for name, value in list(self._names.items()):
                if known.get(name) is not value and getattr(value, "__module__", None) == self._names["__name__"]:
                    self._run_defined(name, value, source)
        uses_its_module = re.search(rf"\b{PROGRAM_MODULE}\b", source) and "assert" in source
        return PASSED if self._is_used or uses_its_module else NO_TEST

    def _notice_a_call(self, frame: FrameType, *_: object) -> None:
        self._is_used |= frame.f_code.co_filename == PROGRAM_FILE
        if self._is_used:
            sys.setprofile(None)

    def _load(self) -> None:
        if self._program:
            return
        program = self._program = load(PROGRAM_MODULE, self._job["code"], self._job["support"])
        self._originals.end_if_replaced()
        shadowing = vars(program).keys() & self._names["__builtins__"].keys()
        program.__all__ = [name for name in vars(program) if name[0] != "_" and name not in shadowing]  # type: ignore[attr-defined]
        program.__getattr__ = partial(_method_of_solution, program)  # type: ignore[method-assign]
        for name in shadowing.intersection(self._job["builtins_asked_for"]):
            del self._names["__builtins__"][name]
        for helper in self._job["helpers"]:
            with suppress(Exception):  # It may need a part of the starter that is no helper.
                exec(compile(helper, TESTS_FILE, "exec"), self._names)
        if self._entry:
            self._names[self._entry] = getattr(program, self._entry)

    def _find(self, name: str) -> Any:
        if name in sys.stdlib_module_names and (module := self._modules.get(name)):
            return module
        self._is_used = True
        try:
            return getattr(self._program, self._entry if name == "candidate" and self._entry else name)
        except AttributeError:
            raise KeyError(name) from None

    def _run_defined(self, name: str, value: Any, source: str) -> None:
        """Run HumanEval's `check(candidate)`, unittest's cases, and pytest's plain functions and classes."""
        unittest = self._modules.get("unittest")
        if isinstance(value, FunctionType) and name == "check" and not re.search(r"(?<!def )\bcheck\(", source):
            if not self._entry:
                raise BadTests("they define check(candidate), so name the function's column as `entry_point`")
            self._is_used = True
            value(self._names[self._entry])
        elif isinstance(value, FunctionType) and name.startswith("test"):
            with _set_up(SimpleNamespace(**self._names), "function", value):
                _run_function(value, source)
        elif isinstance(value, type) and unittest and issubclass(value, unittest.TestCase):
            unittest.TestLoader().loadTestsFromTestCase(value).run(result := unittest.TestResult())
            assert result.wasSuccessful() and ("skip" in source or not result.skipped)
        elif isinstance(value, type) and name.startswith("Test"):
            with _set_up(value, "class", value):
                for instance, method in ((value(), each) for each in dir(value) if each.startswith("test")):
                    with _set_up(instance, "method", getattr(instance, method)):
                        _run_function(getattr(instance, method), source)


@contextmanager
def _set_up(owner: Any, level: str, subject: Any) -> Iterator[None]:
    """Call pytest's `setup_method` and `teardown_method`, or those of another level, if the tests define them."""

    def call(name: str) -> None:
        if hook := getattr(owner, name, None):
            hook(subject) if hook.__code__.co_argcount > hasattr(hook, "__self__") else hook()

    call(f"setup_{level}")
    yield
    call(f"teardown_{level}")


def _compiled(source: str) -> CodeType:
    tree = Vetting().visit(ast.parse(re.sub(r"(?m)^unittest\.main\(.*\)", "", source)))
    return compile(ast.fix_missing_locations(tree), TESTS_FILE, "exec", dont_inherit=True)


def _imported_by(source: str) -> dict[str, ModuleType | None]:
    """Import the modules that the tests name, with None for one that is missing. Some tests never import `math`."""
    names = {name for name in re.findall(r"(?<![\w.])(\w+)\.\w", source) if name in sys.stdlib_module_names}
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.Import | ast.ImportFrom):
            names |= {str(node.module)} if isinstance(node, ast.ImportFrom) else {each.name for each in node.names}
    modules = dict[str, ModuleType | None].fromkeys({*names, *(name.partition(".")[0] for name in names)})
    for name in modules.keys() - {PROGRAM_MODULE, "this", "antigravity"}:
        with suppress(ImportError):
            modules[name] = import_module(name)
    return modules


def _method_of_solution(program: ModuleType, name: str) -> Any:
    """Let a method of the class `Solution` stand for a function, as on LeetCode."""
    if name.startswith("__") or not hasattr(vars(program).get("Solution"), name):
        raise AttributeError(name)
    return getattr(program.Solution(), name)


def _run_function(function: Any, source: str) -> None:
    own = getattr(function, "__wrapped__", function)
    if own is not function or own.__code__.co_argcount == hasattr(function, "__self__"):
        if hasattr(result := function(), "__await__"):
            import_module("asyncio").run(result)
    elif not re.search(rf"(?<!def )\b{function.__name__}\(", source):
        raise BadTests(f"{function.__name__} takes arguments, and pytest's fixtures and parameters are not given")


def _as_text(value: Any) -> str:
    return "\n".join(map(str, value)) if isinstance(value, list) else str(value)


def _lines(text: str) -> list[str]:
    return [line.rstrip() for line in text.strip().splitlines()]


def _as_lists(value: Any) -> Any:
    """Turn tuples into lists, to compare a result with an expected value that came from JSON."""
    return list(map(_as_lists, value)) if isinstance(value, list | tuple) else value


def _only_item(expected: Any) -> list[Any]:
    """Unwrap a list of one item, which is how the APPS dataset stores a function's result."""
    return expected if isinstance(expected, list) and len(expected) == 1 else []
