"""What games and tasks share. The core asks a domain, and need not know which of the two it has."""

from __future__ import annotations

import json
from abc import ABC, abstractmethod
from collections.abc import Hashable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, Generic, TypeVar

if TYPE_CHECKING:
    from rewardlab.api.arrays import Arrays
    from rewardlab.api.toolbox import Toolbox

State = TypeVar("State", bound=Hashable)


class Domain(ABC, Generic[State]):
    """A state is what one prompt shows: a game's board, or a task's problem."""

    rules: str
    """The rules as the model reads them."""

    actions: Sequence[str]
    """Every action, legal or not. Replies are parsed against these, whatever their case. A task lists none."""

    state_noun: str
    """What messages call a state."""

    toolbox: Toolbox | None = None
    """A task's tools and environment, if its recipe names any."""

    @abstractmethod
    def legal(self, state: State) -> Sequence[str]:
        """The legal actions. The game is over when there are none."""

    @abstractmethod
    def encode(self, state: State) -> Any:
        """The state as JSON data."""

    @abstractmethod
    def decode(self, data: Any) -> State:
        """The inverse of `encode`. Raises ValueError, with the cause, if `data` is no state."""

    def text(self, state: State) -> str:
        """The state drawn as text, for the `text` renderer, reports and the terminal."""
        return json.dumps(self.encode(state))

    def stats(self, state: State) -> Mapping[str, float]:
        """Figures to log with each move and to report on the last state of a game."""
        return {}

    def over_arrays(self) -> Arrays[State] | None:
        """The same rules over many states at once, or None."""
        return None

    @abstractmethod
    def play_actions(
        self, state: State, actions: Sequence[str | None], seed: int
    ) -> list[tuple[State, State, float] | tuple[None, None, int]]:
        """For each action: the state after it, the state after chance too, and the points. Or else `NOT_PLAYED`."""

    def listed_states(self) -> Sequence[State]:
        """All the states, if they are known beforehand, as a task's are. A game's come from playing it."""
        return ()

    @abstractmethod
    def example_answers(self, state: State) -> Sequence[str]:
        """Answers that a model might give to this state: the legal actions, or stored answers with its own first."""

    def own_prompt(self, state: State) -> Any:
        """The text or chat that the state brings with it, or None if a renderer draws it."""
        return None

    def columns_of(self, state: State) -> Mapping[str, Any]:
        """What else a function written for TRL is given about the state, by keyword."""
        return {}

    def state_in_row(self, row: Mapping[str, Any]) -> Any:
        """What names a state, for `decode`, in a line of a user's file. Raises ValueError if nothing does."""
        if "state" not in row:
            raise ValueError('it has no "state"')
        return row["state"]


NOT_PLAYED = None, None, 0
