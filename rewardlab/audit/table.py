"""Every action scored on a recipe's boards, and what GRPO would see in those scores."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import combinations
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rewardlab.boards import Sample
from rewardlab.boards.samples import LEVELS
from rewardlab.parallel import in_chunks
from rewardlab.recipe import Lab
from rewardlab.scoring import action_rewards, flat, separates, totals
from rewardlab.scoring.advantages import Floats, exceeds

# Fewer boards than this with both actions legal say nothing about a pair.
LEAST_BOARDS_A_PAIR = 30


@dataclass(frozen=True)
class Table:
    """`raw` has the shape (boards, actions, terms)."""

    lab: Lab
    samples: Sequence[Sample]
    raw: Floats

    @classmethod
    def scored(cls, lab: Lab, samples: Sequence[Sample]) -> "Table":
        boards = [(lab.game.encode(sample.state), sample.seed) for sample in samples]
        return cls(lab, samples, np.array(in_chunks(partial(_score, lab), boards, 1000, "Scoring actions")))

    @cached_property
    def totals(self) -> Floats:
        return totals(self.raw, self.lab.weights)

    @cached_property
    def legal(self) -> NDArray[np.bool_]:
        game = self.lab.game
        allowed = [set(game.legal(sample.state)) for sample in self.samples]
        return np.array([[action in each for action in game.actions] for each in allowed])

    @cached_property
    def flat_odds(self) -> Floats:
        """For each board, the exact chance that a group of uniform draws is flat.

        Draws that no term scores are left out of a group, so it is flat if the rest share one value.
        """
        size = self.lab.recipe.train.num_generations
        ordered = np.sort(self.totals, 1)  # NaN sorts last.
        starts = np.pad(exceeds(ordered[:, 1:], ordered[:, :-1]), ((0, 0), (1, 0)))
        shares = np.zeros_like(ordered)
        np.add.at(
            shares,
            (np.arange(len(ordered))[:, None], starts.cumsum(1)),
            ~np.isnan(ordered) / ordered.shape[1],
        )
        unscored = np.isnan(ordered).mean(1, keepdims=True)
        odds: Floats = ((shares + unscored) ** size - unscored**size).sum(1) + unscored[:, 0] ** size
        return odds.clip(0, 1)

    def flat_groups(self, boards: NDArray[np.bool_] | slice = slice(None)) -> float:
        """The share of flat groups on those of the boards that training would keep."""
        odds = self.flat_odds[boards]
        kept = odds[~flat(self.totals[boards])] if self.lab.recipe.data.drop_flat else odds
        return float(kept.mean()) if len(kept) else 1.0

    def board(self, index: int) -> Any:
        return self.lab.game.encode(self.samples[index].state)

    def terms(self) -> dict[str, dict[str, Any]]:
        """A term's share is its covariance with the total within boards, so the shares add up to 1."""
        values = np.nan_to_num(self.raw)
        varies = separates(self.raw)
        weighted = values * np.array(self.lab.weights)
        centred = (weighted - weighted.mean(1, keepdims=True)) * varies[:, None]
        if self.lab.recipe.train.scaling == "normalize_then_sum":
            centred /= values.std(1, keepdims=True) + 1e-4
        covariance = (centred * centred.sum(2, keepdims=True)).mean((0, 1))
        teaches = not flat(self.totals).all() and covariance.sum() > 0
        return {
            label: {
                "weight": self.lab.weights[term],
                "mean": float(values[..., term].mean()),
                "fires": float((values[..., term] != 0).mean()),
                "varies": float(varies[:, term].mean()),
                "variance_share": float(covariance[term] / covariance.sum()) + 0.0 if teaches else 0.0,
            }
            for term, label in enumerate(self.lab.labels)
        }

    def never_separated(self) -> list[dict[str, Any]]:
        """Pairs of actions that tie on every board where both are legal."""
        pairs, paid = [], np.nan_to_num(self.totals)
        for pair in combinations(range(len(self.lab.game.actions)), 2):
            boards = np.flatnonzero(self.legal[:, pair].all(1))
            if len(boards) >= LEAST_BOARDS_A_PAIR and flat(paid[boards][:, pair]).all():
                actions = [self.lab.game.actions[index] for index in pair]
                pairs.append({"actions": actions, "boards": len(boards), "example": self.board(boards[0])})
        return pairs

    def levels(self) -> list[dict[str, Any]]:
        levels, paid = np.array([sample.level for sample in self.samples]), np.nan_to_num(self.totals)
        return [
            {
                "level": level,
                "boards": int(chosen.sum()),
                "flat_groups": self.flat_groups(chosen),
                "uniform_reward": float(paid[chosen].mean()),
                "best_reward": float(paid[chosen].max(1).mean()),
            }
            for level in LEVELS
            if (chosen := levels == level).any()
        ]


def _score(lab: Lab, boards: Sequence[tuple[Any, int]]) -> Floats:
    return action_rewards(lab, [(lab.game.decode(state), seed) for state, seed in boards])
