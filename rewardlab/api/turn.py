"""What a reward sees."""

from dataclasses import dataclass
from typing import Generic

from rewardlab.api.game import Game, State
from rewardlab.api.replies import format_of


@dataclass(frozen=True, slots=True)
class Turn(Generic[State]):
    """One reply to one board or problem, already parsed and played.

    Attributes:
        game: The game, with its options.
        completion: The whole reply, any prefilled part included.
        action: The action that the reply names, legal or not, or in a task the answer's text. None if there is none.
        before: The board that was shown, or the `Problem`.
        moved: The board after the action and before chance. None without a legal action.
        after: The board after chance too. None without a legal action.
        points: What the move, and the chance after it, scored in the game.
        seed: The luck of this prompt, which all replies of a group share.
        progress: From 0 at the first step of a run or rehearsal to 1 at the last. Elsewhere it is 0.
    """

    game: Game[State]
    completion: str
    action: str | None
    before: State
    moved: State | None
    after: State | None
    points: float
    seed: int
    progress: float = 0.0

    @property
    def well_formed(self) -> bool:
        """Whether the reply keeps strictly to the recipe's format."""
        return format_of(self.game).is_well_formed(self.completion)
