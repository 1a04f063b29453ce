"""A recipe's term, ready to be called: a function, a class, or a function written for TRL."""

import inspect
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, replace
from functools import cached_property, partial
from pathlib import Path
from threading import RLock
from typing import Any, Literal

from cachetools import LRUCache, cached

from rewardlab.api.faults import at
from rewardlab.api.hooks import marks_of
from rewardlab.errors import UserError, did_you_mean
from rewardlab.functions import Opened
from rewardlab.functions.code import code_of
from rewardlab.recipe.paths import located, unmarked
from rewardlab.recipe.schema import Term, Traits
from rewardlab.recipe.section import Section
from rewardlab.recipe.validation import validated
from rewardlab.scripts import load_function

# What every `trl:` function is given by keyword.
TRL_ARGUMENTS = (
    *("prompts", "completions", "completion_ids", "trainer_state", "log_extra", "log_metric"),
    *("state", "seed", "ground_truth"),
)


@dataclass(frozen=True)
class Reward:
    """`takes` says how `function` is called: on a turn, a group's turns, any batch of turns, or with TRL's keywords.

    `costly`, `noisy` and `group` are None where nobody has said. `target` is what the user wrote, or else `code` is its
    text. `opened` is set for a term with the key `function`.
    """

    function: Callable[..., Any]
    takes: Literal["turn", "group", "batch", "trl"]
    source: str
    over_arrays: Callable[..., Any] | None = None
    costly: bool | None = None
    noisy: bool | None = None
    group: bool | None = None
    at_once: int | None = None
    conversational: bool = True
    per_reply: bool = False
    target: Any = None
    code: str = ""
    opened: Opened | None = None

    @property
    def takes_one_reply(self) -> bool:
        return self.takes == "turn" or self.per_reply

    @cached_property
    def source_code(self) -> str:
        """With the helpers and constants that it uses."""
        return self.code or code_of(self.target or self.function)

    def with_traits(self, keys: Mapping[str, Any], place: str) -> "Reward":
        """With what its marks say, and over those the recipe's `keys`."""
        marks, said = marks_of(self.target or self.function), validated(Traits, keys, place)
        if said.group and self.takes_one_reply:
            raise UserError(f"{place}.group: it is given one reply at a time, so it cannot depend on the group.")
        alone = self.takes_one_reply or self.takes == "batch"
        marked: dict[str, Any] = {"group": False} if alone else {}
        marked |= {name: True for name in Traits.model_fields if name in marks}
        return replace(self, **marked | said.model_dump(exclude_none=True))


class SetUpOnUse:
    """A class reward. Reading a recipe sets none up, and a process sets each up once."""

    def __init__(self, make: partial[Any]) -> None:
        self._make = make

    def __call__(self, turns: Any) -> Any:
        return self.instance(turns)

    def over_arrays(self, turns: Any) -> Any:
        return self.instance.over_arrays(turns)

    @cached_property
    def instance(self) -> Any:
        return set_up(self._make)


def _settings(make: partial[Any]) -> object:
    """With the age of each file, so that a notebook sees an edit."""
    values = [
        item for value in make.keywords.values() for item in (value if isinstance(value, list | tuple) else [value])
    ]
    ages = [value.stat().st_mtime_ns for value in values if isinstance(value, Path) and value.is_file()]
    return make.func, repr(make.keywords), *ages


@cached(LRUCache(16), key=_settings, lock=RLock())
def set_up(make: partial[Any]) -> Any:
    """A class reward or a task, which may be slow to make."""
    return make()


class _TrlSettings(Section):
    conversational: bool = True
    """Pass prompts and completions as lists of messages. If false, pass them as strings."""


def trl_reward(
    term: Term, key: str, columns: Collection[str] = (), has_environment: bool = False
) -> tuple[Reward, Term]:
    """The function with its options applied, and the term with its defaults filled in."""
    with at(key):
        function = term.in_memory or load_function(str(term.trl))
    parameters = inspect.signature(function).parameters
    if ":" in str(term.options.get("function")) and "function" not in parameters:
        raise UserError(f"{key}: give `function` or `trl`, not both.")
    takes_any = any(parameter.kind is parameter.VAR_KEYWORD for parameter in parameters.values())
    given = list(dict.fromkeys([*TRL_ARGUMENTS, *columns, *["environments"] * has_environment]))
    own = [name for name, each in parameters.items() if name not in given and each.kind is not each.VAR_KEYWORD]
    options = {
        name: located(value) if name in own and "Path" in str(parameters[name].annotation) else unmarked(value)
        for name, value in term.options.items()
    }
    settings = validated(_TrlSettings, {name: options.pop(name) for name in options.keys() & {"conversational"}}, key)
    for name in options.keys() - set(own):
        # A function that reads its options from **kwargs names none, so only a near miss is surely a slip.
        if (hint := did_you_mean(name, [*own, "conversational", "weight"])) or name in given or not takes_any:
            raise UserError(f"{key}.{name}: no such option.{hint}")
    for name in own:
        if (
            name not in options
            and parameters[name].default is inspect.Parameter.empty
            and "*" not in str(parameters[name])
        ):
            raise UserError(
                f"{key}.{name}: is required, as an option{' or a column' * bool(columns)}. "
                f"The function is given {', '.join(given)}."
            )

    def call(**arguments: Any) -> Any:
        arguments = {name: [None] * len(arguments["completions"]) for name in columns} | arguments
        return function(
            **{name: value for name, value in arguments.items() if takes_any or name in parameters}, **options
        )

    # A worker cannot import what a script or notebook defined, so such a function travels with the recipe.
    carried = function if term.in_memory or str(term.trl).startswith("__main__:") else None
    reward = Reward(call, "trl", str(term.trl), conversational=settings.conversational, target=function)
    return reward, term.model_copy(update={**dict(settings), **options, "in_memory": carried})
