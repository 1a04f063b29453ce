"""The Python in a reply or a prompt. It is only parsed here, and never run."""

import ast
import re
import warnings
from textwrap import dedent, indent

_BLOCK = re.compile(r"^[ \t]*```[ \t]*([\w+#-]*)[ \t]*\n(.*?)(?:```[ \t]*$|\Z)", re.M | re.S)
_PYTHON = ("", "python", "python3", "py")
_DEFINITIONS = ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef


def parsed(code: str) -> list[ast.stmt] | None:
    try:
        with warnings.catch_warnings(action="ignore"):  # Such as about a bad escape in a pattern.
            return ast.parse(code).body
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return None


def defined_in(code: str) -> list[str]:
    return [node.name for node in parsed(code) or () if isinstance(node, _DEFINITIONS)]


def code_in(reply: str, entry_point: str | None = None) -> str:
    """The last of the fenced blocks that look most like the solution. With no block, the whole answer."""
    answer = reply.rpartition("</think>")[2].replace("\r\n", "\n")
    if "</answer>" in answer:
        answer = answer.rpartition("</answer>")[0].rpartition("<answer>")[2]
    blocks = [(language.lower(), code) for language, code in _BLOCK.findall(answer) if language.lower() in _PYTHON]

    def rank(block: tuple[str, str]) -> tuple[bool, ...]:
        names = defined_in(dedent(block[1]))
        return entry_point in names, bool(names), bool(block[0])

    return max(reversed(blocks), key=rank)[1] if blocks else answer


def starter_in(prompt: str) -> str:
    """The code that a prompt asks to have completed: all of it, a fenced block, or what follows its prose."""
    after_prose = "".join(re.split(r"(?m)^(?=(?:def|class|import|from) )", prompt, maxsplit=1)[1:])
    return next((code for code in (prompt, code_in(prompt), after_prose) if defined_in(code)), "")


def program_of(code: str, starter: str, entry_point: str | None) -> str:
    """The reply's code after the starter, with its imports and helpers. The code may be just a function's body."""
    whole, function = dedent(code), entry_point or (defined_in(starter) or [""])[-1]
    defines_it = re.search(rf"^(?:(?:async )?def |class )?{re.escape(function)}\b|^class Solution\b", whole, re.M)
    if not starter:
        return whole
    if defines_it:
        return f"{starter}\n{whole}" if parsed(starter) is not None and "__future__" not in whole else whole
    # A body may have lost the indentation of its first line, or of all.
    bodies = [code] if code.lstrip("\n")[:1].isspace() else [f"    {code.lstrip()}", indent(code, "    ")]
    programs = [f"{starter.rstrip()}\n{body}" for body in bodies]
    if len(programs) > 1 and not all(line[:1].isspace() for line in code.strip().splitlines()[1:] if line):
        programs.reverse()
    return next((program for program in programs if parsed(program) is not None), programs[0])


def helpers_in(starter: str, entry_point: str | None) -> list[str]:
    """The starter's imports and finished functions. Tests that use them get these, and not the reply's versions."""

    def is_helper(node: ast.stmt) -> bool:
        if not isinstance(node, ast.FunctionDef):
            return isinstance(node, ast.Import | ast.ImportFrom)
        return bool(entry_point) and node.name != entry_point and any(isinstance(n, ast.Return) for n in ast.walk(node))

    return [ast.unparse(node) for node in parsed(starter) or () if is_helper(node)]
