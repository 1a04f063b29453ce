"""What a game plugin provides."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from inspect import isabstract
from typing import TYPE_CHECKING, Any, Generic, TypeAlias

from rewardlab.api.domain import NOT_PLAYED, Domain, State
from rewardlab.base.errors import PluginError, excerpt

if TYPE_CHECKING:
    from numpy import int64
    from numpy.typing import NDArray

# The attribute in which a recipe's game holds its plugin's name and source.
PLUGIN_NAME = "_rewardlab_plugin"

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


class Game(Domain[State]):
    """Rules over immutable, hashable states. Every method is a pure function.

    Set `rules` and `actions`, and write `initial`, `legal`, `move`, `encode` and `decode`; the rest have defaults.
    Keyword-only parameters of `__init__` are the recipe's options.
    """

    state_noun = "board"

    max_moves: int = 1_000
    """Games are cut after this many moves."""

    renderer: str = "text"
    """The renderer of recipes that name none."""

    def __init_subclass__(cls, **options: Any) -> None:
        """A subclass that overrides `move` does not inherit `bulk_play`, which would play the old rules."""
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
    def move(self, state: State, action: str) -> tuple[State, float]:
        """The state after a legal action, before chance, and the points scored."""

    def chance(self, state: State, seed: int) -> State:
        """What happens after a move, such as a new tile or an opponent's reply."""
        return state

    def chance_points(self, moved: State, after: State) -> float:
        """The points that `chance` scored by turning `moved` into `after`, such as for slipping onto a goal."""
        return 0

    def difficulty(self, state: State) -> float:
        """Higher for harder states. Only the order matters."""
        return -len(self.legal(state))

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

    def play_actions(
        self, state: State, actions: Sequence[str | None], seed: int
    ) -> list[tuple[State, State, float] | tuple[None, None, int]]:
        legal = self.legal(state)
        return [
            transition(self, state, action, seed) if action and action in legal else NOT_PLAYED for action in actions
        ]

    def example_answers(self, state: State) -> Sequence[str]:
        return self.legal(state)


def transition(game: Game[Any], state: Any, action: str, seed: int) -> tuple[Any, Any, float]:
    """The state after a legal action, the state after chance too, and the points of both."""
    result = game.move(state, action)
    try:
        moved, points = result
        points += 0
    except (TypeError, ValueError):
        raise game_fault(game, f"`move` must return the next state and its points, not {excerpt(result)}") from None
    after = game.chance(moved, seed)
    return moved, after, points + game.chance_points(moved, after)


def game_fault(game: Game[Any], what: str) -> PluginError:
    return PluginError(f"game {getattr(game, PLUGIN_NAME, type(game).__name__)}: {what}")
