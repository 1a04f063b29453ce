"""What a game plugin provides."""

from __future__ import annotations

import json
from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass
from inspect import isabstract
from typing import TYPE_CHECKING, Any, Generic, TypeAlias, TypeVar

if TYPE_CHECKING:
    from numpy import int64
    from numpy.typing import NDArray

    from rewardlab.api.arrays import Arrays

State = TypeVar("State", bound=Hashable)

Player: TypeAlias = Callable[[State, int], str]
"""Names a legal action, given a state and a seed."""

_SHORTCUTS = {
    "bulk_play": ("initial", "legal", "move", "chance", "chance_points", "baselines"),
    "outcomes": ("chance",),
    "over_arrays": ("actions", "legal", "move", "chance", "chance_points"),
}


@dataclass(frozen=True, slots=True)
class Episode(Generic[State]):
    """A full game: its score, and every state from the first to the last."""

    score: float
    states: Sequence[State]


class Game(ABC, Generic[State]):
    """Rules over immutable, hashable states. Every method is a pure function.

    Set `rules` and `actions`, and write the five abstract methods; the rest have defaults.
    Keyword-only parameters of `__init__` are the recipe's options.
    """

    rules: str
    """The rules as the model reads them."""

    actions: Sequence[str]
    """Every action, legal or not. Replies are parsed against these, whatever their case."""

    max_moves: int = 1_000
    """Games are cut after this many moves."""

    renderer: str = "text"
    """The renderer of recipes that name none."""

    def __init_subclass__(cls, **options: Any) -> None:
        """A shortcut is not inherited past a change of the rules that it stands for."""
        super().__init_subclass__(**options)
        for shortcut, rules in _SHORTCUTS.items():
            owner = next(base for base in cls.__mro__ if shortcut in vars(base))
            # A mixin or an abstract class can only have written its shortcut in terms of its subclasses' rules.
            whole = issubclass(owner, Game) and not isabstract(owner)
            if whole and any(getattr(cls, rule, None) != getattr(owner, rule, None) for rule in rules):
                setattr(cls, shortcut, getattr(Game, shortcut))

    @abstractmethod
    def initial(self, seed: int) -> State:
        """The first state of a game."""

    @abstractmethod
    def legal(self, state: State) -> Sequence[str]:
        """The legal actions. The game is over when there are none."""

    @abstractmethod
    def move(self, state: State, action: str) -> tuple[State, float]:
        """The state after a legal action, before chance, and the points scored."""

    @abstractmethod
    def encode(self, state: State) -> Any:
        """The state as JSON data."""

    @abstractmethod
    def decode(self, data: Any) -> State:
        """The inverse of `encode`. Raises ValueError, with the cause, if `data` is no state."""

    def chance(self, state: State, seed: int) -> State:
        """What happens after a move, such as a new tile or an opponent's reply."""
        return state

    def chance_points(self, moved: State, after: State) -> float:
        """The points that `chance` scored by turning `moved` into `after`, such as for slipping onto a goal."""
        return 0

    def text(self, state: State) -> str:
        """The state drawn as text, for the `text` renderer, reports and the terminal."""
        return json.dumps(self.encode(state))

    def difficulty(self, state: State) -> float:
        """Higher for harder states. Only the order matters."""
        return -len(self.legal(state))

    def stats(self, state: State) -> Mapping[str, float]:
        """Figures to log with each move and to report on the last state of a game."""
        return {}

    def baselines(self) -> Mapping[str, Player[State]]:
        """Players to compare with, besides `random`. They can also be a `data.source`."""
        return {}

    def symmetries(self, state: State, action: str) -> Sequence[tuple[State, str]]:
        """The same position and action as seen in each mirror and rotation."""
        return ()

    def outcomes(self, state: State) -> Sequence[tuple[float, State]] | None:
        """Each result of `chance` with its probability, or None if they are not known."""
        return None

    def features(self, states: Sequence[State]) -> NDArray[int64] | None:
        """What the table learner sees: integer ids of shape (states, actions, features).

        Each id has a weight, and an action's logit is the sum of its ids' weights. None stands for
        the values in `encode(state)`, alone and in pairs.
        """
        return None

    def bulk_play(self, player: str, seeds: Sequence[int]) -> Sequence[Episode[State]] | None:
        """A fast way to the very games that `random` or a baseline plays move by move, or None.

        It is called from several threads at once.
        """
        return None

    def over_arrays(self) -> Arrays[State] | None:
        """The same rules over many states at once, or None."""
        return None
