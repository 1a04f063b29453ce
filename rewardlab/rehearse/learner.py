"""One seed of a rehearsal: train, then measure on held-out boards and in full games."""

from collections.abc import Iterator, Sequence
from itertools import count
from typing import Any

import numpy as np

from rewardlab.api.luck import luck
from rewardlab.boards import Sample, make_boards, measure_held_out
from rewardlab.boards.pipeline import drops_flat
from rewardlab.errors import UserError
from rewardlab.recipe import BaseLab
from rewardlab.recipe.schema import OWN_PLAY
from rewardlab.rehearse.lookup import LookupPolicy, answers_from, log_softmax, slope
from rewardlab.rollout import Pool, credit, game_seeds, with_credit
from rewardlab.rollout.contest import measure_games
from rewardlab.scoring import advantages, all_tie, drawable, drawn_rewards, flat, totals, weights_at
from rewardlab.scoring.advantages import Floats, mean_total, progress_at
from rewardlab.terminal import progress

CURVE_POINTS = 30


def learn(lab: BaseLab) -> dict[str, Any]:
    recipe, settings = lab.recipe, lab.recipe.rehearse
    boards, policy = make_boards(lab), LookupPolicy(lab.game)
    rng = np.random.default_rng(luck(recipe.seed, "rehearse"))
    held_out = {sample.state for sample in boards.test}
    pool = Pool(lab.game, recipe.seed, settings.boards_per_step, held_out) if recipe.data.source == OWN_PLAY else None
    epochs, curve = _epochs(boards.train, rng), []
    logged = set(np.linspace(0, settings.steps - 1, CURVE_POINTS).round().tolist())
    groups = flat_groups = 0
    with progress(f"Seed {recipe.seed}", settings.steps) as advance:
        for step in range(settings.steps):
            states = (
                [m.state for m in pool.matches] if pool else [next(epochs) for _ in range(settings.boards_per_step)]
            )
            done = progress_at(step, settings.steps)
            raw, weights = _step(lab, policy, states, rng, done, pool), weights_at(recipe, done)
            rewards, recent = totals(raw, weights), pool.recent_score if pool else None
            groups, flat_groups = groups + len(raw), flat_groups + int(flat(rewards).sum())
            if step in logged and len(raw):
                terms = {
                    "rewards": {label: mean_total(raw[..., term]) for term, label in enumerate(lab.labels)},
                    "weights": dict(zip(lab.labels, weights.tolist(), strict=True)),
                }
                curve.append(
                    {"step": step + 1, "progress": done, **terms, "total": mean_total(rewards), "score": recent}
                )
            advance(status="" if recent is None else f"recent games {recent:,.0f}")
    if not groups:
        raise UserError("data.source: own play found no board that is not flat or held out.")
    seeds = game_seeds(recipe.seed, "games", settings.games)
    return {
        "seed": recipe.seed,
        **measure_held_out(lab, policy, boards.test, f"seed {recipe.seed}"),
        **measure_games(lab.game, f"seed {recipe.seed}", policy, seeds, "next"),
        "groups": groups,
        "flat_groups": flat_groups / groups,
        "curve": curve,
    }


def _step(
    lab: BaseLab, policy: LookupPolicy, states: list[Any], rng: np.random.Generator, done: float, pool: Pool | None
) -> Floats:
    """One update on a group for each state, which moves the pool's games on. Returns the raw rewards with credit."""
    train, settings = lab.recipe.train, lab.recipe.rehearse
    slots, weights = policy.slots(states), weights_at(lab.recipe, done)
    log_probs = log_softmax(policy.logits(slots), drawable(lab, states))
    draws = _draw(np.exp(log_probs), rng.random((len(states), train.num_generations)))
    boards = list(zip(states, rng.integers(2**63, size=len(states)).tolist(), strict=True))
    raw, kept = drawn_rewards(lab, boards, draws, done), np.ones(len(states), np.bool_)
    if lab.recipe.credit.horizon:
        raw = with_credit(lab, raw, credit(lab, policy, boards, np.array(lab.game.actions)[draws].tolist(), done))
    if pool:
        pool.advance(answers_from(lab.game, log_probs, boards[0][1]))
    if pool and drops_flat(lab):
        # Only the board of a flat group can be flat for all actions.
        suspects = np.flatnonzero(flat(totals(raw, weights)))
        kept[suspects] = ~all_tie(lab, [boards[index] for index in suspects])
    if kept.any():
        direction = slope(log_probs[kept], draws[kept], advantages(raw[kept], weights, train), settings.entropy_coef)
        policy.ascend(slots[kept], direction, settings.learning_rate)
    return raw[kept]


def _draw(probabilities: Floats, uniform: Floats) -> Any:
    """By the inverse CDF, an action at a time, so that memory does not grow with their number."""
    cumulative = probabilities.cumsum(1)
    return sum(uniform >= threshold[:, None] for threshold in (cumulative / cumulative[:, -1:]).T[:-1])


def _epochs(samples: Sequence[Sample], rng: np.random.Generator) -> Iterator[Any]:
    return (samples[index].state for _ in count() for index in rng.permutation(len(samples)).tolist())
