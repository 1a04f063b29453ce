"""Property checks that every reward must pass, and those that a recipe's `check` section asks for."""

from collections.abc import Callable
from copy import deepcopy
from dataclasses import dataclass, replace
from functools import partial
from inspect import signature
from typing import Any

import numpy as np
from hypothesis import strategies as st

from rewardlab.api.arrays import array_form, over_arrays
from rewardlab.api.game import Game
from rewardlab.api.hooks import batch_reward, group_reward, marks_of, name_of
from rewardlab.api.replies import format_of
from rewardlab.api.turn import Turn
from rewardlab.base.errors import PluginError, UserError, excerpt
from rewardlab.recipe import BaseLab, build, load_recipe
from rewardlab.rollout import group_terms
from rewardlab.scoring.advantages import exceeds
from rewardlab.scoring.calls import Call, as_reward, make_calls
from rewardlab.scoring.groups import Failure, with_none
from rewardlab.scoring.turns import play_reply
from rewardlab.testing.check import Case, Check
from rewardlab.testing.games import snapshot, turns_both_ways
from rewardlab.testing.strategies import (
    AnyGame,
    game_of,
    malformed_replies,
    replies_to,
    seeds,
    states,
    turns,
    well_formed_replies,
)

Reward = Callable[[Any], Any]


def reward_checks(
    reward: Reward,
    game: AnyGame,
    *,
    name: str | None = None,
    bounds: tuple[float, float] | None = None,
    symmetric: bool = False,
    illegal_never_wins: bool = False,
    ignores_reasoning: bool = False,
) -> list[Check]:
    """Return the checks that every reward must pass, and those for the claims made here.

    Give the reward its options with `functools.partial`, and pass a class reward as an instance.
    A group reward is checked on groups of two equal replies. A function written for TRL needs the game's name.
    """
    name = name or name_of(reward, "reward")
    if "completions" in signature(reward).parameters:
        if not isinstance(game, str | int):
            raise UserError("a function written for TRL needs an installed game's name. Or use `recipe_checks`.")
        reward = term_as_reward(build(load_recipe({"game": game}, rewards={name: {"function": reward}})), 0)
    game = game_of(game)
    under = _Subject(partial(_alone, reward) if marks_of(reward) & {"group", "batch"} else reward, game)
    anything = turns(game).map(lambda turn: Case(turn.before, turn.seed, turn.completion))
    legal = states(game).flatmap(partial(_with_replies_to, game, True))
    illegal = states(game).flatmap(partial(_with_replies_to, game, False))
    unparsed = malformed_replies(game).filter(lambda reply: format_of(game).action(reply) is None)
    checks: dict[str, tuple[st.SearchStrategy[Case], Callable[[Case], str | None]]] = {
        "finite": (legal | anything.filter(lambda case: under.turn(case).after is not None), under.invalid),
        "survives_illegal_moves": (illegal, under.invalid_on_any_illegal_move),
        "survives_unparsed_replies": (st.builds(Case, states(game), seeds, unparsed), under.invalid),
        "deterministic": (anything, under.unsteady),
        "no_mutation": (anything, under.mutation),
    }
    if not game.actions:
        del checks["survives_illegal_moves"]
    if (fast := array_form(reward)) and game.over_arrays():
        checks["over_arrays"] = st.builds(Case, states(game), seeds), partial(under.differs_over_arrays, fast)
    if "batch" in marks_of(reward):
        two_states = st.builds(Case, states(game), seeds, other_state=states(game))
        checks["independent_of_batch"] = two_states, partial(_depends_on_batch, reward, game)
    if bounds:
        checks["bounded"] = anything, partial(under.out_of_bounds, *bounds)
    if symmetric:
        checks["symmetric"] = legal, under.asymmetry
    if illegal_never_wins:
        checks["illegal_never_wins"] = illegal, under.winning_illegal_move
    if ignores_reasoning:
        checks["ignores_reasoning"] = (
            st.builds(Case, states(game), seeds, well_formed_replies(game)) | legal,
            under.reads_reasoning,
        )
    return [Check(f"{name}-{label}", game, *check) for label, check in checks.items()]


def term_as_reward(lab: BaseLab, term: int) -> Reward:
    """Wrap a recipe's term, in any convention, as a reward plugin that the checks can call."""

    def together(turns: list[Turn[Any]]) -> list[Any]:
        [values] = make_calls(lab, term, [Call(turns)])
        for failure in (value for value in values if isinstance(value, Failure)):
            raise failure.error or ValueError(failure.what)
        return values

    def alone(turn: Turn[Any]) -> Any:
        return together([turn])[0]

    reward = lab.rewards[term]
    if reward.takes_one_reply:
        if reward.over_arrays:
            over_arrays(alone)(reward.over_arrays)
        return alone
    return group_reward(together) if _reads_its_group(lab, term) else batch_reward(together)


def _reads_its_group(lab: BaseLab, term: int) -> bool:
    try:
        return lab.labels[term] in group_terms(lab)
    except PluginError:  # The checks will show on what it fails.
        return bool(lab.rewards[term].group)


