"""Find what `file.py:name` or `module:name` names."""

import ast
import inspect
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

from rewardlab.base.errors import RewardlabError, UserError, describe, did_you_mean
from rewardlab.scripts.loading import load
from rewardlab.scripts.script import Request, Script
from rewardlab.scripts.source import SUFFIXES
from rewardlab.scripts.stand_in import StandIn, cause_of

_REFERENCE = re.compile(rf"(.*?(?:{'|'.join(map(re.escape, SUFFIXES))}))(?:::?(.*))?", re.DOTALL)


def split_reference(reference: str) -> tuple[str, str]:
    """Return the file or module, and the function. The second is empty for a whole file."""
    if match := _REFERENCE.fullmatch(reference):
        return match[1], match[2] or ""
    module, _, expression = reference.partition(":")
    return module, expression


def names_a_file(reference: str) -> bool:
    return split_reference(reference)[0].endswith(SUFFIXES)


def evaluate(script: Script, text: str) -> Any:
    """Evaluate an expression of the script's names."""
    source, names = Path(script.request.source).name, dict(script.names)
    try:
        expression = ast.parse(text.strip(), mode="eval")
    except SyntaxError:
        raise UserError(f"{text!r} is no function's name. Write {source}:function.") from None
    with script.surroundings(setting_up=True):
        for name in (node.id for node in ast.walk(expression) if isinstance(node, ast.Name)):
            if name not in names and hasattr(script.module, name):  # A module may make its names on demand.
                names[name] = getattr(script.module, name)
        try:
            value = eval(compile(expression, source, "eval"), names)
        except RewardlabError:
            raise
        except NameError as error:
            raise UserError(_no_such_name(script, str(error.name))) from None
        except AttributeError as error:
            known = [each for each in dir(error.obj) if not each.startswith("_")]
            raise UserError(f"{text}: there is no {error.name}.{did_you_mean(error.name, known)}") from None
        except Exception as error:
            raise UserError(f"{text} could not be made: {describe(error)}") from error
    if isinstance(value, StandIn):
        raise UserError(cause_of(value))
    return value


def load_function(reference: str, request: Request | None = None) -> Callable[..., Any]:
    """Load a tool, an environment or a player, so that it is called in its script's surroundings."""
    source, name = split_reference(reference)
    if not name:
        raise UserError(f"{reference}: name the function too, as in {Path(reference).name}:function.")
    script = load(request._replace(source=source) if request else Request(source))
    if not callable(target := evaluate(script, name)):
        raise UserError(f"{reference} is no function. Write file.py:function or module:function.")
    if inspect.isclass(target) and target.__module__ in script.modules:
        for key, member in list(vars(target).items()):
            if inspect.isfunction(member) and not hasattr(member, "__wrapped__"):
                setattr(target, key, script.bound(member))
    return script.bound(target) if inspect.isfunction(target) else target


def _no_such_name(script: Script, name: str) -> str:
    if script.fatal and re.search(rf"\b{name}\b", script.text):
        return script.fatal
    own = [
        key
        for key, value in script.names.items()
        if (inspect.isfunction(value) or inspect.isclass(value)) and value.__module__ in script.modules
    ]
    hint = did_you_mean(name, own) or f" It has: {', '.join(own)}." * bool(own)
    return f"{Path(script.request.source).name} has no function {name}.{hint}" + "".join(
        f" See {gap}" for gap in list(script.gaps)[:1]
    )
