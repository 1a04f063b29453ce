"""A recipe's rewards and boards for your own `GRPOTrainer` script."""

import os
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal

from datasets import Dataset

from rewardlab.adapters._common import score_batch
from rewardlab.adapters._completions import replies_of
from rewardlab.api.faults import game_faults
from rewardlab.api.toolbox import row_of
from rewardlab.base.errors import UserError
from rewardlab.boards import make_boards
from rewardlab.recipe import BaseLab, Recipe, build
from rewardlab.recipe.prompts import messages, render
from rewardlab.recipe.schema import Term, WeightSchedule
from rewardlab.recipe.tools import is_environment_reward
from rewardlab.rollout import group_terms
from rewardlab.scoring import Scores
from rewardlab.scoring.advantages import progress_at
from rewardlab.scoring.groups import with_none
from rewardlab.scoring.trl_calls import ground_truth

__all__ = ["dataset", "reward_functions", "reward_weights"]


def reward_functions(recipe: Recipe, *, prefill: str = "") -> list[Any]:
    """Return one function for each term, named by its label. They need the `ground_truth` column of `dataset`.

    `prefill` is what the chat template already wrote of the reply, such as `<think>`. An environment's `get_reward`
    is not among them, as TRL adds that itself.
    """
    batch = _LastBatch(build(recipe), prefill)
    return [_Term(batch, term) for term in _terms_for_trl(batch.lab.recipe)]


def reward_weights(recipe: Recipe) -> list[float]:
    """Return the weights for `GRPOConfig(reward_weights=...)`, in the order of `reward_functions`.

    TRL's weights are fixed, so a term with a schedule gets 1 here, and its function returns the weighted value.
    """
    weights = [term.weight for term in _terms_for_trl(recipe).values()]
    return [1.0 if isinstance(weight, WeightSchedule) else weight for weight in weights]


def _terms_for_trl(recipe: Recipe) -> dict[int, Term]:
    terms = {}
    for number, (label, term) in enumerate(recipe.rewards.items()):
        if not is_environment_reward(label, term):
            terms[number] = term
        elif term.weight != 1:
            raise UserError(f"rewards.{label}.weight: TRL gives an environment's own reward a weight of 1.")
    return terms


@game_faults()
def dataset(recipe: Recipe, split: Literal["train", "test"] = "train") -> Any:
    """Return a `datasets.Dataset` with `prompt`, `ground_truth`, `level` and, unless the board is text, `image`.

    With an environment, the task's own columns are there too, for its `reset`.
    """
    lab, rows = build(recipe), []
    for sample in getattr(make_boards(lab), split):
        picture = render(lab, sample.view)
        row = {
            "prompt": messages(lab, sample.state, picture),
            "ground_truth": ground_truth(lab.game.encode(sample.state), sample.seed),
            "level": sample.level,
        }
        row = row_of(sample.state) | row if lab.domain.toolbox else row
        rows.append(row if isinstance(picture, str) else row | {"image": picture})
    # JSON keeps the parts of a message as they are. Arrow would give the image part a `text` of None.
    return Dataset.from_list(rows, on_mixed_types="use_json")


@dataclass
class _LastBatch:
    """The scores of the latest batch. TRL calls each term in turn with the same batch, which is scored only once."""

    lab: BaseLab
    prefill: str
    last: tuple[object, Scores, object] | None = None

    def scores(self, completions: Sequence[Any], truths: Sequence[str], given: dict[str, Any]) -> Scores:
        replies = replies_of(completions, given, self.prefill)
        state = given.get("trainer_state")
        progress = progress_at(state.global_step, state.max_steps) if state else 0.0
        # TRL resets its environments and uses them again, so with those only the very same list is the same batch.
        batch = replies, list(truths), progress, id(completions) if given.get("environments") else None
        if self.last is None or self.last[0] != batch:
            if (
                int(os.getenv("WORLD_SIZE", "1")) > 1
                and len(set(Counter(truths).values())) > 1
                and group_terms(self.lab)
            ):
                raise UserError("a group reward needs whole groups: make each process's batch a multiple of the group.")
            trainer = {name: given[name] for name in ("trainer_state", "log_metric") if given.get(name)}
            scores = score_batch(self.lab, truths, replies, progress, given.get("completion_ids"), trainer)
            self.last = batch, scores, completions
        return self.last[1]


class _Term:
    def __init__(self, batch: _LastBatch, term: int) -> None:
        self._batch, self._term = batch, term
        self.__name__ = batch.lab.labels[term]
        self._scheduled = isinstance(batch.lab.recipe.rewards[self.__name__].weight, WeightSchedule)

    def __call__(self, completions: Sequence[Any], ground_truth: Sequence[str], **given: Any) -> list[float | None]:
        if self._term == 0 and (log_extra := given.get("log_extra")):
            log_extra("ground_truth", list(ground_truth))  # So that `rewardlab score` can read TRL's log.
        scores = self._batch.scores(completions, ground_truth, given)
        return with_none((scores.raw * scores.weights if self._scheduled else scores.raw)[:, self._term])
