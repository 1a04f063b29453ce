"""One seed of a rehearsal: train, then measure on held-out boards and in full games."""

from collections.abc import Iterator, Sequence
from itertools import compress, count
from typing import Any

import numpy as np

from rewardlab.api.luck import luck
from rewardlab.boards import Boards, Sample, make_boards
from rewardlab.errors import UserError
from rewardlab.play import Match, game_seeds, summarise
from rewardlab.recipe import Lab
from rewardlab.recipe.schema import OWN_PLAY
from rewardlab.rehearse.policy import TablePolicy, slope
from rewardlab.scoring import action_rewards, advantages, all_tie, flat, score_actions, totals
from rewardlab.scoring.advantages import Floats
from rewardlab.scoring.measures import gain
from rewardlab.terminal import progress


def learn(lab: Lab) -> dict[str, Any]:
    recipe, settings = lab.recipe, lab.recipe.rehearse
    boards, policy = make_boards(lab), TablePolicy(lab.game)
    rng = np.random.default_rng(luck(recipe.seed, "rehearse"))
    own_play = recipe.data.source == OWN_PLAY
    batches = _own_boards(lab, policy, boards) if own_play else _fixed_boards(lab, boards.train, rng)
    groups = flat_groups = 0
    with progress(f"Seed {recipe.seed}", settings.steps) as advance:
        for _, states in zip(range(settings.steps), batches, strict=False):
            if states:
                rewards = _step(lab, policy, states, rng, drop_flat=own_play and recipe.data.drop_flat)
                groups, flat_groups = groups + len(rewards), flat_groups + int(flat(rewards).sum())
            advance()
    if not groups:
        raise UserError("data.source: own play found no board that is not flat or held out.")
    held_out = _held_out(lab, policy, boards.test)
    return {
        "seed": recipe.seed,
        **held_out,
        **_games(lab, policy),
        "groups": groups,
        "flat_groups": flat_groups / groups,
    }


def _step(lab: Lab, policy: TablePolicy, states: list[Any], rng: np.random.Generator, *, drop_flat: bool) -> Floats:
    """One update on a group for each state. Returns the groups' rewards."""
    train, settings, actions = lab.recipe.train, lab.recipe.rehearse, lab.game.actions
    slots = policy.slots(states)
    log_probs = policy.log_probs(slots)
    thresholds = np.exp(log_probs).cumsum(1)[:, None, :-1]
    draws = (rng.random((len(states), train.num_generations, 1)) > thresholds).sum(2)
    seeds = rng.integers(2**63, size=len(states)).tolist()
    # Equal replies earn the same, so each action that was drawn is scored once.
    drawn = (draws[..., None] == np.arange(len(actions))).any(1)
    by_action = np.empty((*drawn.shape, len(lab.labels)))
    by_action[drawn] = [
        scored.raw
        for state, seed, picks in zip(states, seeds, drawn.tolist(), strict=True)
        for scored in score_actions(lab, state, seed, compress(actions, picks))
    ]
    rewards, kept = np.take_along_axis(by_action, draws[..., None], 1), np.ones(len(states), np.bool_)
    if drop_flat:
        # Only the board of a flat group can be flat for all actions.
        suspects = np.flatnonzero(flat(totals(rewards, lab.weights)))
        kept[suspects] = ~all_tie(lab, [(states[index], seeds[index]) for index in suspects])
    if kept.any():
        gains = advantages(rewards[kept], lab.weights, train)
        direction = slope(log_probs[kept], draws[kept], gains, settings.entropy_coef)
        policy.ascend(slots[kept], direction, settings.learning_rate)
    return totals(rewards[kept], lab.weights)


def _fixed_boards(lab: Lab, samples: Sequence[Sample], rng: np.random.Generator) -> Iterator[list[Any]]:
    order = (index for _ in count() for index in rng.permutation(len(samples)).tolist())
    while True:
        yield [samples[next(order)].state for _ in range(lab.recipe.rehearse.boards_per_step)]


def _own_boards(lab: Lab, policy: TablePolicy, boards: Boards) -> Iterator[list[Any]]:
    """The boards of games that the learner keeps going, one move a step."""
    held_out = {sample.state for sample in boards.test}
    seeds = (luck(lab.recipe.seed, "own play", number) for number in count())
    fresh = (match for seed in seeds if not (match := Match(lab.game, seed)).over)
    matches = [next(fresh) for _ in range(lab.recipe.rehearse.boards_per_step)]
    while True:
        yield [match.state for match in matches if match.state not in held_out]
        _move(lab, policy, matches)
        matches = [next(fresh) if match.over else match for match in matches]


def _move(lab: Lab, policy: TablePolicy, matches: Sequence[Match]) -> int:
    """Play the policy's best legal move in each game. Returns how many first choices were illegal."""
    log_probs = policy.log_probs(policy.slots([match.state for match in matches]))
    # Ties fall at random: a fixed order of moves is itself a strategy, and would flatter an untrained policy.
    jitter = np.random.default_rng(matches[0].player_seed).random(log_probs.shape)
    actions, illegal = lab.game.actions, 0
    for match, ranking in zip(matches, np.lexsort((jitter, -log_probs)).tolist(), strict=True):
        illegal += actions[ranking[0]] not in match.legal
        for index in ranking:
            if actions[index] in match.legal:
                match.advance(actions[index])
                break
    return illegal


def _held_out(lab: Lab, policy: TablePolicy, test: Sequence[Sample]) -> dict[str, Any]:
    by_action = totals(action_rewards(lab, [(sample.state, sample.seed) for sample in test]), lab.weights)
    odds = np.exp(policy.log_probs(policy.slots([sample.state for sample in test])))
    return gain((odds * np.nan_to_num(by_action)).sum(1), by_action)


def _games(lab: Lab, policy: TablePolicy) -> dict[str, Any]:
    matches = [Match(lab.game, seed) for seed in game_seeds(lab.recipe.seed, "games", lab.recipe.rehearse.games)]
    illegal = 0
    while live := [match for match in matches if not match.over]:
        illegal += _move(lab, policy, live)
    moves = sum(match.moves for match in matches)
    return summarise([match.outcome() for match in matches]) | {"illegal_rate": illegal / max(moves, 1)}
