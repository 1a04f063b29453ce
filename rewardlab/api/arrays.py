"""An optional fast path: a game's rules and rewards that work on NumPy arrays of many boards at once."""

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
        """Turn states into an array of integers, of shape (states, places)."""

    @abstractmethod
    def unpack(self, rows: NDArray[Any]) -> list[State]:
        """Turn rows of integers back into states."""

    @abstractmethod
    def legal(self, rows: NDArray[Any]) -> NDArray[Any]:
        """Return a boolean array of shape (states, actions), which is true where the action is legal."""

    @abstractmethod
    def move(self, rows: NDArray[Any], actions: NDArray[Any]) -> tuple[NDArray[Any], NDArray[Any]]:
        """Play a legal action on each row. Return the new rows and the points."""

    def chance(self, rows: NDArray[Any], seeds: NDArray[Any]) -> tuple[NDArray[Any], NDArray[Any] | float]:
        """Apply the random event that follows a move. Return the new rows and the points that it scored."""
        return rows, 0.0

    def rows_of(self, states: Sequence[State]) -> NDArray[Any]:
        """Return what `pack` does. That costs nothing for the states that a rehearsal shows its learner."""
        return states.rows if isinstance(states, Packed) else self.pack(states)


@dataclass(frozen=True, eq=False)
class Packed(Sequence[Any]):
    """A sequence of states that are kept as rows of an array, and unpacked only when they are read."""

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
    """Many turns at once, with an array for each field of `Turn`. Every reply is the well-formed one for its action.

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
    """Return a reward's version over arrays, or None.

    A wrapper or a subclass that changes the reward does not inherit it.
    """
    if isinstance(reward, partial):
        fast = array_form(reward.func)
        return fast and partial(fast, **reward.keywords)
    plain, marked = getattr(reward, "rewardlab_arrays", (None, None))
    if plain is reward:
        return marked
    bases = (reward if isinstance(reward, type) else type(reward)).__mro__
    newest = next((vars(base) for base in bases if vars(base).keys() & {"__call__", "over_arrays"}), ())
    return reward.over_arrays if "over_arrays" in newest else None
