"""The arguments that TRL, verl and ms-swift really pass. Nothing here depends on what a function would like."""

import inspect
from collections.abc import Callable, Iterator
from copy import deepcopy
from dataclasses import replace
from typing import Any

from rewardlab.scripts.functions.conventions import (
    DROPPED,
    FROM_TRL,
    FROM_VERL,
    Problems,
    Row,
    Settings,
    checked_options,
)

Arguments = tuple[list[Any], dict[str, Any]]


class TrainersCall:
    """The arguments for a function whose trainer is known. It has the same interface as `arguments.Call`."""

    def __init__(
        self, function: Callable[..., Any], code: str, options: Row, settings: Settings, problems: Problems
    ) -> None:
        self._options, self._problems, self._code = checked_options(function, options), problems, code
        self._columns = [name for name in problems.columns if name != DROPPED]
        is_chat = settings.convention == "trl" and problems.are_chats
        self.settings = replace(
            settings, conversational=is_chat if settings.conversational is None else settings.conversational
        )
        self.per_reply = settings.convention == "verl" and "solution_strs" not in inspect.signature(function).parameters
        self.borrowed: list[str] = []

    def arguments(self, keywords: Row) -> Iterator[Arguments]:
        """Turn the scorer's keywords into the arguments of each call: one for the batch, or one for each reply."""
        size = len(keywords["completions"])
        # Copies, as a trainer's rows are new at each step, and a function may change what it is given.
        columns = deepcopy({name: keywords.get(name) or [None] * size for name in self._columns})
        columns |= {name: columns.get(column) for name, column in self.settings.columns.items()}
        if (image := self._problems.image) and image in self._code:
            columns[image] = [self._problems.image_of(state["id"]) for state in keywords["state"]]
        calls = {"trl": self._as_trl, "verl": self._as_verl, "swift": self._as_swift}[str(self.settings.convention)]
        for first, named in calls(keywords, columns):
            yield first, named | self._options

    def unsupplied(self) -> list[str]:
        return []

    def _as_trl(self, keywords: Row, columns: dict[str, Any]) -> Iterator[Arguments]:
        stored = columns.pop("prompt", None)
        columns.pop("completion", None)
        prompts = stored if self._problems.prompts_as_stored and stored else keywords["prompts"]
        given = {name: keywords[name] for name in ("completions", *FROM_TRL) if name in keywords}
        yield [], columns | given | {"prompts": prompts}

    def _as_verl(self, keywords: Row, columns: dict[str, Any]) -> Iterator[Arguments]:
        calls = []
        for place, (prompt, reply) in enumerate(zip(keywords["prompts"], keywords["completions"], strict=True)):
            row = {name: values[place] for name, values in columns.items()}
            chat = f"<|im_start|>user\n{prompt}<|im_end|>\n<|im_start|>assistant\n"
            has_turn = "Assistant:" in prompt or "<|im_start|>" in prompt
            calls.append(
                {
                    "data_source": row.get("data_source"),
                    "solution_str": (prompt if has_turn else chat) * bool(self.settings.with_prompt) + reply,
                    "ground_truth": (row.get("reward_model") or {}).get("ground_truth"),
                    "extra_info": (row.get("extra_info") or {}) | deepcopy(FROM_VERL),
                }
            )
        batch = {f"{name}s": [each[name] for each in calls] for name in calls[0]}
        yield from (([], named) for named in (calls if self.per_reply else [batch]))

    def _as_swift(self, keywords: Row, columns: dict[str, Any]) -> Iterator[Arguments]:
        replies, ids = list(keywords["completions"]), [state["id"] for state in keywords["state"]]
        chats = [self._problems.chat_of(number) for number in ids]
        yield (
            [replies],
            columns
            | {
                "messages": [
                    [*chat, {"role": "assistant", "content": text}] for chat, text in zip(chats, replies, strict=True)
                ],
                "prompt_id": [f"prompt_{number}" for number in ids],
                "request_id": [f"request_{place}" for place in range(len(replies))],
                "finish_reason": ["stop"] * len(replies),
                "is_truncated": [False] * len(replies),
                "response_token_ids": keywords["completion_ids"],
                "trainer_state": keywords["trainer_state"],
            },
        )
