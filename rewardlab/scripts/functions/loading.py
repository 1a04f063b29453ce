"""From `file.py:function` and its options to a function that takes TRL's keywords."""

import ast
import dis
import inspect
import re
from collections.abc import Callable, Mapping
from contextlib import nullcontext, suppress
from dataclasses import dataclass
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Any

from rewardlab.base.errors import RewardlabError, UserError, describe
from rewardlab.scripts import Script, StandIn, evaluate, needs_package
from rewardlab.scripts.functions.arguments import Call
from rewardlab.scripts.functions.as_trainers import TrainersCall
from rewardlab.scripts.functions.caller import Caller
from rewardlab.scripts.functions.code import code_of
from rewardlab.scripts.functions.conventions import (
    FROM_TRL,
    Problems,
    Settings,
    decided,
    keywords_read,
    reply_parameter,
)
from rewardlab.scripts.functions.discovery import is_factory, rewards_in
from rewardlab.scripts.stand_in import cause_of

_PROMPT_WORD = re.compile(r"prompt|instruct|template|system|prefix|suffix|format", re.IGNORECASE)


@dataclass(frozen=True)
class Opened:
    """A function that is ready to score, with the options that are left for it, and the script that it came from."""

    function: Callable[..., Any]
    options: Mapping[str, Any]
    script: Script | None = None

    @cached_property
    def code(self) -> str:
        return code_of(self.function)

    @property
    def prompts(self) -> tuple[str, ...]:
        """The script's constants that are prompts, a system prompt first."""
        modules = self.script.modules.values() if self.script else ()
        named = [(name, text) for module in modules for name, text in vars(module).items() if type(text) is str]
        named.sort(key=lambda pair: "system" not in pair[0].lower())
        texts = (text for name, text in named if _PROMPT_WORD.search(name) and len(text.split()) > 2)
        return tuple(dict.fromkeys(text for text in texts if "{%" not in text))

    @property
    def names_read(self) -> list[str]:
        return [*inspect.signature(self.function).parameters, *keywords_read(self.code)]

    @property
    def inputs(self) -> set[str] | None:
        """The parameters that its code touches, but for the replies and its options. None if that is not known."""
        function = self.function
        if not inspect.isfunction(function) or function.__code__.co_flags & inspect.CO_VARARGS:
            return None
        parameters = list(inspect.signature(function, follow_wrapped=False).parameters)
        reply = reply_parameter(parameters)
        loads = (each.argval for each in dis.get_instructions(function) if "LOAD_" in each.opname)
        used = {
            name for each in loads for name in (each if isinstance(each, tuple) else [each]) if isinstance(name, str)
        }
        takes_records = reply is None or reply.startswith(("reward_input", "sample", "queries"))
        is_known = not takes_records and "locals" not in used
        return used & {*parameters} - {reply, *FROM_TRL[:-1], *self.options} if is_known else None

    def bind(self, settings: Settings, problems: Problems | None) -> Caller:
        """Wrap the function so that the scorer can call it on these problems. For a game, `problems` is None."""
        if settings.convention and problems:
            return Caller(
                self.function, TrainersCall(self.function, self.code, self.options, settings, problems), self.script
            )
        reply = Call(self.function, self.code, self.options, settings, problems).reply
        settings = decided(settings, reply, self.code, self.script.text if self.script else "", problems)
        return Caller(self.function, Call(self.function, self.code, self.options, settings, problems), self.script)


