"""Find good weights by the cross-entropy method, and then drop the terms that add nothing."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from rewardlab.api.luck import luck
from rewardlab.base.errors import UserError
from rewardlab.base.stats import with_margin
from rewardlab.base.terminal import silence
from rewardlab.recipe import BaseLab
from rewardlab.rollout import game_seeds
from rewardlab.rollout.greedy import greedy_games, without_term
from rewardlab.scoring.advantages import Floats

ELITE, KEPT_SPREAD = 0.25, 0.3
PRUNING = 6  # It plays so many times a round's games, as a term's share of the score is hard to see.


@dataclass(frozen=True)
class Search:
    """A search works in strengths. A term's weight is its `fixed` part plus its strength times its `unit`.

    At a strength of 1, each term varies about as much as any other among a board's moves. A unit of 0 is not searched.
    """

    lab: BaseLab
    fixed: Floats
    units: Floats
    advance: Callable[..., None]

    def weights(self, strengths: Floats) -> Floats:
        return self.fixed + strengths * self.units

    def best_strengths(self) -> Floats:
        settings, rng = self.lab.recipe.tune, np.random.default_rng(luck(self.lab.recipe.seed, "tune"))
        mean, spread = np.ones(len(self.units)), np.ones(len(self.units))
        for number in range(settings.rounds):
            tried = rng.normal(mean, spread, (settings.population, len(mean))).clip(0)
            scores = self._scores(tried, f"round {number}", settings.games)
            if not number and not scores.any():
                raise UserError(
                    "every game scored 0, so there is no score to raise. `tune` needs a game whose `move` returns "
                    "points, and that one-move terms can win now and then."
                )
            elite = tried[np.argsort(-scores.mean(1), kind="stable")[: max(2, round(ELITE * len(tried)))]]
            mean, spread = elite.mean(0), KEPT_SPREAD * spread + (1 - KEPT_SPREAD) * elite.std(0, ddof=1)
            self.advance(status=f"best {with_margin(scores.mean(1).max())}")
        return np.where(self.units != 0, mean, 0)

    def pruned(self, strengths: Floats) -> Floats:
        """Drop the least useful term, again and again, until each adds more than one standard error to the score."""
        games = self.lab.recipe.tune.games * PRUNING
        while len(terms := np.flatnonzero(strengths)) > 1:
            shorter = [without_term(strengths, term) for term in terms.tolist()]
            scores = self._scores([strengths, *shorter], f"pruning {len(terms)}", games)
            losses = scores[0] - scores[1:]
            least = int(losses.mean(1).argmin())
            if losses[least].mean() > losses[least].std(ddof=1) / games**0.5:
                break
            strengths = shorter[least]
            self.advance(status=f"{len(terms) - 1} terms left")
        return strengths

    def _scores(self, strengths: Sequence[Floats] | Floats, purpose: str, games: int) -> Floats:
        """Play the same games with each set of strengths. The result has the shape (sets, games)."""
        seeds = game_seeds(self.lab.recipe.seed, f"tuning, {purpose}", games)
        with silence():
            played = greedy_games(self.lab, [self.weights(each) for each in strengths], seeds)
        return np.array([[game.score for game in games] for games in played])
