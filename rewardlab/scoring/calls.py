"""Call one term's function in this process, and check what it returns. Nothing else calls a reward on turns."""

import asyncio
import inspect
from collections.abc import Iterator, Mapping, Sequence
from fractions import Fraction
from functools import partial
from typing import Any, NamedTuple

from rewardlab.api.turn import Turn
from rewardlab.base.awaiting import awaited
from rewardlab.base.credentials import hide
from rewardlab.base.errors import PluginError, UserError, describe, excerpt
from rewardlab.processes.guard import is_guarded, refusal
from rewardlab.processes.pool import each
from rewardlab.recipe import BaseLab
from rewardlab.recipe.schema import LARGEST
from rewardlab.scoring.groups import Failure
from rewardlab.scoring.trl_calls import likely_cause, trl_arguments

CALLS_AT_ONCE = 32
Value = float | Failure | None


class Call(NamedTuple):
    """The turns that a function gets at once."""

    turns: Sequence[Turn[Any]]
    tokens: Sequence[Sequence[int]] | None = None


def make_calls(
    lab: BaseLab, term: int, calls: Sequence[Call], trainer: Mapping[str, Any] | None = None
) -> list[list[Value]]:
    """Call a term, and return a value for each turn of each call. Async calls and costly calls run concurrently."""
    reward, start = lab.rewards[term], partial(_start, lab, term, trainer)
    if reward.costly and reward.takes_one_reply and len(calls) > 1:
        results = list(each(start, calls, threads=True, jobs=min(reward.at_once or CALLS_AT_ONCE, len(calls))))
    else:
        results = list(map(start, calls))
    return [_values(lab, term, call, result) for call, result in zip(calls, _awaited(results), strict=True)]


def call_on_each(lab: BaseLab, term: int, turns: Sequence[Turn[Any]]) -> list[Any]:
    """Call a cheap term on each turn, with less overhead than `make_calls`. Games spend most of their time here."""
    results = list[Any]()
    while len(results) < len(turns):
        try:
            results.extend(map(lab.rewards[term].function, turns[len(results) :]))
            if len(results) < len(turns):
                raise StopIteration  # The reward did, and `map` took that for its end.
        except (Exception, SystemExit) as error:
            results.append(error)
    if set(map(type, results)) == {float} and abs(sum(map(abs, results))) < LARGEST:
        return results
    return [_value(lab, term, result) for result in _awaited(results)]


def as_reward(value: Any) -> float | None:
    """Convert what a reward returned to a float or None. Raise ValueError for anything else, such as NaN or text."""
    number = value.item() if getattr(value, "shape", None) == () else value
    if number is None or (isinstance(number, int | float | Fraction) and -LARGEST < number < LARGEST):
        return None if number is None else float(number)
    raise ValueError(f"returned {excerpt(value)}, not a finite number or None")


def _start(lab: BaseLab, term: int, trainer: Mapping[str, Any] | None, call: Call) -> Any:
    """Call a term's function once. Return its result, or the exception that it raised."""
    reward = lab.rewards[term]
    try:
        if reward.takes == "turn":
            return reward.function(*call.turns)
        if reward.takes == "trl":
            return reward.function(**trl_arguments(lab, term, *call) | dict(trainer or {}))
        return reward.function(list(call.turns))
    except (Exception, SystemExit) as error:
        _stop_if_missing(lab, term, error)  # Now, so that a wrong key does not wait for the other calls.
        return error


def _values(lab: BaseLab, term: int, call: Call, result: Any) -> list[Value]:
    takes, size = lab.rewards[term].takes, len(call.turns)
    if takes == "turn":
        return [_value(lab, term, result)]
    if isinstance(result, BaseException):
        cause = likely_cause(lab, term, call.turns[0].before, result) if takes == "trl" else ""
        return [_failure(lab, term, result, cause)] * size
    paid = result.tolist() if hasattr(result, "tolist") else list(result) if isinstance(result, Iterator) else result
    if not isinstance(paid, list | tuple) or len(paid) != size:
        wrong = f"must return a list of one reward for each of the {size} replies, not {excerpt(result)}"
        return [Failure("raises", wrong)] * size
    # TRL takes NaN for None.
    return [None if takes == "trl" and _is_nan(one) else _value(lab, term, one) for one in paid]


def _is_nan(value: Any) -> bool:
    return (isinstance(value, float) or getattr(value, "shape", None) == ()) and bool(value != value)


def _value(lab: BaseLab, term: int, result: Any) -> Value:
    if isinstance(result, BaseException):
        return _failure(lab, term, result)
    try:
        return as_reward(result)
    except ValueError as error:
        return Failure("raises", str(error))


def _failure(lab: BaseLab, term: int, error: BaseException, cause: str = "") -> Failure:
    _stop_if_missing(lab, term, error)
    return Failure("raises", hide(f"raised {describe(error)}{cause}"), error)


def _stop_if_missing(lab: BaseLab, term: int, error: BaseException) -> None:
    """Stop the command if the error means that this machine lacks something. That is no fault of the reward."""
    if type(error) is UserError:
        raise PluginError(f"rewards.{lab.labels[term]}: {error}") from error
    if is_guarded() and (refused := refusal(describe(error))):
        raise PluginError(f"rewards.{lab.labels[term]}: {refused}") from error
    if isinstance(error, ModuleNotFoundError):
        raise PluginError(f"rewards.{lab.labels[term]}: it imports {error.name}, which is not installed.") from error


def _awaited(results: list[Any]) -> list[Any]:
    """Await all the results of async functions together. An exception takes the place of its result."""
    if not any(map(inspect.isawaitable, results)):
        return results

    async def settle(result: Any) -> Any:
        try:
            return await result if inspect.isawaitable(result) else result
        except (Exception, SystemExit) as error:
            return error

    async def together() -> list[Any]:
        return await asyncio.gather(*map(settle, results))

    return list(awaited(together()))
