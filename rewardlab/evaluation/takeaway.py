"""Export a run's model for use outside rewardlab, as a function from a picture to an action."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from PIL import Image

from rewardlab.base.errors import UserError, excerpt
from rewardlab.evaluation.contestants import Contestants
from rewardlab.models import load_policy
from rewardlab.recipe.prompts import Picture, View, render
from rewardlab.rollout import Answer
from rewardlab.runlog import RunFolder


@dataclass(eq=False)
class _Given:
    """A user's picture of a board, which takes the place of a state."""

    picture: Picture


class TrainedPlayer:
    """Call it with a picture of a board, drawn as the run's renderer draws them, and it names its likeliest action."""

    def __init__(self, contestants: Contestants) -> None:
        lab = contestants.lab
        lab.needs_a_game("`load_player`")
        self._actions, self._example = lab.game.actions, render(lab, View(lab.game.initial(0), 0))

        def draw(state: Any, seed: int) -> Any:
            return state.picture if isinstance(state, _Given) else lab.renderer(state, seed)

        self._policy = load_policy(replace(lab, renderer=draw), contestants.adapter(), greedy=True)

    def __call__(self, picture: Picture, legal: Sequence[str] | None = None) -> str | None:
        """Return the model's likeliest action, among `legal` if that is given.

        Return None if its reply names no such action.
        """
        if legal is not None and not (legal and set(legal) <= set(self._actions)):
            raise UserError(f"legal: must be some of {', '.join(self._actions)}, not {excerpt(legal)}.")
        answer, options = self._answer(picture), legal or self._actions
        if answer.probabilities is None:
            return answer.action if answer.action in options else None
        return max(options, key=dict(zip(self._actions, answer.probabilities, strict=True)).__getitem__)

    def _answer(self, picture: Picture) -> Answer:
        if isinstance(self._example, Image.Image) and isinstance(picture, Image.Image):
            picture = picture.convert("RGB").resize(self._example.size)
        elif not (isinstance(self._example, str) and isinstance(picture, str)):
            wanted = "text" if isinstance(self._example, str) else "a PIL image"
            raise UserError(f"this model reads the board as {wanted}, not {excerpt(picture)}.")
        [answer] = self._policy([View(given := _Given(picture), 0)])
        given.picture = ""  # The prompt cache keeps the view.
        return answer


def load_player(run: str | Path) -> TrainedPlayer:
    """Load a run's trained model as a function `player(image, legal=None)` that returns an action."""
    return TrainedPlayer(Contestants.of(RunFolder.existing(run).path, ()))
