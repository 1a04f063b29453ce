"""Games played by replies, side by side so that a model sees them in batches."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from rewardlab.api.turn import Turn
from rewardlab.play.match import Match
from rewardlab.play.players import random_move
from rewardlab.prompts import View
from rewardlab.scoring.turns import play_reply

Responder = Callable[[Sequence[View]], Sequence[str]]

RULE = "An illegal or unparsed move is counted, and a random legal move is played in its place."


@dataclass(frozen=True)
class Move:
    """A reply, the action that was played for it, and the match as it stands afterwards."""

    view: View
    turn: Turn[Any]
    played: str
    match: Match


def play_replies(matches: Sequence[Match], respond: Responder) -> Iterator[Move]:
    """Play the matches to their end under `RULE`. Each reply advances its game, so none can loop."""
    while live := [match for match in matches if not match.over]:
        views = [View(match.state, match.player_seed) for match in live]
        for match, view, reply in zip(live, views, respond(views), strict=True):
            turn = play_reply(match.game, match.state, reply, match.chance_seed)
            played = turn.action if turn.action in match.legal else None
            played = played or random_move(match.game, view.state, view.seed)
            match.advance(played)
            yield Move(view, turn, played, match)
