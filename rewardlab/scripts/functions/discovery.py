"""The rewards of a file that builds no trainer, told from its other functions by their names and parameters."""

import ast
import inspect
import re
from collections.abc import Iterator
from contextlib import suppress
from textwrap import dedent
from typing import Any

from rewardlab.scripts import Script
from rewardlab.scripts.functions.conventions import ANSWERS, reply_parameter, singular
from rewardlab.scripts.rewriting import Function, last_name

_REWARD_WORD = re.compile(r"reward|score|grade|verif|(^|_)(rm|orm)($|_)", re.IGNORECASE)
_HELPER_WORD = re.compile(r"_|(prepare|extract|parse|load|log|print|test)_")


def rewards_in(script: Script, *, imported: bool = False) -> dict[str, Any]:
    """Find those that look like rewards and that no other one calls, each under the expression that names it."""
    candidates = dict(_candidates(script, imported))
    called = {
        name
        for expression, function in candidates.items()
        for node in ast.walk(_definition(function) or ast.Pass())
        if isinstance(node, ast.Call) and (name := last_name(node.func)) != expression.rpartition(".")[2]
    }
    names = [name for name in candidates if name.rpartition(".")[2] not in called]
    for_trl = [name for name in names if "completions" in _parameters(candidates[name]) or is_factory(candidates[name])]
    # verl and EasyR1 call `compute_score`, and the file's other functions are its helpers or its variants.
    chosen = ["compute_score"] if "compute_score" in candidates else for_trl or [*filter(_REWARD_WORD.search, names)]
    return {name: candidates[name] for name in chosen or names}


def label_of(expression: ast.expr) -> str:
    """Return `correct` for `rewards.correct`, `partial(correct, x=1)` and `get_correct(x=1)`."""
    if isinstance(expression, ast.Call):
        wrapped = [each for each in expression.args if isinstance(each, ast.Name | ast.Attribute | ast.Call)]
        wraps = wrapped and (last_name(expression.func) == "partial" or _REWARD_WORD.search(ast.unparse(wrapped[0])))
        return label_of(wrapped[0]) if wraps else re.sub(r"^(get|make|create|build)_", "", label_of(expression.func))
    if isinstance(expression, ast.Subscript) and isinstance(expression.slice, ast.Constant):
        return re.sub(r"\W+", "_", str(expression.slice.value))
    if isinstance(expression, ast.Lambda) and isinstance(expression.body, ast.Call):
        return label_of(expression.body.func)
    return last_name(expression) or "reward"


def is_factory(target: Any) -> bool:
    """Tell whether it takes no reply, and returns a function, a partial or an object of a reward's class."""
    if not (function := _definition(target)) or reply_parameter(_parameters(target)):
        return False
    inner = [node for node in ast.walk(function) if isinstance(node, Function) and node is not function]
    nested = {part for node in inner for part in ast.walk(node)}
    returned = [node.value for node in ast.walk(function) if isinstance(node, ast.Return) and node not in nested]
    made = [last_name(value.func) for value in returned if isinstance(value, ast.Call)]
    return any(
        isinstance(value, ast.Lambda) or (value and last_name(value) in {each.name for each in inner})
        for value in returned
    ) or any(name in ("partial", "update_wrapper") or re.fullmatch(r"[A-Z]\w*Reward", name) for name in made)


def _candidates(script: Script, imported: bool) -> Iterator[tuple[str, Any]]:
    homes = script.modules if imported else [script.module.__name__]
    for name, value in script.names.items():
        is_defined = inspect.isroutine(value) or inspect.isclass(value)
        if not is_defined or value.__module__ not in homes or _HELPER_WORD.match(name):
            continue
        if not inspect.isclass(value):
            made = [node for node in ast.walk(_definition(value) or ast.Pass()) if isinstance(node, Function)][1:]
            makes_one = is_factory(value) and any(_is_reward(each, name) for each in made)
            yield from [(name, value)] if makes_one or _is_reward(_definition(value), name) else []
            continue
        for key in () if name.endswith("Trainer") else vars(value):
            if key == "__call__" and _is_reward(_definition(value.__call__), f"{name}_reward"):
                yield name, value.__call__
            elif not _HELPER_WORD.match(key) and _is_reward(_definition(getattr(value, key)), key):
                yield f"{name}.{key}", getattr(value, key)


def _is_reward(function: Function | None, name: str) -> bool:
    if not (function and any(isinstance(node, ast.Return) and node.value for node in ast.walk(function))):
        return False
    parameters = [node.arg for node in ast.iter_child_nodes(function.args) if isinstance(node, ast.arg)]
    reply, has_answer = reply_parameter(parameters), any(singular(each) in ANSWERS for each in parameters)
    if {"model", "batch", "logits"} & {*parameters}:
        return False
    if reply == "completions":
        return bool(function.args.kwarg or _REWARD_WORD.search(name))
    return sum(map(bool, (reply, has_answer or str(reply).startswith("reward_"), _REWARD_WORD.search(name)))) >= 2


def _parameters(function: Any) -> list[str]:
    return list(inspect.signature(function).parameters)


def _definition(function: Any) -> Function | None:
    with suppress(OSError, TypeError, SyntaxError, ValueError):
        node = ast.parse(dedent(inspect.getsource(function))).body[0] if inspect.isroutine(function) else None
        return node if isinstance(node, Function) else None
    return None
