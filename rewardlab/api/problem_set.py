"""A task as the core sees it: numbered problems, to which any text is an answer."""

import json
import warnings
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cached_property, lru_cache
from itertools import islice
from typing import Any

from rewardlab.api.domain import NOT_PLAYED, Domain
from rewardlab.api.task import Problem, Task
from rewardlab.base.errors import PluginError, RewardlabError, UserError, describe, excerpt

MOST_PROBLEMS = 1_000_000
EXAMPLE_ANSWERS = 100


class ProblemSet(Domain[Problem]):
    rules, actions, state_noun = "", (), "problem"

    def __init__(self, task: Task, warn: Callable[[str], None] = warnings.warn) -> None:
        self.task, self.scorer_errors, self._warn = task, 0, warn

    @property
    def problems(self) -> Sequence[Problem]:
        return _listed(self.task)

    @property
    def columns(self) -> Sequence[str]:
        """The names of the columns that a TRL function gets as keywords. A problem that lacks one gives None for it."""
        return _columns(self.task)

    def legal(self, state: Problem) -> Sequence[str]:
        return ()

    def play_actions(
        self, state: Problem, actions: Sequence[str | None], seed: int
    ) -> list[tuple[Problem, Problem, float] | tuple[None, None, int]]:
        answered = replace(state, answered=True)
        return [NOT_PLAYED if action is None else (answered, answered, 0) for action in actions]

    def listed_states(self) -> Sequence[Problem]:
        return self.problems

    def example_answers(self, state: Problem) -> Sequence[str]:
        return [problem.answer or "0" for problem in (state, *self.problems[:EXAMPLE_ANSWERS])]

    def own_prompt(self, state: Problem) -> Any:
        return state.prompt

    def columns_of(self, state: Problem) -> Mapping[str, Any]:
        return {"answer": state.answer, **state.columns}

    def state_in_row(self, row: Mapping[str, Any]) -> Any:
        """Find the problem that a line of a user's file names, by its `state`, its prompt or its `id`."""
        if "state" in row:
            return row["state"]
        for key, value in row.items() if "prompt" not in row else ():
            if key != "completion" and isinstance(value, str):
                with suppress(ValueError):
                    return self.encode(self.decode(value))
        if not row.keys() & {"prompt", "id"}:
            raise ValueError('it names none of the task\'s problems. Give its "prompt" or its "id"')
        return {key: row[key] for key in row.keys() & {"prompt", "id", "answer"}}

    def picture(self, problem: Problem, seed: int) -> Any:
        """Return the problem's image, or its text if it has no image."""
        try:
            image = self.task.image(problem)
            return problem.text if image is None else image.convert("RGB")
        except RewardlabError:
            raise
        except Exception as error:
            raise PluginError(f"task: the image of problem {problem.id} did not load: {describe(error)}") from error

    def text(self, state: Problem) -> str:
        return state.text

    def encode(self, state: Problem) -> dict[str, Any]:
        if state.answered:
            return {"id": state.id, "answered": True}  # Every logged reply would repeat the problem.
        return {"id": state.id, "prompt": state.prompt, "answer": state.answer, "columns": dict(state.columns)}

    def decode(self, data: Any) -> Problem:
        """Find a problem from its encoded form, its id or its prompt.

        An unknown prompt with an answer makes a new problem.
        """
        if isinstance(data, Problem):
            return data
        given: Any = data if isinstance(data, Mapping) else {"id": data} if type(data) is int else {"prompt": data}
        number, prompt = given.get("id"), given.get("prompt")
        if type(number) is int and 0 <= number < len(self.problems) and prompt in (None, self.problems[number].prompt):
            found = self.problems[number]
        elif is_prompt(prompt) and (same := self._by_text.get(Problem(prompt).text.strip())):
            if len({problem.answer for problem in same}) > 1 and "answer" not in given:
                raise ValueError(f"{len(same)} problems have this prompt, so name one by its id")
            found = next((problem for problem in same if problem.answer == given.get("answer")), same[0])
        elif is_prompt(prompt) and "answer" in given:
            found = Problem(prompt, None if given["answer"] is None else str(given["answer"]), given.get("columns", {}))
        else:
            raise ValueError(f"the task has no problem {excerpt(data, 80)}")
        return replace(found, answered=True) if given.get("answered") else found

    def score(self, problem: Problem, answer: str | None) -> float:
        """Score an answer with the task's scorer.

        If the scorer raises, the answer is wrong and counts in `scorer_errors`.
        """
        try:
            return 0.0 if answer is None else self.task.score(problem, answer)
        except RewardlabError:
            raise
        except Exception as error:
            fault = f"the task's scorer raised {describe(error)} on the answer {excerpt(answer, 60)}"
            if isinstance(error, OSError | ImportError):  # Such as a server that is down.
                raise PluginError(f"{fault}. That says nothing of the answer, so the work stops.") from error
            self.scorer_errors += 1
            if str(self.scorer_errors).rstrip("0") == "1":  # The first, the tenth, the hundredth.
                self._warn(f"{fault}. Such answers count as wrong: {self.scorer_errors:,} so far.")
            return 0.0

    def is_right(self, problem: Problem, answer: str | None) -> bool:
        return self.score(problem, answer) >= 1 - 1e-9

    @cached_property
    def _by_text(self) -> dict[str, list[Problem]]:
        found: dict[str, list[Problem]] = {}
        for problem in self.problems:
            found.setdefault(problem.text.strip(), []).append(problem)
        return found


def is_prompt(value: Any) -> bool:
    if not isinstance(value, list | tuple):
        return isinstance(value, str) and bool(value.strip())
    plain = all(isinstance(each, Mapping) and isinstance(each.get("content"), str) and "role" in each for each in value)
    return plain and any(message["role"] == "user" for message in value)


@lru_cache(maxsize=4)
def _columns(task: Task) -> list[str]:
    return list(dict.fromkeys(["answer", *(name for problem in _listed(task) for name in problem.columns)]))


@lru_cache(maxsize=4)
def _listed(task: Task) -> list[Problem]:
    try:
        problems = list(islice(task.problems(), MOST_PROBLEMS + 1))
    except RewardlabError:
        raise
    except Exception as error:
        raise PluginError(f"`problems` raised {describe(error)}") from error
    if not 0 < len(problems) <= MOST_PROBLEMS:
        raise UserError(f"it must have from 1 to {MOST_PROBLEMS:,} problems, and has {'more' if problems else 'none'}.")
    for number, problem in enumerate(problems):
        if not (isinstance(problem, Problem) and is_prompt(problem.prompt) and isinstance(problem.answer, str | None)):
            raise PluginError(
                f"problem {number} must be a Problem with a prompt, and text or None as its answer: {excerpt(problem)}"
            )
        try:
            json.dumps(dict(problem.columns))
        except (TypeError, ValueError) as error:
            raise PluginError(f"problem {number}: its columns must be JSON data: {error}") from None
    return [replace(problem, id=number) for number, problem in enumerate(problems)]