def open_function(script: Script, expression: str, options: Mapping[str, Any]) -> Opened:
    """Open what an expression names in a script. A class or a factory is given its options.

    The label of a reward that the trainer was given means that very object, whatever the name has come to mean since.
    """
    reward = script.setup.rewards.get(expression) if script.setup else None
    own = script.names.get(expression)
    if isinstance(reward, StandIn):
        raise UserError(cause_of(reward))
    if reward is not None and not (options and (inspect.isclass(own) or is_factory(own))):
        return Opened(reward, _as_typed(reward, options), script)
    if not expression:
        if len(found := list(script.setup.rewards if script.setup else rewards_in(script))) != 1:
            names = ", ".join(found) or "no function that looks like a reward"
            raise UserError(
                f"name the function too, as in {Path(script.request.source).name}:function. It has {names}."
            )
        [expression] = found
    return Opened(*_made_once(script, expression.strip(), _Options(options)), script)


def open_in_memory(function: Callable[..., Any], options: Mapping[str, Any]) -> Opened:
    return Opened(*_made(function, options, getattr(function, "__name__", "it")))


class _Options(dict[str, Any]):
    def __hash__(self) -> int:  # type: ignore[override]
        return hash(repr(self))


@lru_cache(maxsize=64)
def _made_once(script: Script, text: str, options: _Options) -> tuple[Callable[..., Any], dict[str, Any]]:
    """Construct the function that an expression names. It is cached, as a recipe is built several times."""
    target, left = evaluate(script, text), dict(options)
    owners_name, _, method = text.rpartition(".")
    if owners_name and method.isidentifier() and inspect.isfunction(target):
        owner = evaluate(script, owners_name)
        if inspect.isclass(owner) and next(iter(inspect.signature(target).parameters), "") == "self":
            owner, left = _constructed(owner, options, owner.__name__, script)
            target = getattr(owner, method)
    return _made(target, left, text, script)


def _made(
    target: Any, options: Mapping[str, Any], name: str, script: Script | None = None
) -> tuple[Callable[..., Any], dict[str, Any]]:
    """Return the function that scores, from itself, a class or a factory, and the options that are left for it."""
    if inspect.isclass(target) or is_factory(target):
        target, options = _constructed(target, options, name, script)
    if not callable(target):
        methods = [
            each
            for each in dir(target)
            if re.search("reward|score|grade|verify", each) and callable(getattr(target, each))
        ]
        hint = f" Name a method, such as {name}.{methods[0]}." if methods else ""
        raise UserError(f"{name} is a {type(target).__name__}, which cannot be called.{hint}")
    return target, _as_typed(target, options)


def _as_typed(function: Callable[..., Any], options: Mapping[str, Any]) -> dict[str, Any]:
    """Convert options that are numbers in quotes, wherever the parameter's default is a number."""
    typed, parameters = dict(options), inspect.signature(function).parameters
    for name in options.keys() & parameters.keys():
        if isinstance(options[name], str) and type(parameters[name].default) in (int, float):
            with suppress(ValueError, SyntaxError):
                typed[name] = ast.literal_eval(options[name])
    return typed


def _constructed(
    maker: Callable[..., Any], options: Mapping[str, Any], name: str, script: Script | None
) -> tuple[Any, dict[str, Any]]:
    """Return what a class or a factory gives for the options that it takes, and the other options."""
    every = inspect.signature(maker).parameters.values()
    named = {each.name: each for each in every if each.kind not in (each.VAR_KEYWORD, each.VAR_POSITIONAL)}
    if missing := [key for key, each in named.items() if each.default is each.empty and key not in options]:
        raise UserError(f"{name} needs {', '.join(missing)}. Give each as an option, as in {name}({missing[0]}=...).")
    takes_any = any(each.kind is each.VAR_KEYWORD for each in every) and not inspect.isclass(maker)
    taken = {key: value for key, value in options.items() if key in named or takes_any}
    try:
        with script.surroundings(setting_up=True) if script else nullcontext():
            return maker(**_as_typed(maker, taken)), {key: value for key, value in options.items() if key not in taken}
    except RewardlabError:
        raise
    except ImportError as error:
        raise UserError(f"{name} {needs_package(error)}") from error
    except (Exception, SystemExit) as error:
        raise UserError(f"{name} could not be set up: {describe(error)}. Check its options.") from error
