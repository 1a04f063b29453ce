"""One game under way. A seed gives every player the same start and the same random events."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean
from typing import Any

from rewardlab.api.game import Game, transition
from rewardlab.api.luck import luck
from rewardlab.base.stats import ci95
from rewardlab.recipe.prompts import View
from rewardlab.results import Games, Spread


@dataclass(frozen=True)
class Outcome:
    """The result of a full game. `cut` says that it was stopped at the game's limit of moves."""

    score: float
    moves: int
    stats: dict[str, float]
    cut: bool


class Match:
    """A game under way. `view.seed` is for the player, and says nothing of the chance that follows."""

    def __init__(self, game: Game[Any], seed: int, saved: tuple[Any, float, int] | None = None) -> None:
        self.game, self.seed = game, seed
        self._arrive(*saved or (game.initial(luck(seed, 0)), 0, 0))

    def advance(self, action: str) -> None:
        _, state, points = transition(self.game, self.state, action, chance_seed(self.seed, self.moves))
        self._arrive(state, self.score + points, self.moves + 1)

    def _arrive(self, state: Any, score: float, moves: int) -> None:
        self.state, self.score, self.moves = state, score, moves
        self.legal = self.game.legal(state)
        self.over = not self.legal or moves >= self.game.max_moves
        self.view = View(state, luck(self.seed, 2 * moves + 1))

    def outcome(self) -> Outcome:
        return outcome_of(self.game, self.score, self.moves, self.state)


def chance_seed(seed: int, move: int) -> int:
    """Return the seed of the random event after a game's move, counted from 0."""
    return luck(seed, 2 * move + 2)


def game_seeds(seed: int, purpose: str, count: int, start: int = 0) -> list[int]:
    stream = luck(seed, purpose)
    return [luck(stream, index) for index in range(start, start + count)]


def summarise(outcomes: Sequence[Outcome]) -> Games:
    scores = [outcome.score for outcome in outcomes]
    return {
        "games": len(outcomes),
        "mean_score": fmean(scores),
        "ci95": ci95(scores),
        "mean_moves": fmean(outcome.moves for outcome in outcomes),
        "cut_games": sum(outcome.cut for outcome in outcomes),
        "stats": {name: _spread([outcome.stats[name] for outcome in outcomes]) for name in outcomes[0].stats},
    }


def _spread(values: list[float]) -> Spread:
    counts = sorted(Counter(values).items())
    return {"mean": fmean(values), "shares": {f"{value:g}": count / len(values) for value, count in counts}}


def outcome_of(game: Game[Any], score: float, moves: int, last: Any) -> Outcome:
    stats = {name: float(value) for name, value in game.stats(last).items()}
    return Outcome(float(score), moves, stats, cut=moves >= game.max_moves and bool(game.legal(last)))
