"""A reward function written for TRL, named in a recipe."""

import asyncio
import inspect
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

from rewardlab.api.turn import Turn
from rewardlab.errors import UserError, describe, excerpt
from rewardlab.recipe.schema import Section
from rewardlab.registry import import_file


class TrlOptions(Section):
    conversational: bool = True
    """Pass prompts and completions as lists of messages. If false, pass them as strings."""


@dataclass(frozen=True)
class TrlReward:
    function: Callable[..., Any]
    conversational: bool

    @classmethod
    def load(cls, reference: str, options: TrlOptions) -> "TrlReward":
        source, _, name = reference.rpartition(":")
        module = import_file(Path(source)) if source.endswith(".py") else None
        try:
            function = getattr(module, name) if module else resolve_name(reference)
        except Exception as error:
            raise UserError(f"cannot load {reference}: {describe(error)}") from error
        if not callable(function):
            raise UserError(f"{reference} is no function. Write file.py:function or module:function.")
        return cls(function, options.conversational)

    def score(self, turn: Turn[Any], messages: list[dict[str, Any]]) -> Any:
        """Call the function as TRL would, on a batch of one."""
        reply = [{"role": "assistant", "content": turn.completion}]
        prompt = "\n".join(message["content"] for message in messages)
        values = self.function(
            prompts=[messages if self.conversational else prompt],
            completions=[reply if self.conversational else turn.completion],
            state=[turn.game.encode(turn.before)],
            seed=[turn.seed],
            completion_ids=None,
            trainer_state=None,
            log_extra=_ignore,
            log_metric=_ignore,
        )
        if inspect.iscoroutine(values):
            values = asyncio.run(values)
        if not hasattr(values, "__len__") or len(values) != 1:
            raise ValueError(f"it must return a list of one reward a completion, not {excerpt(values)}")
        return values[0]


def _ignore(*_: object, **__: object) -> None:
    """Stands in for TRL's logging functions."""
