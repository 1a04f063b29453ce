"""Read the column of the data that one of a reward's options names."""

from collections.abc import Mapping
from typing import Any

from rewardlab import Problem, UserError, did_you_mean


def cell(problem: Problem, option: str, column: str) -> Any:
    """Return a problem's value in the column that an option names. `a.b` is the key `b` in the column `a`."""
    value: Any = {"answer": problem.answer, **problem.columns}
    for key in [column] if column in value else column.split("."):
        if not (isinstance(value, Mapping) and key in value):
            hint = did_you_mean(column, problem.columns) or f" It has: {', '.join(problem.columns) or 'none'}."
            raise UserError(f"{option}: problem {problem.id} has no column {column}.{hint}")
        value = value[key]
    return value
