"""A recipe's term, ready to be called: a function, a class, or a function written for TRL."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property, partial
from pathlib import Path
from threading import RLock
from typing import Any, Literal

from cachetools import LRUCache, cached

from rewardlab.api.hooks import marks_of
from rewardlab.base.errors import UserError
from rewardlab.recipe.schema import Traits
from rewardlab.recipe.validation import validated
from rewardlab.scripts.functions import Opened
from rewardlab.scripts.functions.code import code_of


@dataclass(frozen=True)
class Reward:
    """A term's reward, ready to be called.

    `takes` says what `function` is given: a turn, a group, a batch or TRL's keywords.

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
        """The reward's source code, with the helpers and constants that it uses."""
        return self.code or code_of(self.target or self.function)

    def with_traits(self, keys: Mapping[str, Any], place: str) -> "Reward":
        """Set traits such as `costly` from the reward's decorators, and then from the recipe's `keys`, which take
        precedence.
        """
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
    """Make the cache key for `set_up`. It includes each file's modification time, so that a notebook sees an edit."""
    values = [
        item for value in make.keywords.values() for item in (value if isinstance(value, list | tuple) else [value])
    ]
    ages = [value.stat().st_mtime_ns for value in values if isinstance(value, Path) and value.is_file()]
    return make.func, repr(make.keywords), *ages


@cached(LRUCache(16), key=_settings, lock=RLock())
def set_up(make: partial[Any]) -> Any:
    """Construct a class reward or a task. The result is cached, as constructing one may be slow."""
    return make()
