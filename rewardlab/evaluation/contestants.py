"""Every player as one that replies to boards, so that one rule holds for all."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from rewardlab.api.replies import reply_for
from rewardlab.errors import UserError, did_you_mean
from rewardlab.play import Responder, players
from rewardlab.recipe import Lab, build, load_recipe
from rewardlab.runlog import RunFolder
from rewardlab.terminal import note
from rewardlab.training import load_player


@dataclass(frozen=True)
class Contestants:
    """`folder` is None where only a recipe was given."""

    lab: Lab
    folder: RunFolder | None

    @classmethod
    def of(cls, source: str | Path, overrides: Sequence[str]) -> "Contestants":
        folder = RunFolder.existing(source) if Path(source).is_dir() else None
        return cls(build(load_recipe(source, overrides)), folder)

    @property
    def model(self) -> str:
        return "trained" if self.folder else "untrained"

    def check(self, name: str) -> None:
        names = ["trained", "untrained", *players(self.lab)]
        if name not in names:
            raise UserError(f"--player {name}: no such player.{did_you_mean(name, names)} Players: {', '.join(names)}.")
        if name == "trained" and not self.folder:
            raise UserError("--player trained: it needs a run folder, not a recipe.")

    def responder(self, name: str, *, greedy: bool) -> Responder:
        self.check(name)
        if name in ("trained", "untrained"):
            return load_player(self.lab, self._adapter() if name == "trained" else None, greedy=greedy)
        player = players(self.lab)[name]
        return lambda views: [reply_for(player(view.state, view.seed)) for view in views]

    def _adapter(self) -> Path:
        assert self.folder
        if self.folder.summary():
            return self.folder.adapter
        step = self.folder.last_checkpoint()
        if step is None:
            raise UserError(f"{self.folder.path}: the run has saved no model yet.")
        note(f"The run has not finished: playing its checkpoint of step {step}.")
        return self.folder.checkpoint(step)
