"""Property checks that every task must pass."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from itertools import islice

from hypothesis import strategies as st

from rewardlab.api.problem_set import ProblemSet
from rewardlab.api.task import Task
from rewardlab.base.errors import excerpt
from rewardlab.testing.check import Case, Check
from rewardlab.testing.strategies import open_answers, states


def task_checks(task: Task, *, name: str | None = None) -> list[Check]:
    """Return the checks of a task's problems, its scorer and its images."""
    game = ProblemSet(task)
    problems, answers = st.builds(Case, states(task)), st.builds(Case, states(task), st.just(0), open_answers)
    checks: dict[Callable[[ProblemSet, Case], str | None], st.SearchStrategy[Case]] = {
        _deterministic: st.just(Case(game.problems[0])),
        _stored_answers_are_right: problems,
        _scores_any_answer: answers,
        _images_load: problems,
    }
    return [
        Check(f"{name or type(task).__name__}-{fault.__name__[1:]}", game, cases, partial(fault, game))
        for fault, cases in checks.items()
    ]


def _deterministic(game: ProblemSet, _: Case) -> str | None:
    again = [replace(problem, id=number) for number, problem in enumerate(islice(game.task.problems(), 100))]
    return None if repr(again) == repr(game.problems[:100]) else "`problems` gave other problems when called again"


def _stored_answers_are_right(game: ProblemSet, case: Case) -> str | None:
    if (answer := case.state.answer) is None or (score := game.task.score(case.state, answer)) >= 1:
        return None
    return f"scored its own answer {excerpt(answer)} as {score}"


def _scores_any_answer(game: ProblemSet, case: Case) -> str | None:
    first, second = (game.task.score(case.state, str(case.reply)) for _ in range(2))
    if not 0 <= first <= 1:
        return f"scored {first}, outside 0 to 1"
    return None if first == second else f"scored one answer as {first} and then as {second}"


def _images_load(game: ProblemSet, case: Case) -> str | None:
    image = game.task.image(case.state)
    return None if image is None or min(image.convert("RGB").size) else "gave an empty image"
