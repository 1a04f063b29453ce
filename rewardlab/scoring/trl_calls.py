"""What TRL gives to a reward function, or an honest stand-in where there is no trainer."""

import asyncio
import inspect
import json
from collections.abc import Sequence
from functools import cache, cached_property
from pathlib import Path
from threading import Thread
from types import SimpleNamespace
from typing import Any

from rewardlab.api.task import Problem
from rewardlab.api.turn import Turn
from rewardlab.errors import UserError
from rewardlab.prompts import as_text, messages
from rewardlab.recipe import BaseLab


def trl_arguments(
    lab: BaseLab, term: int, turns: Sequence[Turn[Any]], tokens: Sequence[Sequence[int]] | None
) -> dict[str, Any]:
    """The keywords for one group."""
    first, steps, replies = turns[0], lab.recipe.train.steps, [turn.completion for turn in turns]
    chat, state = messages(lab, as_text(lab, first.before)), lab.game.encode(first.before)
    conversational = lab.recipe.rewards[lab.labels[term]].options["conversational"]
    columns = {
        "prompts": chat if conversational else "\n".join(message["content"] for message in chat),
        "state": state,
        "seed": first.seed,
        "ground_truth": ground_truth(state, first.seed),
    }
    if isinstance(problem := first.before, Problem):
        columns |= {"answer": problem.answer, **problem.columns, "prompts": columns["prompts"]}
    return {name: [value] * len(turns) for name, value in columns.items()} | {
        "completions": [[{"role": "assistant", "content": reply}] for reply in replies] if conversational else replies,
        "completion_ids": tokens or _TokensOnUse(lab.recipe.model.name, replies),
        "trainer_state": SimpleNamespace(global_step=round(first.progress * (steps - 1)), max_steps=steps),
        "log_extra": _ignore,
        "log_metric": _ignore,
    }


def likely_cause(lab: BaseLab, term: int, state: Any, error: BaseException) -> str:
    """What to add to a function's error if it may come from how the function was called."""
    if not isinstance(error, TypeError | AttributeError):
        return ""
    if "'list'" in str(error) and lab.recipe.rewards[lab.labels[term]].options["conversational"]:
        return " (if it takes completions as strings, give it `conversational: false`)"
    if "NoneType" in str(error) and isinstance(state, Problem) and state.id is None:
        return " (this problem is not one of the task's, so every column but `answer` is None)"
    return ""


def ground_truth(encoded_state: Any, seed: int) -> str:
    """Board and luck in the one string that other trainers hand to a reward."""
    return json.dumps({"state": encoded_state, "seed": seed})


def awaited(results: list[Any]) -> list[Any]:
    """The results, with those of async functions awaited together. An error stands in its result's place."""
    if not any(map(inspect.isawaitable, results)):
        return results

    async def settle(result: Any) -> Any:
        try:
            return await result if inspect.isawaitable(result) else result
        except (Exception, SystemExit) as error:
            return error

    async def together() -> list[Any]:
        return await asyncio.gather(*map(settle, results))

    return asyncio.run_coroutine_threadsafe(together(), _event_loop()).result()


@cache
def _event_loop() -> asyncio.AbstractEventLoop:
    """One for the process, as a function may keep a client or a lock. In a thread, as a notebook has its own."""
    loop = asyncio.new_event_loop()
    Thread(target=loop.run_forever, daemon=True).start()
    return loop


class _TokensOnUse(Sequence[list[int]]):
    """The replies' tokens. The tokenizer is loaded only if a function reads them."""

    def __init__(self, model: str, replies: list[str]) -> None:
        self._model, self._replies = model, replies

    def __len__(self) -> int:
        return len(self._replies)

    def __getitem__(self, index: Any) -> Any:
        return self._tokens[index]

    @cached_property
    def _tokens(self) -> list[list[int]]:
        return [_tokenizer(self._model).encode(reply, add_special_tokens=False).ids for reply in self._replies]


@cache
def _tokenizer(model: str) -> Any:
    from tokenizers import Tokenizer  # Not through Transformers, which would load torch.

    try:
        local = Path(model, "tokenizer.json")
        return Tokenizer.from_file(str(local)) if local.parent.is_dir() else Tokenizer.from_pretrained(model)
    except Exception as error:
        raise UserError(f"completion_ids needs the tokenizer.json of {model}, which did not load: {error}") from None


def _ignore(*_: object, **__: object) -> None:
    """Stands in for TRL's logging functions."""
