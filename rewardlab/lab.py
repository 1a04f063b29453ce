"""The front door for Python and notebooks."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from rewardlab.audit import audit
from rewardlab.evaluation.contestants import Contestants, Entrant, trained_in
from rewardlab.evaluation.games import play_contest
from rewardlab.recipe import BaseLab, build, load_recipe
from rewardlab.recipe.loading import Source
from rewardlab.rehearse import rehearse
from rewardlab.results import Audit, Evaluation, Rehearsal, RunSummary
from rewardlab.rollout import Illegal
from rewardlab.training import run


class Lab(BaseLab):
    """A recipe with its live plugins, and each rung as a method.

    `source` is a recipe file, a shipped name, a run folder or a dict. `rewards` replaces the recipe's: by label, a
    function or class, or what a recipe would hold there, such as `{"use": corner, "weight": 2}` or `{"trl": mine}`.
    """

    def __init__(self, source: Source, *, rewards: Mapping[str, Any] | None = None, overrides: Sequence[str] = ()):
        built = build(load_recipe(source, overrides, rewards=rewards))
        super().__init__(built.recipe, built.game, built.renderer, built.rewards, built.plugins, built.learner)
        self._trained = None if isinstance(source, Mapping) else trained_in(source)

    def __repr__(self) -> str:
        return f"<Lab {self.recipe.name}: {self.recipe.game.use} with {', '.join(self.labels)}>"

    def audit(self) -> Audit:
        """What the rewards prefer, how well that plays, and how they can be hacked."""
        return audit(self.recipe)[0]

    def rehearse(self, out: str | Path | None = None) -> Rehearsal:
        """What a small learner picks up from them. Once saved in the folder `out`, it is `evaluate`'s `trained`."""
        result = rehearse(self.recipe, out)
        self._trained = trained_in(Path(out).resolve()) if out else self._trained
        return result

    def run(self, out: str | Path | None = None, *, resume: bool = False) -> RunSummary:
        """Train the recipe's model in the folder `out`. From then on `evaluate` knows it as `trained`."""
        summary = run(self.recipe, out, resume=resume)
        self._trained = trained_in(Path(summary.folder).resolve())
        return summary

    def evaluate(
        self,
        *players: Entrant,
        games: int = 16,
        greedy: bool = False,
        illegal: Illegal = "random",
        model: str | None = None,
    ) -> Evaluation:
        """Full games beside the baselines. A player is a `rewardlab.Player`, or what `--player` takes."""
        return play_contest(
            Contestants(self, self._trained), players, games, greedy=greedy, illegal=illegal, model=model
        )
