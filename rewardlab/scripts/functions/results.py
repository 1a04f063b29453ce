"""The number in what a reward function returned."""

import math
from collections.abc import Iterator, Mapping
from typing import Any

from rewardlab.base.errors import UserError

# verl's, EasyR1's, and those of others.
_TOTALS = ("score", "overall", "reward", "rewards", "scores", "total", "total_reward", "total_score", "final_score")


def one_value(result: Any, preferred: str = "") -> Any:
    """Extract the reward from a number, a tuple or a record of parts.

    Anything else is returned as it is, to be refused later.
    """
    result = _plain(result)
    if isinstance(result, tuple | list) and result and (isinstance(result, tuple) or len(result) == 1):
        # Its first number, as in `(score, parts)` and `(parts, score)`.
        return one_value(next((each for each in result if isinstance(_plain(each), int | float | None)), result[0]))
    if (total := _total(result, preferred)) is not result:
        return one_value(total)
    return None if isinstance(result, float) and math.isnan(result) else result


def batch_values(result: Any, count: int, preferred: str = "") -> Any:
    """Extract a reward for each reply from a list, from `(rewards, details)` or from `{"rewards": [...]}`."""
    result = _plain(_total(result))
    if isinstance(result, tuple) and result and isinstance(first := _plain(result[0]), list) and len(first) == count:
        result = first
    return [one_value(each, preferred) for each in result] if isinstance(result, list | tuple) else result


def _total(record: Any, preferred: str = "") -> Any:
    fields = record if isinstance(record, Mapping) else getattr(record, "__dict__", {})
    named = [key for key in (preferred, *_TOTALS) if key in fields] or (list(fields) if len(fields) == 1 else [])
    if isinstance(record, Mapping) and not named:
        raise UserError(f"it returned a dict of {', '.join(map(str, fields))}. Add their total to it as `score`.")
    return fields[named[0]] if named else record


def _plain(result: Any) -> Any:
    """Convert an array, a tensor or a generator to plain Python values."""
    return result.tolist() if hasattr(result, "tolist") else list(result) if isinstance(result, Iterator) else result
