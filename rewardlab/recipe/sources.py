"""Rewards that exist only in memory, written out as files so that a run folder opens anywhere."""

import ast
import inspect
import linecache
import re
import symtable
import sys
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from textwrap import dedent
from typing import Any

from rewardlab.errors import UserError
from rewardlab.recipe.lab import build
from rewardlab.recipe.schema import Recipe
from rewardlab.terminal import warn

_HOOK = "import rewardlab\n\n\n@rewardlab.hookimpl\ndef rewardlab_rewards():\n    return {{{0!r}: {1}}}\n"


def written_out(recipe: Recipe, folder: Path) -> Recipe:
    """The recipe with a file in `folder` in place of each reward in memory. What trains is then what is stored."""
    plugins, terms = list(recipe.plugins), dict(recipe.rewards)
    for label, term in recipe.rewards.items():
        if term.in_memory is None:
            continue
        name = re.sub(r"\W", "_", f"stored_{label}")
        path, parts = folder / f"{name}.py", dict[str, str]()
        try:
            _define("reward", term.in_memory, parts)
        except UserError as error:
            cause = f"rewards.{label}: its source cannot be stored in the run folder, as {error}."
            if not str(term.trl).startswith("__main__:"):
                raise UserError(f"{cause} Put the reward in a file, and list that under `plugins`.") from None
            warn(f"{cause} The folder's recipe will load only in this program.")
            continue
        source = "\n\n".join(["from __future__ import annotations", *filter(None, parts.values())])
        path.write_text(f"{source}\n\n{'' if term.trl else _HOOK.format(name, 'reward')}", encoding="utf-8")
        plugins += [] if term.trl else [path]
        reference = {"trl": f"{path}:reward"} if term.trl else {"use": name}
        terms[label] = term.model_copy(update={**reference, "in_memory": None})
    return build(recipe.model_copy(update={"plugins": tuple(plugins), "rewards": terms})).recipe


def _define(name: str, value: Any, parts: dict[str, str]) -> None:
    """Add to `parts` the code that gives `name` its value, after all that this code needs."""
    if name in parts:
        return
    own_name, module = getattr(value, "__name__", None), getattr(value, "__module__", None) or ""
    if inspect.ismodule(value):
        parts[name] = f"import {value.__name__}" + ("" if name == own_name else f" as {name}")
    elif own_name and _installed(module) and getattr(sys.modules[module], own_name, None) is value:
        parts[name] = f"from {module} import {own_name}" + ("" if name == own_name else f" as {name}")
    elif inspect.isclass(value) or inspect.isfunction(inspect.unwrap(value)):
        if own_name == "<lambda>":
            raise UserError(f"{name} is a lambda: give it a `def`")
        if name != own_name:
            _define(str(own_name), value, parts)
            parts[name] = f"{name} = {own_name}"
            return
        parts[name] = ""  # It may refer to itself.
        source, known = _source_and_names(value)
        for used in dict.fromkeys(_global_names(symtable.symtable(source, name, "exec"))):
            if used in known:
                _define(used, known[used], parts)
        del parts[name]
        parts[name] = source
    else:
        parts[name] = _constant(name, value)


def _constant(name: str, value: Any) -> str:
    if isinstance(value, re.Pattern):
        return f"import re\n{name} = re.compile({value.pattern!r}, {value.flags})"
    with suppress(ValueError, SyntaxError):
        if ast.literal_eval(repr(value)) == value:
            return f"{name} = {value!r}"
    raise UserError(f"{name} is a {type(value).__name__}, not a function, class, module or plain constant")


def _installed(module: str) -> bool:
    top = module.partition(".")[0]
    file = getattr(sys.modules.get(module), "__file__", None) or ""
    return module in sys.modules and (
        top in {*sys.stdlib_module_names, "rewardlab", "rewardlab_plugins"} or "-packages" in file
    )


def _source_and_names(value: Any) -> tuple[str, dict[str, Any]]:
    """Through a function's code, since `inspect` cannot find a class that a notebook defined."""
    members = vars(value).values() if inspect.isclass(value) else [inspect.unwrap(value)]
    for function in filter(inspect.isfunction, members):
        code = function.__code__
        lines = linecache.getlines(code.co_filename, function.__globals__)
        for node in ast.walk(ast.parse("".join(lines))):
            if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef) and node.name == value.__name__:
                first = min(part.lineno for part in [node, *node.decorator_list])
                if first <= code.co_firstlineno <= (node.end_lineno or 0):
                    known = {**function.__globals__, **inspect.getclosurevars(function).nonlocals}
                    return dedent("".join(lines[first - 1 : node.end_lineno])), known
    raise UserError(f"Python has kept no source of {value.__name__}")


def _global_names(scope: symtable.SymbolTable) -> Iterator[str]:
    yield from (symbol.get_name() for symbol in scope.get_symbols() if symbol.is_referenced() and symbol.is_global())
    for child in scope.get_children():
        yield from _global_names(child)
