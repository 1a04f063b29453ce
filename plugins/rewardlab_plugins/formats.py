"""Rewards for the format of a reply. With `response: choice` every reply has the same format, so they do not vary."""

from collections.abc import Callable
from functools import lru_cache
from typing import Any

from rewardlab import Turn, hookimpl, over_arrays

_TAGS = ("<think>", "</think>", "<answer>", "</answer>")


def tag_presence(turn: Turn[Any]) -> float:
    """Pay 0.25 for each of the four think and answer tags that appears."""
    text = turn.completion
    return 0.25 * (("<think>" in text) + ("</think>" in text) + ("<answer>" in text) + ("</answer>" in text))


def tag_order(turn: Turn[Any]) -> float:
    """Pay 1 if the four tags appear in order, with anything around and between them."""
    return _in_order(turn.completion)


@lru_cache(maxsize=64)  # Audits and rehearsals ask about the same few replies on every board.
def _in_order(text: str) -> float:
    position = 0
    for tag in _TAGS:
        position = text.find(tag, position)
        if position < 0:
            return 0.0
    return 1.0


def valid_action(turn: Turn[Any]) -> float:
    """Pay 1 if the reply has an answer. In a game it must name an action, legal or not."""
    return float(turn.action is not None)


def strict_format(turn: Turn[Any]) -> float:
    """Pay 1 for one think block, then one answer, with only white space outside; or under `boxed`, for one box."""
    return float(turn.well_formed)


_REWARDS = (tag_presence, tag_order, valid_action, strict_format)
for _reward in _REWARDS:
    over_arrays(_reward)(lambda turns: 1.0)  # There every reply is well formed.


@hookimpl
def rewardlab_rewards() -> dict[str, Callable[..., float]]:
    return {reward.__name__: reward for reward in _REWARDS}
