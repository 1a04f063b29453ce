"""Property checks that every game and every renderer must pass."""

import json
from collections.abc import Callable
from copy import deepcopy
from functools import partial
from math import isclose, isfinite
from typing import Any

import numpy as np
from hypothesis import strategies as st
from PIL import Image

from rewardlab.api.arrays import TurnArrays
from rewardlab.api.game import Game, transition
from rewardlab.api.hooks import name_of
from rewardlab.api.replies import format_of
from rewardlab.api.turn import Turn
from rewardlab.base.errors import excerpt
from rewardlab.rollout import from_player
from rewardlab.rollout.players import baselines, episodes_of, random_move
from rewardlab.scoring.arrays import turns_of
from rewardlab.scoring.turns import play_reply
from rewardlab.testing.check import Case, Check
from rewardlab.testing.strategies import AnyGame, game_of, seeds, states

Renderer = Callable[[Game[Any], Any, int], Any]


def game_checks(game: AnyGame, *, name: str | None = None) -> list[Check]:
    """Return the checks of a game's rules, and of each optional method that it has."""
    game = game_of(game)
    cases = st.builds(Case, states(game, over=True), seeds)
    starts = st.integers(0, 1).map(lambda seed: Case(game.initial(seed), seed))
    faults = (_immutable_states, _round_trip, _legal_actions, _finite, _deterministic, _no_mutation)
    optional = (_outcomes, _symmetries, _features, _baselines, _over_arrays)
    return [
        Check(f"{name or type(game).__name__}-{fault.__name__[1:]}", game, drawn, partial(fault, game))
        for drawn, group in ((cases, faults + optional), (starts, (_bulk_play,)))
        for fault in group
    ]


def renderer_checks(renderer: Renderer, game: AnyGame, *, name: str | None = None) -> list[Check]:
    """Return the checks of a renderer. Give it its options with `functools.partial`."""
    game = game_of(game)
    name = name or name_of(renderer, "renderer")

    def draw(case: Case) -> Any:
        return renderer(game, deepcopy(case.state), case.seed)

    def image_or_text(case: Case) -> str | None:
        picture, first = draw(case), draw(Case(game.initial(0)))
        if not (min(picture.size) if isinstance(picture, Image.Image) else isinstance(picture, str) and picture):
            return f"returned {excerpt(picture)}, not a PIL image or text"
        return (
            "returns text for some boards and images for others"
            if isinstance(picture, str) != isinstance(first, str)
            else None
        )

    def deterministic(case: Case) -> str | None:
        return None if draw(case) == draw(case) == draw(case) else "drew one board and seed in two ways"

    def no_mutation(case: Case) -> str | None:
        state = deepcopy(case.state)
        before = snapshot(game, state)
        renderer(game, state, case.seed)
        return "changed the state or the game" if snapshot(game, state) != before else None

    cases = st.builds(Case, states(game, over=True), seeds)
    return [
        Check(f"{name}-{fault.__name__}", game, cases, fault) for fault in (image_or_text, deterministic, no_mutation)
    ]


def snapshot(game: Game[Any], *states: Any) -> str:
    """Capture all the state of a game that a plugin could change.

    Private attributes may be caches, and are left out.
    """
    public = {name: value for name, value in vars(game).items() if not name.startswith("_")}
    return repr([public, game.actions, game.rules, [state and game.encode(state) for state in states]])


def _step(game: Game[Any], case: Case) -> tuple[Any, float, Any] | None:
    """Play a random legal move. Return the state before the random event, the points, and the state after it."""
    if not game.legal(case.state):
        return None
    moved, after, points = transition(game, case.state, random_move(game, case.state, case.seed), case.seed)
    return moved, points, after


def _immutable_states(game: Game[Any], case: Case) -> str | None:
    return None if deepcopy(case.state) in {case.state} else "a copy of the state is not equal to it"


def _round_trip(game: Game[Any], case: Case) -> str | None:
    back = game.decode(json.loads(json.dumps(game.encode(case.state))))
    return None if back == case.state else f"came back from JSON as {excerpt(back)}"


def _legal_actions(game: Game[Any], case: Case) -> str | None:
    legal = game.legal(case.state)
    known = len(set(legal).intersection(game.actions)) == len(legal)
    return None if known else f"`legal` gave {excerpt(legal)}, with a repeat or an action that is not in `actions`"


