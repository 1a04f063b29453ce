"""One property, searched with hypothesis and reported on its smallest failing case."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

from hypothesis import HealthCheck, Phase, given, settings
from hypothesis import strategies as st
from hypothesis.errors import Flaky

from rewardlab.api.domain import Domain
from rewardlab.base.errors import describe, excerpt

EXAMPLES, EXAMPLES_WHEN_COSTLY = 100, 5


@dataclass(frozen=True)
class Case:
    state: Any
    seed: int = 0
    reply: str | None = None
    other_state: Any = None


@dataclass(frozen=True)
class Check:
    """Call it to run it: it raises AssertionError with the board and reply drawn. Its `str` is its id."""

    _id: str
    _game: Domain[Any]
    _cases: st.SearchStrategy[Case]
    _fault: Callable[[Case], str | None]
    _examples: int = EXAMPLES

    def for_a_costly_reward(self) -> "Check":
        return replace(self, _examples=EXAMPLES_WHEN_COSTLY)

    def __str__(self) -> str:
        return self._id

    def __call__(self) -> None:
        __tracebackhide__ = True
        if failure := self.failure():
            raise AssertionError(f"{self}: {failure}")

    def failure(self) -> str | None:
        """Run the check. Describe the smallest case that fails, or return None if it passes."""
        found: list[str] = []

        @settings(
            max_examples=self._examples,
            derandomize=True,
            database=None,
            deadline=None,
            phases=(Phase.generate, Phase.shrink),
            suppress_health_check=list(HealthCheck),
        )
        @given(self._cases)
        def search(case: Case) -> None:
            drawing = self._game.text(case.state)  # First, since a faulty plugin may change the state.
            try:
                fault = self._fault(case)
            except Exception as error:
                fault = f"raised {describe(error)}"
            if fault:
                reply = "" if case.reply is None else f"\nreply: {excerpt(case.reply, 400)}"
                found.append(f"{fault}\n\n{drawing}\n{reply}\nseed: {case.seed}")
                raise _Found

        try:
            with suppress(_Found):
                search()
        except Exception as error:
            # A plugin that is not deterministic makes hypothesis call the search itself flaky.
            if not (found and isinstance(error, Flaky)):
                return f"the game failed while cases were drawn: {describe(error)}"
        return found[-1] if found else None


class _Found(Exception):
    pass
