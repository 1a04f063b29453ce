"""A recipe's rewards and boards for your own `GRPOTrainer` script."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal

from datasets import Dataset

from rewardlab.adapters._common import score_against
from rewardlab.boards import make_boards
from rewardlab.boards.export import ground_truth
from rewardlab.prompts import messages, render
from rewardlab.recipe import Lab, Recipe, build
from rewardlab.scoring import Scored

__all__ = ["dataset", "reward_functions", "reward_weights"]


def reward_functions(recipe: Recipe, *, prefill: str = "") -> list[Any]:
    """One function a term, named by its label. They need the `ground_truth` column of `dataset`.

    `prefill` is what the chat template already wrote of the reply, such as `<think>`.
    """
    batch = _LastBatch(build(recipe), prefill)
    return [_Term(batch, term) for term in range(len(recipe.rewards))]


def reward_weights(recipe: Recipe) -> list[float]:
    """For `GRPOConfig(reward_weights=...)`, in the order of `reward_functions`."""
    return [term.weight for term in recipe.rewards.values()]


def dataset(recipe: Recipe, split: Literal["train", "test"] = "train") -> Any:
    """A `datasets.Dataset` with `prompt`, `ground_truth`, `level` and, unless the board is text, `image`."""
    lab, rows = build(recipe), []
    for sample in getattr(make_boards(lab), split):
        picture = render(lab, sample.view)
        row = {
            "prompt": messages(lab, picture),
            "ground_truth": ground_truth(lab, sample),
            "level": sample.level,
        }
        rows.append(row if isinstance(picture, str) else row | {"image": picture})
    # JSON keeps the parts of a message as they are. Arrow would give the image part a `text` of None.
    return Dataset.from_list(rows, on_mixed_types="use_json")


@dataclass
class _LastBatch:
    """TRL calls each term in turn with the same batch, which is scored once."""

    lab: Lab
    prefill: str
    last: tuple[list[tuple[str, str]], list[Scored]] | None = None

    def scored(self, completions: Sequence[Any], truths: Sequence[str]) -> list[Scored]:
        batch = list(zip(truths, map(self._text, completions), strict=True))
        if self.last is None or self.last[0] != batch:
            self.last = batch, [score_against(self.lab, truth, reply) for truth, reply in batch]
        return self.last[1]

    def _text(self, completion: Any) -> str:
        message = {"content": completion} if isinstance(completion, str) else completion[-1]
        content: str = message.get("content") or ""
        if (reasoning := message.get("reasoning_content")) is not None:
            return f"<think>{reasoning}</think>{content}"
        return self.prefill + content


class _Term:
    def __init__(self, batch: _LastBatch, term: int) -> None:
        self._batch, self._term = batch, term
        self.__name__ = batch.lab.labels[term]

    def __call__(self, completions: Sequence[Any], ground_truth: Sequence[str], **_: Any) -> list[float | None]:
        return [scored.raw[self._term] for scored in self._batch.scored(completions, ground_truth)]
