"""Parse replies and play their actions, to make the turns that rewards receive."""

from collections.abc import Callable, Sequence
from typing import Any

from rewardlab.api.domain import Domain
from rewardlab.api.replies import MAX_REPLY_CHARACTERS, format_of
from rewardlab.api.transcript import Reply, action_in, text_of
from rewardlab.api.turn import Turn
from rewardlab.base.errors import UserError


def play_reply(domain: Domain[Any], state: Any, reply: Reply, seed: int) -> Turn[Any]:
    return play_replies(domain, state, [reply], seed, 0.0, action_reader(domain))[0]


def play_replies(
    domain: Any,
    state: Any,
    replies: Sequence[Reply],
    seed: int,
    progress: float,
    action_of: Callable[[Reply], str | None],
) -> list[Turn[Any]]:
    actions = list(map(action_of, replies))
    return [
        Turn(domain, reply, action, state, moved, after, points, seed, progress)
        if isinstance(reply, str)
        else Turn(domain, reply.text, action, state, moved, after, points, seed, progress, reply)
        for reply, action, (moved, after, points) in zip(
            replies, actions, domain.play_actions(state, actions, seed), strict=True
        )
    ]


def action_reader(domain: Domain[Any]) -> Callable[[Reply], str | None]:
    """Return a function that parses a reply's action.

    It is cached, as audits give the same few replies on every board.
    """
    return _Actions(format_of(domain).action).__getitem__


class _Actions(dict[Reply, str | None]):
    def __init__(self, parse: Callable[[str], str | None]) -> None:
        self._parse = parse

    def __missing__(self, reply: Reply) -> str | None:
        if len(text_of(reply)) > MAX_REPLY_CHARACTERS:
            raise UserError(f"the reply is longer than the limit of {MAX_REPLY_CHARACTERS:,} characters.")
        return self.setdefault(reply, action_in(reply, self._parse))
