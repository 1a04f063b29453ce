"""An optional, faster way to the same results: a game's rules and its rewards over many boards at once."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Any, Generic, TypeVar

if TYPE_CHECKING:
    from numpy.typing import NDArray

State = TypeVar("State")
Fast = TypeVar("Fast", bound=Callable[..., Any])


class Arrays(ABC, Generic[State]):
    """The methods of `Game`, with a row of integers for each state and a number for each action."""

    @abstractmethod
    def pack(self, states: Sequence[State]) -> NDArray[Any]:
        """Integers of shape (states, places)."""

    @abstractmethod
    def unpack(self, rows: NDArray[Any]) -> list[State]:
        """The inverse of `pack`."""

    @abstractmethod
    def legal(self, rows: NDArray[Any]) -> NDArray[Any]:
        """Booleans of shape (states, actions)."""

    @abstractmethod
    def move(self, rows: NDArray[Any], actions: NDArray[Any]) -> tuple[NDArray[Any], NDArray[Any]]:
        """The rows after their legal actions, and the points."""

    def chance(self, rows: NDArray[Any], seeds: NDArray[Any]) -> tuple[NDArray[Any], NDArray[Any] | float]:
        """The rows after chance, and the points that it scored."""
        return rows, 0.0

    def rows_of(self, states: Sequence[State]) -> NDArray[Any]:
        """Return what `pack` does. That costs nothing for the states that a rehearsal shows its learner."""
        return states.rows if isinstance(states, Packed) else self.pack(states)


@dataclass(frozen=True, eq=False)
class Packed(Sequence[Any]):
    """States that stay rows of an array until they are read."""

    arrays: Arrays[Any]
    rows: NDArray[Any]

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, index: Any) -> Any:
        if isinstance(index, slice):
            return Packed(self.arrays, self.rows[index])
        return self.arrays.unpack(self.rows[[index]])[0]

    def __iter__(self) -> Iterator[Any]:
        return iter(self.arrays.unpack(self.rows))


@dataclass(frozen=True, slots=True)
class TurnArrays:
    """Many turns, with an entry for each. Every reply is `reply_for` its action.

    Where `legal` is false, `moved` and `after` repeat `before`, and `points` is 0.
    """

    arrays: Arrays[Any]
    action: NDArray[Any]
    legal: NDArray[Any]
    before: NDArray[Any]
    moved: NDArray[Any]
    after: NDArray[Any]
    points: NDArray[Any]
    seed: NDArray[Any]
    progress: float = 0.0


def over_arrays(reward: Callable[..., Any]) -> Callable[[Fast], Fast]:
    """Mark a function of `TurnArrays` as a faster way to `reward`, with the same options. NaN stands for None."""

    def mark(fast: Fast) -> Fast:
        reward.rewardlab_arrays = reward, fast  # type: ignore[attr-defined]
        return fast

    return mark


def array_form(reward: Any) -> Callable[..., Any] | None:
    """That of a function, a `partial`, a class or its instance. A wrapper or a subclass that changes it has none."""
    if isinstance(reward, partial):
        fast = array_form(reward.func)
        return fast and partial(fast, **reward.keywords)
    plain, marked = getattr(reward, "rewardlab_arrays", (None, None))
    if plain is reward:
        return marked
    bases = (reward if isinstance(reward, type) else type(reward)).__mro__
    newest = next((vars(base) for base in bases if vars(base).keys() & {"__call__", "over_arrays"}), ())
    return reward.over_arrays if "over_arrays" in newest else None
