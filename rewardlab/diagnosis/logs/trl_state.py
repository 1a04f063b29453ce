"""The means that TRL keeps in `trainer_state.json`, and hands to callbacks."""

from collections.abc import Mapping, Sequence
from math import nan
from typing import Any

import numpy as np

from rewardlab.diagnosis.steps import Step, TermStep
from rewardlab.diagnosis.weights import Weights, from_totals

Entry = Mapping[str, Any]


def training_entries(log_history: Sequence[Entry]) -> dict[int, Entry]:
    return {entry["step"]: entry for entry in log_history if "reward" in entry}


def evaluated_steps(log_history: Sequence[Entry]) -> set[int]:
    return {entry["step"] for entry in log_history if "eval_reward" in entry}


def labels_of(entry: Entry) -> list[str]:
    """Older versions of TRL log `rewards/NAME` in place of `rewards/NAME/mean`."""
    keys = [key.removeprefix("rewards/") for key in entry if key.startswith("rewards/") and not key.endswith("/std")]
    return [key.removesuffix("/mean") for key in keys]


def weights_of(entries: Sequence[Entry], labels: Sequence[str]) -> Weights | None:
    """The mean reward is the weighted sum of the terms' means, unless a term returns None."""
    means = np.array([[_mean(entry, label) for label in labels] for entry in entries])
    return from_totals(means, np.array([_number(entry, "reward") for entry in entries]))


def step_of(entry: Entry, weights: Mapping[str, float | None]) -> Step:
    terms = {}
    for label in labels_of(entry):
        mean, spread = _mean(entry, label), _number(entry, f"rewards/{label}/std")
        # A term that varies over the batch may or may not within a group. One that does not, cannot.
        varies = not (spread == 0 or np.isnan(mean))
        terms[label] = TermStep(mean, mean, mean, float(varies), weight=weights.get(label))
    return Step(
        step=entry["step"],
        reward=_number(entry, "reward"),
        spread=_number(entry, "reward_std"),
        flat=_number(entry, "frac_reward_zero_std"),
        length=_number(entry, "completions/mean_length", "completion_length"),
        cut=_number(entry, "completions/clipped_ratio"),
        terms=terms,
    )


def _mean(entry: Entry, label: str) -> float:
    return _number(entry, f"rewards/{label}/mean", f"rewards/{label}")


def _number(entry: Entry, *keys: str) -> float:
    return next((float(entry[key]) for key in keys if isinstance(entry.get(key), int | float)), nan)
