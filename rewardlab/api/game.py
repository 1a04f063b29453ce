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
    """A game is a set of rules over immutable, hashable states. Every method is a pure function.

    Set `rules` and `actions`, and write `initial`, `legal`, `move`, `encode` and `decode`; the rest have defaults.
    Keyword-only parameters of `__init__` are the recipe's options.
    """

    state_noun = "board"

    max_moves: int = 1_000
    """Games are cut after this many moves."""

    renderer: str = "text"
    """The renderer of recipes that name none."""

    tuning_terms: Sequence[str] = ("points", "survival")
    """The names of the quick one-move rewards that `tune` tries, besides the recipe's own."""

    def __init_subclass__(cls, **options: Any) -> None:
        """Drop the inherited fast paths, such as `bulk_play`, from a subclass that overrides the rules that they
        implement.
        """
        super().__init_subclass__(**options)
        for shortcut, rules in _SHORTCUTS.items():
            owner = next(base for base in cls.__mro__ if shortcut in vars(base))
            # A mixin or an abstract class can only have written its shortcut in terms of its subclasses' rules.
            whole = issubclass(owner, Game) and not isabstract(owner)
            if whole and any(getattr(cls, rule, None) != getattr(owner, rule, None) for rule in rules):
                setattr(cls, shortcut, getattr(Game, shortcut))

    @abstractmethod
    def initial(self, seed: int) -> State:
        """Return the first state of a game."""

    @abstractmethod
    def move(self, state: State, action: str) -> tuple[State, float]:
        """Return the state after a legal action, before chance, and the points scored."""

    def chance(self, state: State, seed: int) -> State:
        """Apply the random event that follows a move, such as a new tile or an opponent's reply."""
        return state

    def chance_points(self, moved: State, after: State) -> float:
        """Return the points that `chance` scored by turning `moved` into `after`, such as for slipping onto a goal."""
        return 0

    def difficulty(self, state: State) -> float:
        """Return a number that is higher for harder states. Only the order of these numbers matters."""
        return -len(self.legal(state))

    def baselines(self) -> Mapping[str, Player[State]]:
        """Offer players to compare a model with, besides `random`.

        Name one `blind` if it never looks at the state. A recipe can take its boards from any of them.
        """
        return {}

    def symmetries(self, state: State, action: str) -> Sequence[tuple[State, str]]:
        """List the same position and action as each mirror image and rotation shows them."""
        return ()

    def outcomes(self, state: State) -> Sequence[tuple[float, State]] | None:
        """List each possible result of `chance` with its probability. Return None if they are not known."""
        return None

    def features(self, states: Sequence[State]) -> NDArray[int64] | None:
        """Return the features for the table learner, as integer ids of shape (states, actions, features).

        Each id has a weight, and an action's logit is the sum of its ids' weights. None stands for
        the values in `encode(state)`, alone and in pairs.
        """
        return None

    def bulk_play(self, player: str, seeds: Sequence[int]) -> Sequence[Episode[State]] | None:
        """Play whole games of `random` or a baseline quickly, with the same results as move by move.

        Return None if it cannot.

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
    """Play a legal action. Return the state after it, the state after the random event, and the points of both."""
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
