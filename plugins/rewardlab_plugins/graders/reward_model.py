"""A classifier from the Hub scores each reply."""

from collections.abc import Sequence
from typing import Annotated, Any, Literal

from pydantic import Field

from rewardlab import Message, Turn, batch_reward, costly_reward, noisy_reward


@costly_reward
@noisy_reward  # Its rounding depends on the batch.
@batch_reward
class RewardModel:
    """Pay what the sequence classifier `name`, a Hub id or a folder, gives the prompt and the reply.

    A model with one output pays that logit. One with several pays the probability of `label`, by default the last.
    As in TRL, a prompt that is plain text is joined directly to the reply. `join` can make a `chat` of the two instead,
    or a `pair` of texts for a cross-encoder. The model reads the reply alone if `prompt` is false, and at most
    `max_length` tokens, by default all that it can.
    """

    def __init__(
        self,
        *,
        name: str,
        label: str | None = None,
        prompt: bool = True,
        join: Literal["trl", "chat", "pair"] = "trl",
        max_length: Annotated[int, Field(ge=8)] | None = None,
        batch_size: Annotated[int, Field(ge=1)] = 16,
    ) -> None:
        from rewardlab_plugins.graders.classifier import Classifier  # It loads torch.

        self._classifier, self._reads_prompt = Classifier(name, label, max_length, batch_size, join), prompt

    def __call__(self, turns: Sequence[Turn[Any]]) -> list[float]:
        prompts = [_prompt_of(turn) if self._reads_prompt else [] for turn in turns]
        return self._classifier.scores(prompts, [turn.messages for turn in turns])


def _prompt_of(turn: Turn[Any]) -> str | Sequence[Message]:
    of_a_game = [{"role": "user", "content": f"{turn.game.rules}\n{turn.game.text(turn.before)}"}]
    return turn.game.own_prompt(turn.before) or of_a_game
