"""What a learner plugin provides, and what rehearsal gives to it."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar, Literal

if TYPE_CHECKING:
    from numpy.typing import NDArray

    from rewardlab.api.game import Game


@dataclass(frozen=True)
class Setup:
    """The values that a learner is given when it starts.

    Attributes:
        actions: How many the game has.
        seed: For its first weights.
        learning_rate: The recipe's, or else the learner's own.
        examples: Some boards of random play, as the learner sees them.
        game: None for a learner that sees images.
        continual: The recipe's `rate`, `maturity` and `decay`.
    """

    actions: int
    seed: int
    learning_rate: float
    examples: Sequence[Any]
    game: Game[Any] | None
    continual: Mapping[str, float]


@dataclass(frozen=True)
class Lesson:
    """One step of GRPO.

    Attributes:
        seen: The boards.
        progress: From 0 at the first step to 1 at the last.
        slope: Call it once, with the boards' logits. It draws and scores a group on each board, and returns the
            objective's gradient with respect to those logits, for gradient ascent.
        transitions: Gives the number of a random legal action on each board, and the boards that these led to.
    """

    seen: Sequence[Any]
    progress: float
    slope: Callable[[NDArray[Any]], NDArray[Any]]
    transitions: Callable[[], tuple[NDArray[Any], Sequence[Any]]]


class Learner(ABC):
    """A small policy over a game's actions. `__init__` takes a `Setup`, and the recipe's options by keyword."""

    sees: ClassVar[Literal["states", "images"]] = "states"
    """Boards come as the game's states, or as the renderer's PIL images alone."""

    learning_rate: ClassVar[float] = 0.1
    """The rate of recipes that give none."""

    renews: ClassVar[bool] = False
    """Whether it honours `Setup.continual`."""

    @abstractmethod
    def logits(self, seen: Sequence[Any]) -> NDArray[Any]:
        """Return logits of shape (boards, actions). The call must not change the learner."""

    @abstractmethod
    def learn(self, lesson: Lesson) -> None:
        """Take one step."""

    @abstractmethod
    def weights(self) -> Mapping[str, NDArray[Any]]:
        """Return the learned arrays by name. With the options, they must be enough to restore the learner."""

    @abstractmethod
    def restore(self, weights: Mapping[str, NDArray[Any]]) -> None:
        """Take the weights of a learner with the same options."""

    def measures(
        self, seen: Sequence[Any], results: Sequence[Sequence[Any]], legal: NDArray[Any]
    ) -> Mapping[str, float | Sequence[float]]:
        """Return the learner's own figures for the held-out boards. A sequence of values is reported with an interval.

        `results[action][board]` is the board after that action and chance, or the same board for an illegal one.
        """
        return {}
