"""The `Turn` that a reward function receives: the state, the reply, and what the reply did."""

from dataclasses import dataclass
from typing import Any, Generic

from rewardlab.api.domain import State
from rewardlab.api.game import Game
from rewardlab.api.replies import format_of
from rewardlab.api.transcript import Message, Transcript


@dataclass(frozen=True, slots=True)
class Turn(Generic[State]):
    """One reply to one problem or board, with its answer already parsed and, in a game, played.

    Attributes:
        game: The game, with its options. In a task, its problems: `turn.game.task` is the task itself.
        completion: All that the model wrote, any prefilled part included. What a tool answered is not in it.
        action: In a task, the answer's text. In a game, the action that it names, legal or not. None if there is none.
        before: The `Problem`, or the board that was shown.
        moved: In a game, the board after the action. None without a legal action.
        after: The board after the random event that follows too, such as 2048's new tile. Likewise None.
        points: What the move and that event scored in the game. 0 in a task.
        seed: A random seed, which all the replies of a group share.
        progress: From 0 at the first step of a run or rehearsal to 1 at the last. Elsewhere it is 0.
        transcript: The reply, if it is more than one plain message. Read it as `messages`.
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
    transcript: Transcript | None = None

    @property
    def messages(self) -> list[Message]:
        """The reply as chat messages, with any tool calls and their results."""
        return (
            list(self.transcript.messages) if self.transcript else [{"role": "assistant", "content": self.completion}]
        )

    @property
    def environment(self) -> Any:
        """The task's environment as the reply left it, or None if the task has none."""
        if self.transcript and self.transcript.environment is not None:
            return self.transcript.environment
        toolbox = self.game.toolbox
        return toolbox.replayed(self.before, self.messages, self.seed) if toolbox and toolbox.factory else None

    @property
    def well_formed(self) -> bool:
        """Whether the reply keeps strictly to the recipe's format."""
        return format_of(self.game).is_well_formed(self.completion)
