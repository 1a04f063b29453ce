"""GRPO for any learner."""

from collections.abc import Iterator, Sequence
from itertools import count
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rewardlab.api.game import transition
from rewardlab.api.learner import Lesson
from rewardlab.api.luck import luck
from rewardlab.base.errors import UserError
from rewardlab.base.stats import with_margin
from rewardlab.base.terminal import progress
from rewardlab.boards import Boards, Sample
from rewardlab.boards.games import drops_flat
from rewardlab.models.student import Student, likeliest, log_softmax
from rewardlab.recipe.schema import OWN_PLAY
from rewardlab.rehearse.gradient import draw, legality_slope, slope
from rewardlab.rollout import credit, with_credit
from rewardlab.rollout.packed_pool import pool_for
from rewardlab.scoring import advantages, all_tie, drawn_rewards, flat, totals, weights_at
from rewardlab.scoring.actions import legal_mask
from rewardlab.scoring.advantages import Floats, mean_total, progress_at

CURVE_POINTS = 30


def train(student: Student, boards: Boards) -> dict[str, Any]:
    """Train a learner.

    Return the number of `groups` that it trained on, the share of `flat_groups`, and the reward `curve`.
    """
    lab, recipe, settings = student.lab, student.lab.recipe, student.lab.recipe.rehearse
    rng, size = np.random.default_rng(luck(recipe.seed, "rehearse")), settings.boards_per_step
    held_out = {sample.state for sample in boards.test}
    pool = pool_for(lab.game, recipe.seed, size, held_out) if recipe.data.source == OWN_PLAY else None
    epochs, curve = _epochs(boards.train, rng), []
    logged = set(np.linspace(0, settings.steps - 1, CURVE_POINTS).round().tolist())
    groups = flat_groups = 0
    with progress(f"Seed {recipe.seed}", settings.steps) as advance:
        for number in range(settings.steps):
            done = progress_at(number, settings.steps)
            step = Step(student, pool.states if pool else [next(epochs) for _ in range(size)], rng, done)
            step.take()
            if pool:
                pool.play(likeliest(np.where(step.legal, step.log_probs, -np.inf), rng))
            rewards, recent = totals(step.raw, step.weights), pool.recent_score if pool else None
            groups, flat_groups = groups + len(rewards), flat_groups + int(flat(rewards).sum())
            if number in logged and len(rewards):
                terms = {
                    "rewards": {label: mean_total(step.raw[..., term]) for term, label in enumerate(lab.labels)},
                    "weights": dict(zip(lab.labels, step.weights.tolist(), strict=True)),
                }
                curve.append(
                    {"step": number + 1, "progress": done, **terms, "total": mean_total(rewards), "score": recent}
                )
            advance(status="" if recent is None else f"recent games {with_margin(recent)}")
    if settings.steps and not groups:
        raise UserError("data.source: own play found no board that is not flat or held out.")
    return {"groups": groups, "flat_groups": flat_groups / max(groups, 1), "curve": curve}


class Step:
    """One update, on a group for each state. Afterwards `raw` holds the rewards of the groups kept, with credit."""

    raw: Floats
    log_probs: Floats

    def __init__(self, student: Student, states: Sequence[Any], rng: np.random.Generator, done: float) -> None:
        self._student, self._lab, self._states, self._rng, self._done = student, student.lab, states, rng, done
        self._seeds, self._slopes = rng.integers(2**63, size=len(states)), 0
        self.weights, self.legal = weights_at(self._lab.recipe, done), legal_mask(self._lab.game, states)

    def take(self) -> None:
        student = self._student
        lesson = Lesson(student.seen(self._states, self._seeds), self._done, self._slope, self._transitions)
        with student.faults():
            student.learner.learn(lesson)
        if self._slopes != 1:
            raise student.fault(f"must call `lesson.slope` once in `learn`, and called it {self._slopes} times.")

    def _slope(self, logits: Any) -> Floats:
        lab, recipe, states = self._lab, self._lab.recipe, self._states
        self._slopes += 1
        allowed = self.legal if recipe.train.legal_only else True
        logits = self._student.checked(logits, len(states))
        self.log_probs = log_probs = log_softmax(logits, allowed)
        draws = draw(np.exp(log_probs), recipe.train.num_generations, self._rng)
        raw = drawn_rewards(lab, states, self._seeds, draws, self._done)
        if recipe.credit.horizon:
            boards, actions = list(zip(states, self._seeds.tolist(), strict=True)), np.array(lab.game.actions)[draws]
            raw = with_credit(lab, raw, credit(lab, self._student.policy(), boards, actions.tolist(), self._done))
        kept = self._not_flat(raw) if recipe.data.source == OWN_PLAY and drops_flat(lab) else slice(None)
        # Sums along short rows are slow in C's order.
        self.raw, slopes = np.asfortranarray(raw[kept]), np.zeros(log_probs.shape)
        earned = advantages(self.raw, self.weights, recipe.train)
        slopes[kept] = slope(log_probs[kept], draws[kept], earned, recipe.rehearse.entropy_coef)
        if recipe.train.legality_coef:
            slopes += recipe.train.legality_coef * legality_slope(logits, self.legal)
        return slopes

    def _not_flat(self, raw: Floats) -> NDArray[np.bool_]:
        """Mark the boards on which some actions earn differently.

        Only boards whose sampled group was flat need checking.
        """
        kept, suspects = np.ones(len(raw), np.bool_), np.flatnonzero(flat(totals(raw, self.weights))).tolist()
        kept[suspects] = ~all_tie(self._lab, [(self._states[row], int(self._seeds[row])) for row in suspects])
        return kept

    def _transitions(self) -> tuple[NDArray[np.int64], Sequence[Any]]:
        game, actions = self._lab.game, likeliest(self.legal.astype(np.float64), self._rng)
        moves = zip(self._states, actions.tolist(), self._seeds.tolist(), strict=True)
        reached = [transition(game, state, game.actions[action], seed)[1] for state, action, seed in moves]
        return actions, self._student.seen(reached, self._seeds)


def _epochs(samples: Sequence[Sample], rng: np.random.Generator) -> Iterator[Any]:
    return (samples[index].state for _ in count() for index in rng.permutation(len(samples)).tolist())
