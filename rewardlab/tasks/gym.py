"""The generated tasks of reasoning-gym."""

import json
from collections.abc import Iterator
from functools import cache
from typing import Annotated, Any

from pydantic import Field

from rewardlab.api.luck import luck
from rewardlab.api.task import Problem, Task
from rewardlab.errors import UserError, did_you_mean, import_extra


def gym_names() -> list[str]:
    """All but `composite`, which only mixes the others."""
    return sorted(import_extra("reasoning_gym.factory", "gym").DATASETS.keys() - {"composite"})


class ReasoningGym(Task):
    """`size` problems of the reasoning-gym task `name`, with its own scorer. Needs the extra `gym`.

    `config` holds that task's own settings. Each problem's `metadata` is a column.
    """

    def __init__(
        self,
        *,
        name: str,
        size: Annotated[int, Field(ge=1, le=1_000_000)] = 1000,
        seed: Annotated[int, Field(ge=0, lt=2**32)] = 0,
        config: dict[str, Any] | None = None,
    ) -> None:
        if name not in (names := gym_names()):
            raise UserError(
                f"name: reasoning-gym has no task {name}.{did_you_mean(name, names) or ' It has: ' + ', '.join(names)}"
            )
        # It seeds a problem by `seed + index`, so neighbouring seeds would share nearly all of theirs.
        settings = {"size": size, "seed": luck(seed, "reasoning_gym") % 2**31}
        self._dataset = import_extra("reasoning_gym", "gym").create_dataset(name, **(config or {}) | settings)
        self._entry = cache(self._dataset.__getitem__)

    def problems(self) -> Iterator[Problem]:
        for entry in map(self._entry, range(len(self._dataset))):
            metadata = json.loads(json.dumps(entry["metadata"], default=str, skipkeys=True))
            yield Problem(
                entry["question"], None if entry["answer"] is None else str(entry["answer"]), {"metadata": metadata}
            )

    def score(self, problem: Problem, answer: str) -> float:
        # The generated entry where there is one, as its metadata need not survive JSON.
        known = problem.id is not None and self._entry(problem.id)
        entry = known or {"question": problem.prompt, "answer": problem.answer, **problem.columns}
        return float(self._dataset.score_answer(answer, entry))
