"""The record of one installed plugin: its name, kind, origin and options."""

import inspect
import re
import sys
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from types import SimpleNamespace
from typing import Any, Literal, get_args, get_type_hints

from pydantic import BaseModel, ConfigDict, Field, create_model

from rewardlab.api.game import Game
from rewardlab.api.learner import Learner
from rewardlab.api.reasoner import Reasoner
from rewardlab.api.task import Task

Kind = Literal["game", "renderer", "reward", "learner", "task", "relation", "reasoner"]
KINDS: tuple[Kind, ...] = get_args(Kind)

_POSITIONAL = {
    "game": (),
    "renderer": ("game", "state", "seed"),
    "reward": ("turn",),
    "learner": ("setup",),
    "task": (),
    "reasoner": (),
    "relation": ("seed",),
}
_RECIPE_KEYS = {
    "reward": ("weight", "function", "costly", "noisy", "group", "at_once"),
    "task": ("environment", "tools"),
}
_BASES: dict[Kind, type] = {"game": Game, "learner": Learner, "task": Task, "reasoner": Reasoner}


@dataclass(frozen=True)
class Plugin:
    kind: Kind
    name: str
    target: Callable[..., Any]
    distribution: str
    version: str

    @property
    def help(self) -> str:
        return inspect.cleandoc(self.target.__doc__ or "")

    @property
    def game(self) -> str | None:
        """The one game that the plugin is for, if it says."""
        return getattr(self.target, "rewardlab_game", None)

    @property
    def is_built_in(self) -> bool:
        return self.distribution == "rewardlab"

    @property
    def is_class_reward(self) -> bool:
        """Whether the plugin is a reward written as a class, whose `__init__` takes the options and `__call__` the
        turns.
        """
        return self.kind == "reward" and isinstance(self.target, type)

    @cached_property
    def path_options(self) -> list[str]:
        """The options whose values are paths, or collections of them."""
        schemas = self.options.model_json_schema()["properties"] if self.options.model_fields else {}
        return [name for name, schema in schemas.items() if re.search(r"'format': '[a-z-]*path'", repr(schema))]

    @cached_property
    def options(self) -> type[BaseModel]:
        """A model of the keyword-only parameters. Aliases let them have any name, even `schema`."""
        fields: dict[str, Any] = {
            f"option_{name}": (self._type_of(parameter), _field(parameter))
            for name, parameter in inspect.signature(self.target).parameters.items()
            if parameter.kind is parameter.KEYWORD_ONLY
        }
        config = ConfigDict(extra="forbid", allow_inf_nan=False)
        return create_model(f"{self.name} options", __config__=config, **fields)

    def verify(self) -> None:
        """Raise TypeError if the plugin cannot be called as its kind is."""
        if (base := _BASES.get(self.kind)) and not (isinstance(self.target, type) and issubclass(self.target, base)):
            raise TypeError(f"it must be a subclass of rewardlab.{base.__name__}")
        names = [str(field.alias) for field in self.options.model_fields.values()]
        if taken := {"use", *_RECIPE_KEYS.get(self.kind, ())}.intersection(names):
            raise TypeError(f"its option {min(taken)} is a key of recipes: rename it")
        if names:
            self.options.model_json_schema()  # Fails for a type that no recipe could spell.
        positional = () if self.is_class_reward else _POSITIONAL[self.kind]
        try:
            inspect.signature(self.target).bind(*positional, **dict.fromkeys(names))
        except TypeError:
            raise TypeError(f"its parameters must be ({', '.join([*positional, '*', 'options'])})") from None
        if self.is_class_reward and "__call__" not in dir(self.target):
            raise TypeError("a class needs a method __call__(self, turn)")

    def describe(self) -> dict[str, Any]:
        schema = self.options.model_json_schema()
        return {
            "name": self.name,
            "kind": self.kind,
            "help": self.help,
            "game": self.game,
            "options": schema["properties"],
            "distribution": self.distribution,
            "version": self.version,
        }

    def _type_of(self, parameter: inspect.Parameter) -> Any:
        if parameter.annotation is parameter.empty:
            return Any
        # One at a time, as the other annotations may name types that were imported for checkers only.
        holder = SimpleNamespace(__annotations__={"option": parameter.annotation})
        module = sys.modules.get(getattr(self.target, "__module__", ""))
        names = (vars(module) if module else {}) | getattr(self.target, "__globals__", {})
        return get_type_hints(holder, names, include_extras=True)["option"]


def _field(parameter: inspect.Parameter) -> Any:
    return Field(... if parameter.default is parameter.empty else parameter.default, alias=parameter.name)
