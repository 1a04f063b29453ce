"""Call a function as its trainer would, and tell what it lacks from what is wrong with it."""

import asyncio
import inspect
import logging
import os
import re
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager, nullcontext
from traceback import extract_tb
from typing import Any

from rewardlab.base.errors import UserError, describe
from rewardlab.scripts import Script, Unavailable, needs_package
from rewardlab.scripts.functions.arguments import Call
from rewardlab.scripts.functions.as_trainers import TrainersCall
from rewardlab.scripts.functions.results import batch_values, one_value

_logged: set[tuple[str, int]] = set()


class Caller:
    """A user's function, wrapped to take TRL's keywords for a batch and to return a number or None for each reply.

    What the function lacks on this machine is raised as a plain UserError, which the scorer never takes for a fault.
    """

    def __init__(self, function: Callable[..., Any], call: Call | TrainersCall, script: Script | None) -> None:
        self._function, self.call, self._script = function, call, script

    def __call__(self, **keywords: Any) -> Any:
        if logging.lastResort:  # It serves programs that have not set up logging themselves.
            logging.lastResort.addFilter(_log_once_per_line)
        replies = keywords["completions"]
        with self._checking_setup(replies):
            results = [self._function(*first, **named) for first, named in self.call.arguments(keywords)]
            is_async = any(map(inspect.isawaitable, results))
            return self._awaited(results, replies) if is_async else self._values(results, replies)

    async def _awaited(self, results: list[Awaitable[Any]], replies: list[Any]) -> Any:
        with self._checking_setup(replies):
            return self._values(await asyncio.gather(*results), replies)

    def _values(self, results: list[Any], replies: list[Any]) -> Any:
        is_for_easyr1 = isinstance(self.call, Call) and self.call.reply.startswith("reward_input")
        total = "overall" if is_for_easyr1 else "score"
        if self.call.per_reply:
            return [one_value(result, total) for result in results]
        return batch_values(results[0], len(replies), total)

    @contextmanager
    def _checking_setup(self, replies: list[Any]) -> Iterator[None]:
        touched = self._script.touched if self._script else []
        known = len(touched)
        try:
            with self._script.surroundings() if self._script else nullcontext():
                yield
        except Exception as error:
            if lack := self._what_is_lacking(error, str(replies)):
                raise UserError(lack) from error
            raise
        finally:
            if touched[known:]:  # Even if the function caught the error, and paid 0.
                raise UserError(touched[known])

    def _what_is_lacking(self, error: Exception, replies: str) -> str | None:
        last = extract_tb(error.__traceback__)[-1]
        if isinstance(error, Unavailable):
            return str(error)
        if isinstance(error, ImportError):
            return f"it {needs_package(error)}"
        if isinstance(error, FileNotFoundError) and str(error.filename) not in replies:
            return f"it needs the file {error.filename}. Run the command in the folder that the training runs in."
        if isinstance(error, KeyError) and last.filename == os.getenv.__code__.co_filename:
            return f"it needs the environment variable {error.args[0]}. Set it."
        if re.search(r"nltk\.download\(|API_KEY\b", str(error)) and str(error) not in replies:
            return f"it is not set up: {describe(error)[:300]}"
        return self._missing_value(error, set(re.findall(r"\w+", last.line or "")))

    def _missing_value(self, error: Exception, names_on_line: set[str]) -> str | None:
        """Find out whether the line that failed reads a column that the data lacks, or a name that was never set."""
        if isinstance(error, NameError) and self._script:
            return next(iter([*self._script.missing_imports, *self._script.gaps]), None)
        if isinstance(error, KeyError):
            suspects = names_on_line & {str(key) for key in error.args}
        else:  # Not an AttributeError on its own: `match.group(1)` on None is the reward's fault.
            suspects = names_on_line if "NoneType" in str(error) else set()
        lacking = sorted(suspects & set(self.call.unsupplied()))
        return str(self.call.needs(lacking[0])) if lacking and isinstance(self.call, Call) else None


def _log_once_per_line(record: logging.LogRecord) -> bool:
    """Let through only the first log record from each line of code. Some libraries warn at every call."""
    place = record.pathname, record.lineno
    is_new = place not in _logged
    _logged.add(place)
    return is_new
