"""Property checks that every learner must pass."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
from hypothesis import strategies as st

from rewardlab.api.learner import Lesson
from rewardlab.models.student import Student, log_softmax
from rewardlab.recipe import BaseLab, Recipe, build
from rewardlab.rollout.players import example_views
from rewardlab.scoring.advantages import Floats
from rewardlab.testing.check import Case, Check

BOARDS, STEPS = 16, 10


def learner_checks(recipe: Recipe) -> list[Check]:
    """Return the checks of the recipe's `rehearse.learner`, on its game and renderer."""
    lab = build(recipe)
    name, start = lab.recipe.rehearse.learner.use, st.just(Case(lab.game.initial(0)))
    return [
        Check(f"{name}-{fault.__name__[1:]}", lab.game, start, partial(_once, fault, lab))
        for fault in (_climbs_the_slope, _deterministic, _boards_stand_alone, _restores_its_weights)
    ]


def _once(fault: Callable[[BaseLab], str | None], lab: BaseLab, _: Case) -> str | None:
    return fault(lab)


def _logits(student: Student, part: slice = slice(None)) -> Floats:
    seen = student.shown(example_views(student.lab, "check", BOARDS)[part])
    return student.checked(student.learner.logits(seen), len(seen))


def _taught(lab: BaseLab, steps: int = STEPS) -> Student:
    """Return a learner that has been trained to play the first legal action of each board."""
    student, game, asked = Student(lab), lab.game, list[Any]()
    views, wanted = example_views(lab, "check", BOARDS), _wanted(lab)

    def slope(logits: Any) -> Any:
        asked.append(logits)
        return np.eye(len(game.actions))[wanted] - np.exp(log_softmax(student.checked(logits, BOARDS)))

    seen = student.shown(views)
    for step in range(steps):
        student.learner.learn(Lesson(seen, step / STEPS, slope, lambda: (wanted, seen)))
    if len(asked) != steps:
        raise student.fault("must call `lesson.slope` once in `learn`.")
    return student


def _wanted(lab: BaseLab) -> Any:
    game, views = lab.game, example_views(lab, "check", BOARDS)
    return np.array([game.actions.index((game.legal(view.state) or game.actions)[0]) for view in views])


def _climbs_the_slope(lab: BaseLab) -> str | None:
    before, after = (
        np.exp(log_softmax(_logits(_taught(lab, n))))[range(BOARDS), _wanted(lab)].mean() for n in (0, STEPS)
    )
    return (
        None
        if after > before
        else f"the chance of the actions that it was taught went from {before:.3f} to {after:.3f}"
    )


def _deterministic(lab: BaseLab) -> str | None:
    return None if _close(_logits(_taught(lab)), _logits(_taught(lab))) else "one seed and lesson gave two results"


def _boards_stand_alone(lab: BaseLab) -> str | None:
    student = _taught(lab)
    same = _close(_logits(student)[-1:], _logits(student, slice(-1, None)))
    return None if same else "a board's logits depend on the other boards of the batch, or on earlier calls"


def _restores_its_weights(lab: BaseLab) -> str | None:
    other = build(lab.recipe.model_copy(update={"seed": lab.recipe.seed ^ 1}))
    with TemporaryDirectory() as folder:
        (student := _taught(lab)).save(saved := Path(folder, "learner"))
        restored = Student(other, saved)
    restored.lab = lab
    return (
        None
        if _close(_logits(student), _logits(restored))
        else "another seed's learner, given its `weights`, differs from it"
    )


def _close(first: Floats, second: Floats) -> bool:
    return np.allclose(first, second, rtol=1e-3, atol=1e-3)
