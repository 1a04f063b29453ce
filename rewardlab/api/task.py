"""What a task plugin provides: problems with open answers."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from PIL.Image import Image


@dataclass(frozen=True)
class Problem:
    """One prompt with a checkable answer.

    Attributes:
        prompt: Text, or a chat: a list of messages, each with a `role` and text as its `content`.
        answer: A right answer, as text. None where only the task's `score` can tell.
        columns: Anything else, as JSON data. A reward function gets each by its name.
        id: Its place among the task's problems, from 0. rewardlab fills it in.
        answered: True in a turn's `moved` and `after`.
        other_answers: Further answers that are right too.
    """

    prompt: str | Sequence[Mapping[str, str]]
    answer: str | None = None
    columns: Mapping[str, Any] = field(default_factory=dict)
    id: int | None = None
    answered: bool = False
    other_answers: Sequence[str] = ()

    def __hash__(self) -> int:
        return hash((self.id, self.text, self.answered))

    @property
    def answers(self) -> tuple[str, ...]:
        """All the right answers, with `answer` first."""
        return () if self.answer is None else (self.answer, *self.other_answers)

    @property
    def text(self) -> str:
        """The prompt, or what the user says in a chat."""
        if isinstance(self.prompt, str):
            return self.prompt
        return "\n".join(message["content"] for message in self.prompt if message["role"] == "user")


class Task(ABC):
    """A task is a set of problems with open answers.

    The keyword-only parameters of `__init__` are its options in a recipe.
    """

    @abstractmethod
    def problems(self) -> Iterable[Problem]:
        """Yield all the problems. Every call must give the same ones in the same order."""

    def score(self, problem: Problem, answer: str) -> float:
        """Score an answer from 0 to 1, where 1 is right. This decides accuracy, and is what `task_score` pays."""
        return float(any(answer.strip() == right.strip() for right in problem.answers))

    @property
    def scores_without_answers(self) -> bool:
        """Whether `score` can tell a right answer where none is stored. By default, whether it is overridden."""
        return type(self).score is not Task.score

    def image(self, problem: Problem) -> Image | None:
        """Return the image to show beside the problem's prompt, or None."""
        return None
