"""Rewards for a right answer. Each reads only the answer that the recipe's format finds."""

from typing import cast

from rewardlab import Problem, ProblemSet, Turn, for_game
from rewardlab_plugins.tasks.formulas import same_math


@for_game("task")
def exact_match(turn: Turn[Problem], *, ignore_case: bool = False) -> float | None:
    """Pay 1 if the answer is a stored one, white space around it aside. A problem without one gives None."""
    if turn.before.answer is None:
        return None
    fold = str.casefold if ignore_case else str
    return float(
        bool(turn.action) and any(fold(turn.action or "") == fold(right.strip()) for right in turn.before.answers)
    )


@for_game("task")
def math_match(turn: Turn[Problem]) -> float | None:
    """Pay 1 if math-verify finds the answer equal to the stored one, as it does 0.5 and 1/2. Needs the extra `math`."""
    if turn.before.answer is None:
        return None
    return float(any(same_math(right, turn.action or "") for right in turn.before.answers))


@for_game("task")
def task_score(turn: Turn[Problem]) -> float:
    """Pay what the task's own scorer gives the answer, and 0 without one or if the scorer raises on it."""
    problems = cast("ProblemSet", turn.game)
    return problems.score(turn.before, turn.action)
