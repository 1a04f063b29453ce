"""Score groups: play each distinct reply once, and ask each reward."""

import json
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from fractions import Fraction
from itertools import islice
from typing import Any, NamedTuple

import numpy as np

from rewardlab.api.replies import MAX_REPLY_CHARACTERS, format_of
from rewardlab.api.turn import Turn
from rewardlab.errors import PluginError, UserError, describe, excerpt
from rewardlab.recipe import BaseLab
from rewardlab.recipe.schema import LARGEST
from rewardlab.scoring.advantages import Floats, totals, weights_at
from rewardlab.scoring.trl_calls import awaited, likely_cause, trl_arguments
from rewardlab.scoring.turns import turn_of


class Group(NamedTuple):
    """All the replies to one prompt, with their luck. `tokens` is what a model generated for each, if one did."""

    state: Any
    seed: int
    replies: Sequence[str]
    progress: float = 0.0
    tokens: Sequence[Sequence[int]] | None = None


@dataclass(frozen=True)
class Scores:
    """A row a reply, group after group, and a column a term. NaN stands for None: "does not apply"."""

    turns: list[Turn[Any]]
    raw: Floats
    weights: Floats
    totals: Floats

    def plain(self, labels: Sequence[str]) -> Iterator[tuple[Turn[Any], dict[str, float | None], float | None]]:
        """Each turn with its raw values by label and its total, as JSON has them."""
        for turn, raw, total in zip(self.turns, with_none(self.raw), with_none(self.totals), strict=True):
            yield turn, dict(zip(labels, raw, strict=True)), total


def score(lab: BaseLab, groups: Sequence[Group], trainer: Mapping[str, Any] | None = None) -> Scores:
    """`trainer` holds what only a real run can give to `trl:` functions."""
    distinct, rows = _distinct_turns(lab, groups)
    turns, sizes = [distinct[row] for row in rows], [len(group.replies) for group in groups]
    raw, index = np.empty((len(rows), len(lab.rewards))), np.array(rows, np.intp)
    for term, reward in enumerate(lab.rewards):
        if reward.takes == "turn":
            raw[:, term] = _numbers(lab, term, distinct, _each_turn(lab, term, distinct))[index]
        else:
            remaining = iter(turns)
            by_group = [(list(islice(remaining, len(group.replies))), group.tokens) for group in groups]
            raw[:, term] = _numbers(lab, term, turns, _each_group(lab, term, by_group, trainer))
    weights = weights_at(lab.recipe, np.repeat([group.progress for group in groups], sizes))
    summed = totals(raw, weights)
    for row in np.flatnonzero(abs(summed) >= LARGEST):
        term = int(np.nanargmax(abs(raw[row] * weights[row])))
        raise _fault(lab, term, turns[row], "has a weight that makes the total too large for float32")
    return Scores(turns, raw, weights, summed)


def raw_of_trials(lab: BaseLab, groups: Sequence[Group]) -> Floats:
    """Raw rewards for groups that a measure made up. GRPO has no groups of one, so a lone reply meets its copy."""
    if all(reward.takes == "turn" for reward in lab.rewards):
        return score(lab, groups).raw
    filled, own = list[Group](), list[bool]()
    for group in groups:
        lone = len(group.replies) == 1
        filled.append(group._replace(replies=[*group.replies] * 2) if lone else group)
        own += [True] * len(group.replies) + [False] * lone
    return score(lab, filled).raw[np.array(own, np.bool_)]


def score_alone(lab: BaseLab, term: int, turn: Turn[Any]) -> Any:
    """What one term returns for a turn beside a copy of itself, unchecked."""
    reward = lab.rewards[term]
    return reward.function(turn) if reward.takes == "turn" else _each_group(lab, term, [([turn] * 2, None)], None)[0]


def as_reward(value: Any) -> float | None:
    """What a reward returned, as a float. Raises ValueError for what must never become a score."""
    number = value.item() if getattr(value, "shape", None) == () else value
    if number is None or (isinstance(number, int | float | Fraction) and -LARGEST < number < LARGEST):
        return None if number is None else float(number)
    raise ValueError(f"returned {excerpt(value)}, not a finite number or None")


