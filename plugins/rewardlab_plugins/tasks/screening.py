"""Which answers may be given to a scorer that runs them as Python, as some of reasoning-gym's do."""

import ast
import inspect
import re
from collections.abc import Callable
from typing import Any

LONGEST_FORMULA, LARGEST = 2000, 1e100
_FUNCTIONS = re.compile(r"a?(sin|cos|tan|cot|sec|csc)h?|arc(sin|cos|tan)|exp|log|ln|sqrt|Abs|abs")


def screen_for(scorer: Callable[..., Any]) -> Callable[[str], bool]:
    """Return a test of which answers are safe for this scorer.

    The scorer's source shows whether it runs them as Python.
    """
    source = inspect.getsource(scorer)
    if re.search(r"\b(parse_expr|sympify)\(", source):
        return is_formula
    return is_inert if re.search(r"(?<![\w.])(eval|exec)\((?!entry\b)", source) else lambda answer: True


def is_inert(answer: str) -> bool:
    """Tell whether `eval` would find a plain literal in it, or no Python at all."""
    try:
        ast.literal_eval(answer)
    except SyntaxError:
        return True
    except (ValueError, TypeError, MemoryError, RecursionError):
        return False
    return True


def is_formula(answer: str) -> bool:
    """Tell whether it is arithmetic on numbers, letters and the usual functions, with a size that can be worked out."""
    if len(answer) > LONGEST_FORMULA or not re.fullmatch(r"[A-Za-z0-9+\-*/(). \t]+", answer):
        return False
    try:
        return _size(ast.parse(answer, mode="eval").body) < LARGEST
    except (SyntaxError, ValueError, OverflowError, MemoryError, RecursionError):
        return False


def _size(node: ast.expr) -> float:
    """Estimate how large a formula's values can get. Raise ValueError if the node is no formula."""
    match node:
        case ast.Constant(value=int() | float() as value):
            return max(value, 1 / value) if value else 1.0
        case ast.Name(id=name) if len(name) == 1 or name == "pi":
            return 2.0
        case ast.UnaryOp(op=ast.USub() | ast.UAdd(), operand=operand):
            return _size(operand)
        case ast.Call(func=ast.Name(id=name), args=[argument], keywords=[]) if _FUNCTIONS.fullmatch(name):
            return 2.0 ** min(_size(argument), 64) if name == "exp" else _size(argument)
        case ast.BinOp(left=left, op=ast.Add() | ast.Sub(), right=right):
            return _size(left) + _size(right)
        case ast.BinOp(left=left, op=ast.Mult() | ast.Div() | ast.FloorDiv(), right=right):
            return _size(left) * _size(right)
        case ast.BinOp(left=left, op=ast.Pow(), right=right):
            return float(float(_size(left)) ** float(_size(right)))
    raise ValueError("no formula")
