"""Parse a reply, step the game once, and ask each reward."""

import json
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from fractions import Fraction
from itertools import compress
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rewardlab.api.game import Game
from rewardlab.api.replies import MAX_REPLY_CHARACTERS, parse_action, reply_for
from rewardlab.api.turn import Turn
from rewardlab.errors import PluginError, UserError, describe, excerpt
from rewardlab.prompts import messages
from rewardlab.recipe import Lab
from rewardlab.recipe.trl_reward import TrlReward
from rewardlab.scoring.advantages import flat

# TRL holds rewards in float32, where a larger one would become infinite.
_LARGEST = float(np.finfo(np.float32).max)


@dataclass(slots=True)
class Scored:
    """A turn, each term's raw value, and their weighted sum, which is None if no term applies."""

    turn: Turn[Any]
    raw: list[float | None]
    total: float | None


def score(lab: Lab, state: Any, completion: str, seed: int) -> Scored:
    if len(completion) > MAX_REPLY_CHARACTERS:
        raise UserError(f"the reply is longer than the limit of {MAX_REPLY_CHARACTERS:,} characters.")
    return score_turn(lab, play_reply(lab.game, state, completion, seed))


def score_actions(lab: Lab, state: Any, seed: int, actions: Iterable[str] | None = None) -> list[Scored]:
    """Score the plain, well-formed reply for each action, all under one luck."""
    game = lab.game
    legal = game.legal(state)
    return [
        score_turn(lab, _play(game, state, reply_for(action), action, action in legal, seed))
        for action in (game.actions if actions is None else actions)
    ]


def action_rewards(lab: Lab, boards: Sequence[tuple[Any, int]]) -> NDArray[np.float64]:
    """Raw rewards of shape (boards, actions, terms) for (state, seed) pairs. NaN is "does not apply"."""
    raw = [[scored.raw for scored in score_actions(lab, state, seed)] for state, seed in boards]
    return np.array(raw, np.float64).reshape(len(boards), len(lab.game.actions), len(lab.labels))


def all_tie(lab: Lab, boards: Sequence[tuple[Any, int]]) -> NDArray[np.bool_]:
    """Whether every action earns the same, for each board."""
    actions = lab.game.actions

    def tie(tested: Sequence[tuple[Any, int]], among: Sequence[str]) -> NDArray[np.bool_]:
        paid = [[scored.total for scored in score_actions(lab, state, seed, among)] for state, seed in tested]
        return flat(np.array(paid, np.float64).reshape(len(tested), len(among)))

    # Two actions are enough to clear most boards.
    ties = tie(boards, (actions[0], actions[-1]))
    ties[ties] = tie(list(compress(boards, ties)), actions)
    return ties


def play_reply(game: Game[Any], state: Any, completion: str, seed: int) -> Turn[Any]:
    action = parse_action(completion, game.actions)
    return _play(game, state, completion, action, action in game.legal(state), seed)


def score_turn(lab: Lab, turn: Turn[Any]) -> Scored:
    """Every rung spends its time here, so the usual case of a plain, finite float takes no further call."""
    raw: list[float | None] = []
    total = None
    for term, reward in enumerate(lab.rewards):
        try:
            value = reward(turn) if callable(reward) else call_reward(lab, term, turn)
        except (Exception, SystemExit) as error:
            raise _fault(lab, term, turn, f"raised {describe(error)}") from error
        if type(value) is not float or not abs(value) < _LARGEST:
            try:
                value = as_reward(value)
            except ValueError as error:
                raise _fault(lab, term, turn, str(error)) from None
        raw.append(value)
        if value is not None:
            total = (total or 0.0) + lab.weights[term] * value
    return Scored(turn, raw, total)


def call_reward(lab: Lab, term: int, turn: Turn[Any]) -> Any:
    reward = lab.rewards[term]
    if isinstance(reward, TrlReward):
        return reward.score(turn, messages(lab, lab.game.text(turn.before)))
    return reward(turn)


def as_reward(value: Any) -> float | None:
    """What a reward returned, as a float. Raises ValueError for what must never become a score."""
    number = value.item() if isinstance(value, np.generic) else value
    if number is None or (isinstance(number, int | float | Fraction) and -_LARGEST < number < _LARGEST):
        return None if number is None else float(number)
    raise ValueError(f"returned {excerpt(value)}, not a finite number or None")


def _play(game: Game[Any], state: Any, completion: str, action: str | None, legal: bool, seed: int) -> Turn[Any]:
    if action is None or not legal:
        return Turn(game, completion, action, state, None, None, 0, seed)
    moved, points = game.move(state, action)
    return Turn(game, completion, action, state, moved, game.chance(moved, seed), points, seed)


def _fault(lab: Lab, term: int, turn: Turn[Any], what: str) -> PluginError:
    label = lab.labels[term]
    section = lab.recipe.rewards[label]
    sources = [plugin.distribution for plugin in lab.plugins if (plugin.kind, plugin.name) == ("reward", section.use)]
    source = section.trl or f"{section.use} from {sources[0]}"
    return PluginError(
        f"rewards.{label} ({source}) {what}\n"
        f"  board: {json.dumps(lab.game.encode(turn.before))}\n"
        f"  reply: {excerpt(turn.completion, 500)}"
    )