def with_none(values: Floats) -> list[Any]:
    return list(np.where(np.isnan(values), None, values).tolist())  # type: ignore[call-overload]


def _distinct_turns(lab: BaseLab, groups: Sequence[Group]) -> tuple[list[Turn[Any]], list[int]]:
    """The turns of each group's distinct replies, and which of them each reply has."""
    game, turns, rows = lab.game, list[Turn[Any]](), list[int]()
    parse, actions = format_of(game).action, dict[str, str | None]()
    for state, seed, replies, progress, _ in groups:
        legal, row_of = game.legal(state), dict.fromkeys(replies, 0)
        for reply in row_of:
            if reply not in actions:
                if len(reply) > MAX_REPLY_CHARACTERS:
                    raise UserError(f"the reply is longer than the limit of {MAX_REPLY_CHARACTERS:,} characters.")
                actions[reply] = parse(reply)
            row_of[reply], action = len(turns), actions[reply]
            turns.append(turn_of(game, state, reply, action, action in legal, seed, progress))
        rows += map(row_of.__getitem__, replies)
    return turns, rows


def _each_turn(lab: BaseLab, term: int, turns: Sequence[Turn[Any]]) -> list[Any]:
    reward, values = lab.rewards[term].function, list[Any]()
    try:
        values.extend(map(reward, turns))
        if len(values) < len(turns):
            raise StopIteration  # The reward did, and `map` took that for its end.
    except (Exception, SystemExit) as error:
        raise _fault(lab, term, turns[len(values)], f"raised {describe(error)}") from error
    return values


def _each_group(
    lab: BaseLab, term: int, groups: Sequence[tuple[list[Turn[Any]], Any]], trainer: Mapping[str, Any] | None
) -> list[Any]:
    reward, results, values = lab.rewards[term], [], list[Any]()
    groups = [group for group in groups if group[0]]
    for turns, tokens in groups:
        try:
            from_trl = reward.takes == "trl"
            results.append(
                reward.function(**trl_arguments(lab, term, turns, tokens) | dict(trainer or {}))
                if from_trl
                else reward.function(list(turns))
            )
        except (Exception, SystemExit) as error:
            results.append(error)
            break
    for (turns, _), result in zip(groups, awaited(results), strict=False):
        if isinstance(result, BaseException):
            cause = likely_cause(lab, term, turns[0].before, result) if reward.takes == "trl" else ""
            raise _fault(lab, term, turns[0], f"raised {describe(result)}{cause}") from result
        paid = (
            result.tolist() if hasattr(result, "tolist") else list(result) if isinstance(result, Iterator) else result
        )
        if not isinstance(paid, list | tuple) or len(paid) != len(turns):
            wrong = f"must return a list of one reward for each of the {len(turns)} replies, not {excerpt(result)}"
            raise _fault(lab, term, turns[0], wrong)
        values += paid
    return values


def _numbers(lab: BaseLab, term: int, turns: Sequence[Turn[Any]], values: list[Any]) -> Floats:
    """Every rung spends its time here, so the usual case of plain, finite floats is checked all at once."""
    if set(map(type, values)) == {float} and abs(numbers := np.array(values)).max() < LARGEST:
        return numbers
    checked: list[float | None] = []
    try:
        checked.extend(map(as_reward, values))
    except ValueError as error:
        raise _fault(lab, term, turns[len(checked)], str(error)) from None
    return np.array(checked, np.float64)


def _fault(lab: BaseLab, term: int, turn: Turn[Any], what: str) -> PluginError:
    return PluginError(
        f"rewards.{lab.labels[term]} ({lab.rewards[term].source}) {what}\n"
        f"  {'problem' if lab.recipe.task else 'board'}: {json.dumps(lab.game.encode(turn.before))}\n"
        f"  reply: {excerpt(turn.completion, 500)}"
    )
