"""One game under way. A seed gives every player the same start and the same sequence of luck."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean
from typing import Any

from rewardlab.api.game import Game
from rewardlab.api.luck import luck
from rewardlab.scoring.measures import ci95


@dataclass(frozen=True)
class Outcome:
    """How a game ended. `cut` says that it reached the game's limit of moves."""

    score: float
    moves: int
    stats: dict[str, float]
    cut: bool


class Match:
    """A game under way."""

    def __init__(self, game: Game[Any], seed: int) -> None:
        self.game, self.seed = game, seed
        self.state = game.initial(luck(seed, 0))
        self.legal = game.legal(self.state)
        self.score: float = 0
        self.moves = 0

    @property
    def over(self) -> bool:
        return not self.legal or self.moves >= self.game.max_moves

    @property
    def player_seed(self) -> int:
        """For the player's choice. It says nothing of the chance that follows."""
        return luck(self.seed, 2 * self.moves + 1)

    @property
    def chance_seed(self) -> int:
        return luck(self.seed, 2 * self.moves + 2)

    def advance(self, action: str) -> None:
        moved, points = self.game.move(self.state, action)
        self.state = self.game.chance(moved, self.chance_seed)
        self.legal = self.game.legal(self.state)
        self.score += points
        self.moves += 1

    def outcome(self) -> Outcome:
        return outcome_of(self.game, self.score, self.moves, self.state)


def game_seeds(seed: int, purpose: str, count: int, start: int = 0) -> list[int]:
    stream = luck(seed, purpose)
    return [luck(stream, index) for index in range(start, start + count)]


def summarise(outcomes: Sequence[Outcome]) -> dict[str, Any]:
    scores = [outcome.score for outcome in outcomes]
    return {
        "games": len(outcomes),
        "mean_score": fmean(scores),
        "ci95": ci95(scores),
        "mean_moves": fmean(outcome.moves for outcome in outcomes),
        "cut_games": sum(outcome.cut for outcome in outcomes),
        "stats": {name: _spread([outcome.stats[name] for outcome in outcomes]) for name in outcomes[0].stats},
    }


def _spread(values: list[float]) -> dict[str, Any]:
    counts = sorted(Counter(values).items())
    return {"mean": fmean(values), "shares": {f"{value:g}": count / len(values) for value, count in counts}}


def outcome_of(game: Game[Any], score: float, moves: int, last: Any) -> Outcome:
    stats = {name: float(value) for name, value in game.stats(last).items()}
    return Outcome(float(score), moves, stats, cut=moves >= game.max_moves and bool(game.legal(last)))
