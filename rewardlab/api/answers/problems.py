"""Read what a problem asks for: an option, an equation that reaches a target, or a point in a box."""

import re
from collections.abc import Callable, Iterator, Sequence
from fractions import Fraction
from functools import lru_cache
from itertools import permutations
from typing import Any

from rewardlab.api.answers.kinds import structure_of
from rewardlab.api.task import Problem

MOST_NUMBERS = 4
_OPTION = re.compile(r"(?:^|\s)\(?([A-J])[).:]\s+(.+?)(?=\s+\(?[A-J][).:]\s|$)", re.MULTILINE)


def options_of(prompt: str) -> dict[str, str]:
    """Map each letter of a multiple-choice question to the text of its option."""
    return {letter: text.strip() for letter, text in _OPTION.findall(prompt[-4000:])}


def numbers_and_target(problem: Problem) -> tuple[tuple[int, ...], int] | None:
    """Return the numbers and the target of a problem that asks for an equation, as Countdown does.

    Otherwise return None.
    """
    data = structure_of(problem.answer or "")
    row = data if isinstance(data, dict) else problem.columns
    lists = [each for each in row.values() if isinstance(each, list) and {type(item) for item in each} == {int}]
    target = str(row.get("target", problem.answer))
    if len(lists) == 1 and 2 < len(lists[0]) <= MOST_NUMBERS and re.fullmatch(r"-?\d{1,9}", target):
        return tuple(lists[0]), int(target)
    return None


@lru_cache(maxsize=2048)
def equation_for(numbers: tuple[int, ...], target: int, operator: str = "") -> str | None:
    """Find an equation that uses each number once and reaches the target, using `operator` if one is given."""
    steps: dict[str, Callable[[Any, Any], Any]] = {
        "+": lambda a, b: a + b,
        "-": lambda a, b: a - b,
        "*": lambda a, b: a * b,
        "/": lambda a, b: None if not b else a // b if a % b == 0 else Fraction(a, b),
    }
    if operator:
        steps["**"] = lambda a, b: a**b if isinstance(b, int) and 0 <= b < 8 else None
        steps["//"] = lambda a, b: a // b if b and a % b else None

    def solutions(parts: Sequence[tuple[Any, str]]) -> Iterator[str]:
        if len(parts) == 1 and parts[0][0] == target:
            yield parts[0][1][1:-1]
        for first, second in permutations(range(len(parts)), 2):
            rest = [part for place, part in enumerate(parts) if place not in (first, second)]
            (a, left), (b, right) = parts[first], parts[second]
            for sign, step in steps.items():
                if (first < second or sign not in "+*") and (value := step(a, b)) is not None:
                    yield from solutions([*rest, (value, f"({left} {sign} {right})")])

    return next((text for text in solutions([(each, str(each)) for each in numbers]) if operator in text), None)


def middle_of(box: Sequence[float]) -> list[float]:
    middle = [(box[0] + box[2]) / 2, (box[1] + box[3]) / 2]
    return middle if box[2] <= 1 else [round(each) for each in middle]
