"""Play many games side by side, so that a policy sees their boards in batches."""

from collections import deque
from collections.abc import Container, Iterable, Iterator, Sequence
from statistics import fmean
from typing import Any, Literal, NamedTuple

from rewardlab.api.game import Game
from rewardlab.api.luck import luck
from rewardlab.base.errors import UserError
from rewardlab.recipe.prompts import View
from rewardlab.rollout.match import Match
from rewardlab.rollout.policy import Answer, Policy

Illegal = Literal["random", "next"]
RULES: dict[Illegal, str] = {
    "random": "An illegal or unparsed move is counted, and a random legal move is played in its place.",
    "next": "An illegal or unparsed move is counted, and the player's likeliest legal move is played in its place, "
    "or a random one if it ranks none.",
}
RECENT_GAMES = 32
_MOST_BOARDS_SKIPPED = 10_000


class Move(NamedTuple):
    """An answer, the action that was played for it, and the match as it stands afterwards."""

    view: View
    answer: Answer
    played: str
    match: Match


def rollout(
    matches: Sequence[Match], policy: Policy, illegal: Illegal = "random", moves: int | None = None
) -> Iterator[Move]:
    """Play the matches to their end, or for so many `moves`. Every answer advances its game, so none can loop."""
    while matches := [match for match in matches if not match.over and match.moves != moves]:
        yield from _step(matches, policy([match.view for match in matches]), illegal)


def _step(matches: Sequence[Match], answers: Sequence[Answer], illegal: Illegal) -> list[Move]:
    moves = []
    for match, answer in zip(matches, answers, strict=True):
        view, played, options = match.view, answer.action, match.legal
        if played is None or played not in options:
            if illegal == "next" and answer.probabilities is not None:
                chances = dict(zip(match.game.actions, answer.probabilities, strict=True))
                most = max(chances[action] for action in options)
                options = [action for action in options if chances[action] == most]
            played = options[view.seed % len(options)]
        match.advance(played)
        moves.append(Move(view, answer, played, match))
    return moves


class Pool:
    """A pool of ongoing games, which a learner advances with the answers that it trains on.

    A finished game is replaced.
    """

    def __init__(self, game: Game[Any], seed: int, size: int, held_out: Container[Any]) -> None:
        self._game, self._seed, self._held_out = game, seed, held_out
        self._started, self._scores = 0, deque[float](maxlen=RECENT_GAMES)
        self.matches = [self.ready(self._new()) for _ in range(size)]

    @property
    def recent_score(self) -> float | None:
        return fmean(self._scores) if self._scores else None

    @property
    def states(self) -> Sequence[Any]:
        return [match.state for match in self.matches]

    def play(self, actions: Iterable[int]) -> None:
        """Play a legal action, by its number, in each game."""
        self.advance([Answer(self._game.actions[action]) for action in actions])

    def advance(self, answers: Sequence[Answer]) -> None:
        """Play each answer or, for an illegal one, the likeliest legal action."""
        self.matches = [self.ready(move.match) for move in _step(self.matches, answers, "next")]

    def to_data(self) -> dict[str, Any]:
        games = [
            [match.seed, self._game.encode(match.state), float(match.score), match.moves] for match in self.matches
        ]
        return {"started": self._started, "scores": list(self._scores), "games": games}

    def restore(self, data: dict[str, Any]) -> None:
        self._started, self._scores = data["started"], deque(data["scores"], RECENT_GAMES)
        self.matches = [
            Match(self._game, seed, (self._game.decode(state), score, moves))
            for seed, state, score, moves in data["games"]
        ]

    def _new(self) -> Match:
        self._started += 1
        return Match(self._game, luck(self._seed, "own play", self._started - 1))

    def ready(self, match: Match) -> Match:
        """Advance a game by random moves until its board is not a held-out one."""
        for _ in range(_MOST_BOARDS_SKIPPED):
            if match.over:
                self._scores.append(float(match.score))
                match = self._new()
            elif match.state in self._held_out:
                _step([match], [Answer(None)], "random")
            else:
                return match
        raise UserError("data.source: own play finds no board that is not held out. Lower data.test.")
