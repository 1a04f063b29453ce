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
        """List the legal actions. The game is over when there are none."""

    @abstractmethod
    def encode(self, state: State) -> Any:
        """Return the state as JSON data."""

    @abstractmethod
    def decode(self, data: Any) -> State:
        """Turn JSON data back into a state. Raise ValueError, with the cause, if the data is no state."""

    def text(self, state: State) -> str:
        """Return the state drawn as text, for the `text` renderer, reports and the terminal."""
        return json.dumps(self.encode(state))

    def stats(self, state: State) -> Mapping[str, float]:
        """Return figures about a state, such as its highest tile.

        They are logged with each move and reported for a game's end.
        """
        return {}

    def over_arrays(self) -> Arrays[State] | None:
        """Return a second implementation of the rules that works on arrays of many states, or None."""
        return None

    @abstractmethod
    def play_actions(
        self, state: State, actions: Sequence[str | None], seed: int
    ) -> list[tuple[State, State, float] | tuple[None, None, int]]:
        """Play each action.

        Give the state after it, the state after the random event and the points, or else `NOT_PLAYED`.
        """

    def listed_states(self) -> Sequence[State]:
        """List all the states if they are known beforehand, as a task's problems are. A game lists none."""
        return ()

    @abstractmethod
    def example_answers(self, state: State) -> Sequence[str]:
        """List answers that a model might give: a game's legal actions, or a task's stored answers with the right one
        first.
        """

    def own_prompt(self, state: State) -> Any:
        """Return the state's own prompt, as a problem has one. Return None if a renderer has to draw the state."""
        return None

    def columns_of(self, state: State) -> Mapping[str, Any]:
        """Return the dataset's columns for this state, which a function written for TRL gets as keywords."""
        return {}

    def state_in_row(self, row: Mapping[str, Any]) -> Any:
        """Pick from a line of a user's file the part that `decode` can turn into a state.

        Raise ValueError if there is none.
        """
        if "state" not in row:
            raise ValueError('it has no "state"')
        return row["state"]


NOT_PLAYED = None, None, 0
