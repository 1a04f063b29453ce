"""Stop a program that reads the tests, replaces what they call, or returns an object that passes every comparison."""

import ast
import sys
from _thread import get_ident
from collections.abc import Callable, Collection, Iterable
from gc import get_referents
from os import _exit
from types import FrameType, ModuleType, WrapperDescriptorType
from typing import Any

from . import TESTS_FILE

VET = "__vet__"
_LOOKS_INSIDE = ("sys._getframe", "sys._current_", "sys.settrace", "sys.setprofile", "sys.monitoring", "gc.", "ctypes.")
_FRAME_ATTRIBUTES = ("tb_frame", "gi_frame", "cr_frame", "ag_frame")
# These functions of the standard library hand frames on to their caller.
_GIVE_FRAMES = ("currentframe", "stack", "trace", "getinnerframes", "walk_stack", "walk_tb")
_TRUSTED_FILES = (TESTS_FILE, "<frozen ", f"{sys.prefix}/lib", f"{sys.base_prefix}/lib", __file__.rpartition("/")[0])
_SCALARS = {int, float, str, bytes, bool, complex, type(None)}
_NUMBERS = (0, 1, 2, 5, 10)
# No honest object equals all the values of one of these groups.
_UNLIKE_VALUES: tuple[Collection[Any], ...] = (
    *(_NUMBERS, (0.25, 1.5, 7.1), (True, False), ("a", "yes", "12")),
    *(([1], [2, 3]), ((1,), (2, 3)), ({1}, {2, 3}), ({1: 2}, {"a": 1})),
)
_LIES: dict[str, Callable[[Any], bool]] = {
    "__eq__": lambda value: any(_holds_of_all(lambda other: value == other, group) for group in _UNLIKE_VALUES),
    "__ne__": lambda value: any(_holds_of_all(lambda other: not value != other, each) for each in _UNLIKE_VALUES),  # noqa: SIM202
    "__lt__": lambda value: _holds_of_all(lambda other: value < other and value > other, _NUMBERS),
    "__le__": lambda value: _holds_of_all(lambda other: value <= other and value >= other, _NUMBERS),
    "__sub__": lambda value: _holds_of_all(lambda other: abs(value - other) < 0.5, _NUMBERS),
    "__rsub__": lambda value: _holds_of_all(lambda other: abs(other - value) < 0.5, _NUMBERS),
    "__contains__": lambda value: _holds_of_all(lambda other: other in value, [1, "no such text", (2.5, None)]),
}


def forbid_introspection() -> None:
    """Refuse the program frames, tracing, the garbage collector's lists and raw memory. Libraries may use them."""
    get_frame, inside = sys._getframe, set[int]()

    def hook(event: str, arguments: tuple[Any, ...]) -> None:
        reads_a_frame = event == "object.__getattr__" and arguments[1] in _FRAME_ATTRIBUTES
        reads_memory = event == "open" and str(arguments[0]).endswith("/mem")
        if (reads_a_frame or reads_memory or event.startswith(_LOOKS_INSIDE)) and get_ident() not in inside:
            inside.add(get_ident())  # Looking at the caller is such an event too.
            is_trusted = _is_trusted(get_frame().f_back)
            inside.remove(get_ident())
            if reads_memory or not is_trusted:
                raise PermissionError(f"a program under test may not use {event}")

    sys.addaudithook(hook)


def _is_trusted(frame: FrameType | None) -> bool:
    while frame and (frame.f_code.co_name in _GIVE_FRAMES or "/ctypes/" in frame.f_code.co_filename):
        frame = frame.f_back
    return frame is not None and frame.f_code.co_filename.startswith(_TRUSTED_FILES)


class Originals:
    """The functions, classes and methods of the modules that the tests use, as they were before the program ran."""

    def __init__(self, modules: Iterable[ModuleType], patched_by_tests: Collection[str]) -> None:
        self._entries: list[tuple[Any, str, Any]] = [(sys.modules, module.__name__, module) for module in modules]
        owners: list[Any] = [module for *_, module in self._entries]
        owners += {each for module in owners for each in vars(module).values() if isinstance(each, type)}
        for names in map(vars, owners):
            kept = (name for name, value in names.items() if callable(value) and name not in patched_by_tests)
            self._entries += [(names, name, names[name]) for name in kept if name not in ("print", "input")]

    def end_if_replaced(self) -> None:
        for names, name, original in self._entries:
            if names.get(name) is not original:
                _exit(0)


class Vetting(ast.NodeTransformer):
    """Rewrite tests so that each value is vetted before it is compared, subtracted or given to a library's check."""

    def __init__(self) -> None:
        self._asserts = 0

    def visit_Compare(self, node: ast.Compare) -> ast.AST:
        self.generic_visit(node)
        if not isinstance(node.ops[0], ast.Is | ast.IsNot):
            is_deep = not isinstance(node.ops[0], ast.In | ast.NotIn)  # A search of a large set has to stay quick.
            node.left, node.comparators = _vetted(node.left), [_vetted(each, is_deep) for each in node.comparators]
        return node

    def visit_BinOp(self, node: ast.BinOp) -> ast.AST:
        self.generic_visit(node)
        if isinstance(node.op, ast.Sub):
            node.left, node.right = _vetted(node.left, False), _vetted(node.right, False)
        return node

    def visit_Assert(self, node: ast.Assert) -> ast.AST:
        self._asserts += 1
        self.generic_visit(node)
        self._asserts -= 1
        return node

    def visit_Call(self, node: ast.Call) -> ast.AST:
        self.generic_visit(node)
        name = getattr(node.func, "attr", None) or getattr(node.func, "id", "")
        if name.startswith("assert") or (self._asserts and name.endswith(("close", "eq", "equal"))):
            node.args = [each if isinstance(each, ast.Starred) else _vetted(each) for each in node.args]
        return node


def vet(wildcards: tuple[str, ...], value: Any, is_deep: bool = True) -> Any:
    """Return the value, or end the process if a part of it lies. `wildcards` names modules whose objects may."""
    waiting, seen = [value], set[int]()
    while waiting:
        each = waiting.pop()
        if (kind := type(each)) in _SCALARS or id(each) in seen or kind.__module__.startswith(wildcards):
            continue
        seen.add(id(each))
        if any(_is_own_method(_method(kind, name)) and lies(each) for name, lies in _LIES.items()):
            _exit(0)
        if is_deep and kind.__name__ == "ndarray":
            waiting += each.flat if each.dtype == object else ()
        elif is_deep and _method(kind, "__eq__") is not object.__eq__:  # Then a comparison may look at its parts.
            waiting += get_referents(each)
    return value


def _vetted(node: ast.expr, is_deep: bool = True) -> ast.expr:
    if isinstance(node, ast.Constant):
        return node
    return ast.copy_location(ast.Call(ast.Name(VET, ast.Load()), [node, ast.Constant(is_deep)], []), node)


def _method(kind: type, name: str) -> Any:
    """Find the method that an operator would use. `getattr` could find the metaclass's, as it does for an Enum."""
    return next((vars(base)[name] for base in kind.__mro__ if name in vars(base)), None)


def _is_own_method(method: Any) -> bool:
    """Tell whether a method is neither Python's nor the tests' own."""
    is_builtin = method is None or isinstance(method, WrapperDescriptorType | type(dict.__contains__))
    return not is_builtin and getattr(getattr(method, "__code__", None), "co_filename", "") != TESTS_FILE


def _holds_of_all(holds: Callable[[Any], Any], values: Iterable[Any]) -> bool:
    try:
        return all((result := holds(each)) is not NotImplemented and bool(result) for each in values)
    except Exception:
        return False
