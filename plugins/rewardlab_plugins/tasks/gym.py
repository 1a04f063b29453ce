"""The generated tasks of reasoning-gym."""

import json
import os
import pickle
import random
import subprocess
import sys
from collections.abc import Iterator
from contextlib import redirect_stdout
from functools import cache
from typing import Annotated, Any

import numpy as np
from pydantic import Field

from rewardlab import Problem, Task, UserError, did_you_mean, import_extra, luck
from rewardlab_plugins.tasks.screening import screen_for

# Their problems depend on the order of a set, and so on PYTHONHASHSEED, or on Python's shared random numbers.
_UNSTEADY = {
    *("codeio", "isomorphic_strings", "knight_swap", "list_functions", "polynomial_multiplication", "ransom_note"),
    "word_ladder",
}


def gym_names() -> list[str]:
    """List reasoning-gym's tasks, without `composite`, which only mixes the others."""
    return sorted(import_extra("reasoning_gym.factory", "gym").DATASETS.keys() - {"composite"})


class ReasoningGym(Task):
    """Generate `size` problems of the reasoning-gym task `name`, and use that task's scorer. It needs the extra `gym`.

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
        settings: dict[str, Any] = {"size": size, "seed": luck(seed, "reasoning_gym") % 2**31}
        settings = (config or {}) | settings
        self._dataset = import_extra("reasoning_gym", "gym").create_dataset(name, **settings)
        self._entry = cache(self._dataset.__getitem__)
        if name in _UNSTEADY:
            self._entry = _made_apart(name, settings).__getitem__  # type: ignore[assignment]
        self._may_score = screen_for(self._dataset.score_answer)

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
        # Some scorers run the answer as Python. One that would do more than name a value is scored as an empty one.
        if answer != entry["answer"] and not self._may_score(answer):
            answer = ""
        return float(self._dataset.score_answer(answer, entry))


def _made_apart(name: str, settings: dict[str, Any]) -> list[dict[str, Any]]:
    """Generate a task's problems in another process, which has a fixed hash seed."""
    command = [sys.executable, "-c", f"import {__name__}; {__name__}.write_entries()"]
    environment = os.environ | {"PYTHONHASHSEED": "0"}
    done = subprocess.run(command, input=pickle.dumps((name, settings)), capture_output=True, env=environment)
    if done.returncode:
        cause = done.stderr.decode(errors="replace").strip().rpartition("\n")[2]
        raise UserError(f"reasoning-gym could not make the problems of {name}: {cause}")
    return list(pickle.loads(done.stdout))


def write_entries() -> None:
    """Generate the problems that `_made_apart` asks for on standard input, and pickle them to standard output."""
    name, settings = pickle.load(sys.stdin.buffer)
    random.seed(settings["seed"])
    np.random.seed(settings["seed"])
    with redirect_stdout(sys.stderr):
        entries = list(import_extra("reasoning_gym", "gym").create_dataset(name, **settings))
    pickle.dump(entries, sys.stdout.buffer)
