"""Measure a learner on the held-out boards and in full games."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from rewardlab.api.game import transition
from rewardlab.api.learner import Learner
from rewardlab.base.stats import ci95
from rewardlab.boards import Sample, measure_held_out
from rewardlab.models.student import Student
from rewardlab.rollout import game_seeds, shown_blank
from rewardlab.rollout.contest import measure_games
from rewardlab.scoring.actions import legal_mask


def measure(student: Student, test: Sequence[Sample]) -> dict[str, Any]:
    lab, policy = student.lab, student.policy()
    name, seeds = f"seed {lab.recipe.seed}", game_seeds(lab.recipe.seed, "games", lab.recipe.rehearse.games)
    blank = shown_blank(lab.game, policy)
    return {
        **measure_held_out(lab, policy, test, name),
        **measure_games(lab, name, policy, seeds, "next"),
        "blank": measure_games(lab, f"{name}, blank", blank, seeds, "next") if student.sees_images else None,
        "measures": _own_measures(student, test),
    }


def _own_measures(student: Student, test: Sequence[Sample]) -> dict[str, Any]:
    game = student.lab.game
    if type(student.learner).measures is Learner.measures:
        return {}

    def after(action: str) -> Sequence[Any]:
        views = [
            sample.view._replace(state=transition(game, sample.state, action, sample.seed)[1])
            if action in game.legal(sample.state)
            else sample.view
            for sample in test
        ]
        return student.shown(views)

    seen, legal = student.shown([sample.view for sample in test]), legal_mask(game, [sample.state for sample in test])
    with student.faults():
        figures = student.learner.measures(seen, [after(action) for action in game.actions], legal)
        return {
            name: {"mean": float(np.mean(values)), "ci95": ci95(np.array(values, np.float64, ndmin=1))}
            for name, values in figures.items()
        }