def _finite(game: Game[Any], case: Case) -> str | None:
    step = _step(game, case)
    figures = {
        "points": step[1] if step else 0,
        "difficulty": game.difficulty(case.state),
        **game.stats(case.state),
    }
    return next((f"{name} is {value}" for name, value in figures.items() if not isfinite(value)), None)


def _deterministic(game: Game[Any], case: Case) -> str | None:
    first, *others = [(game.initial(case.seed), list(game.legal(case.state)), _step(game, case)) for _ in range(3)]
    return None if all(other == first for other in others) else "one state and seed gave two results"


def _no_mutation(game: Game[Any], case: Case) -> str | None:
    state = deepcopy(case.state)
    before = snapshot(game, state)
    _step(game, Case(state, case.seed))
    return "a move changed the state that it was given, or the game" if snapshot(game, state) != before else None


def _outcomes(game: Game[Any], case: Case) -> str | None:
    step = _step(game, case)
    if step is None or (outcomes := game.outcomes(step[0])) is None:
        return None
    if not isclose(total := sum(probability for probability, _ in outcomes), 1):
        return f"the probabilities of `outcomes` add up to {total}"
    return None if step[2] in [state for _, state in outcomes] else "`chance` gave a state that `outcomes` lacks"


def _symmetries(game: Game[Any], case: Case) -> str | None:
    if (step := _step(game, case)) is None:
        return None
    action = random_move(game, case.state, case.seed)
    for (state, mirrored), (moved, _) in zip(
        game.symmetries(case.state, action), game.symmetries(step[0], action), strict=True
    ):
        if mirrored not in game.legal(state) or game.move(state, mirrored) != (moved, game.move(case.state, action)[1]):
            return f"{action} and its mirror image {mirrored} lead to states that do not mirror each other"
    return None


def _features(game: Game[Any], case: Case) -> str | None:
    alone, together = game.features([case.state]), game.features([game.initial(case.seed), case.state])
    if alone is None or together is None:
        return None
    if alone.ndim != 3 or alone.shape[:2] != (1, len(game.actions)) or alone.dtype.kind not in "iu":
        return "`features` must return integers of the shape (states, actions, features)"
    same = (alone[0] == together[1, :, : alone.shape[2]]).all()
    return None if same else "the state's `features` depend on the other states of the batch"


def _baselines(game: Game[Any], case: Case) -> str | None:
    for name, player in game.baselines().items() if game.legal(case.state) else ():
        if (action := player(case.state, case.seed)) not in game.legal(case.state):
            return f"the baseline {name} chose {action!r}, which is illegal"
    return None


def _over_arrays(game: Game[Any], case: Case) -> str | None:
    if (arrays := game.over_arrays()) is None:
        return None
    boards = [case.state, game.initial(case.seed)]
    if arrays.unpack(arrays.pack(boards)) != boards:
        return "`over_arrays` unpacks another state than it packed"
    fast, plain = turns_both_ways(game, case)
    reached = zip(fast.legal.tolist(), *map(arrays.unpack, (fast.moved, fast.after)), fast.points.tolist(), strict=True)
    for turn, (legal, moved, after, points) in zip(plain, reached, strict=True):
        if legal != (turn.after is not None):
            return f"`over_arrays` and `legal` disagree on {turn.action}"
        if legal and not ((moved, after) == (turn.moved, turn.after) and isclose(points, turn.points)):
            return f"`over_arrays` gave another state, or other points, for {turn.action}"
    return None


def turns_both_ways(game: Game[Any], case: Case) -> tuple[TurnArrays, list[Turn[Any]]]:
    """Play every action on two boards, both over arrays and one by one, so that the results can be compared."""
    arrays = game.over_arrays()
    assert arrays
    boards = (case.state, case.seed), (game.initial(case.seed), case.seed // 2)
    plain = [
        play_reply(game, state, format_of(game).write(action), seed)
        for state, seed in boards
        for action in game.actions
    ]
    actions, luck = np.tile(np.arange(len(game.actions)), 2), np.array([turn.seed for turn in plain])
    return turns_of(arrays, arrays.pack([turn.before for turn in plain]), actions, luck), plain


def _bulk_play(game: Game[Any], case: Case) -> str | None:
    for name, player in baselines(game).items():
        for fast in game.bulk_play(name, [case.seed]) or ():
            [slow] = episodes_of(game, from_player(game, player, name), [case.seed])
            if (fast.score, list(fast.states)) != (slow.score, slow.states):
                return f"`bulk_play` gave another game than {name} plays move by move"
    return None