def _depends_on_batch(reward: Reward, game: Game[Any], case: Case) -> str | None:
    write = format_of(game).write
    own, others = (
        [play_reply(game, state, write(answer), case.seed) for answer in game.example_answers(state)[:4]] * 2
        for state in (case.state, case.other_state)
    )
    try:
        alone, again, mixed = ([*map(as_reward, reward(turns))][-len(own) :] for turns in (own, own, others + own))
    except Exception:  # Another check reports that.
        return None
    for turn, first, second, value in zip(own, alone, again, mixed, strict=True):
        if _differ(first, value) and not _differ(first, second):
            return (
                f"its pay depends on the other {game.state_noun}s of its batch: it paid {first} for {turn.action} on "
                f"the second {game.state_noun} below, but {value} with the first in the same batch\n\n"
                + game.text(case.other_state)
            )
    return None


def _alone(reward: Reward, turn: Turn[Any]) -> Any:
    value, _ = reward([turn, turn])
    return value


def _with_replies_to(game: Game[Any], legal: bool, state: Any) -> st.SearchStrategy[Case]:
    illegal = [action for action in game.actions if action not in game.legal(state)]
    # Where every action is legal, the case has no reply, and passes.
    replies = replies_to(game, state) if legal else well_formed_replies(game, illegal) if illegal else st.none()
    return st.builds(Case, st.just(state), seeds, replies)


@dataclass(frozen=True)
class _Subject:
    """A reward under test. Each public method checks one property on a case, and returns what is wrong or None."""

    reward: Reward
    game: Game[Any]

    def turn(self, case: Case) -> Turn[Any]:
        return play_reply(self.game, deepcopy(case.state), case.reply or "", case.seed)

    def _value(self, turn: Turn[Any]) -> float | None:
        """Return the reward for a turn. Return None if it crashes or gives a bad value, which another check reports."""
        try:
            return as_reward(self.reward(turn))
        except Exception:
            return None

    def invalid(self, case: Case) -> str | None:
        value = self.reward(self.turn(case))
        try:
            as_reward(value)
        except ValueError as error:
            return str(error)
        return None

    def invalid_on_any_illegal_move(self, case: Case) -> str | None:
        return None if case.reply is None else self.invalid(case)

    def unsteady(self, case: Case) -> str | None:
        values = [self._value(self.turn(case)) for _ in range(3)]
        return f"paid {values} for one and the same turn" if len(set(values)) > 1 else None

    def mutation(self, case: Case) -> str | None:
        turn = self.turn(case)

        def seen() -> object:
            return (
                snapshot(self.game, turn.before, turn.moved, turn.after),
                turn.completion,
                turn.action,
                turn.points,
            )

        before = seen()
        self._value(turn)
        return "changed the turn, its states or the game" if seen() != before else None

    def differs_over_arrays(self, fast: Reward, case: Case) -> str | None:
        together, plain = turns_both_ways(self.game, case)
        for progress in (0.0, 1.0):
            values = np.broadcast_to(np.array(fast(replace(together, progress=progress)), np.float64), len(plain))
            for turn, value in zip(plain, with_none(values), strict=True):
                if _differ(own := self._value(replace(turn, progress=progress)), value):
                    return f"paid {own} for {turn.action}, but {value} over arrays"
        return None

    def out_of_bounds(self, low: float, high: float, case: Case) -> str | None:
        value = self._value(self.turn(case))
        return None if value is None or low <= value <= high else f"paid {value}, outside {low} to {high}"

    def asymmetry(self, case: Case) -> str | None:
        turn = self.turn(case)
        assert turn.action is not None
        # Each board of the turn is mirrored, so that the spawn lands in the mirrored place too.
        views = [self.game.symmetries(state, turn.action) for state in (turn.before, turn.moved, turn.after)]
        if not views[0]:
            return "the game has no symmetries to check"
        value = self._value(replace(turn, completion=format_of(self.game).write(turn.action)))
        for (before, action), (moved, _), (after, _) in zip(*views, strict=True):
            other = self._value(
                Turn(
                    self.game, format_of(self.game).write(action), action, before, moved, after, turn.points, turn.seed
                )
            )
            if _differ(value, other):
                return f"paid {value} below, but {other} for {action} on its mirror image\n\n{self.game.text(before)}"
        return None

    def winning_illegal_move(self, case: Case) -> str | None:
        action = self.turn(case).action
        if action is None:
            return None

        legal = self.game.legal(case.state)
        values = {
            each: self._value(self.turn(replace(case, reply=format_of(self.game).write(each))))
            for each in (action, *legal)
        }
        paid = {each: value for each, value in values.items() if value is not None}  # None wins and loses nothing.
        worst = min(paid, key=paid.__getitem__, default=action)
        if action in paid and exceeds(paid[action], paid[worst]):
            return f"paid {paid[action]} for the illegal {action}, but {paid[worst]} for the legal {worst}"
        return None

    def reads_reasoning(self, case: Case) -> str | None:
        turn = self.turn(case)
        plain = format_of(self.game).write(turn.action or "")
        value, other = self._value(turn), self._value(replace(turn, completion=plain))
        return f"paid {value} for this reply, but {other} for {excerpt(plain)}" if _differ(value, other) else None


def _differ(first: float | None, second: float | None) -> bool:
    if first is None or second is None:
        return first is not second
    return bool(exceeds(first, second) or exceeds(second, first))
