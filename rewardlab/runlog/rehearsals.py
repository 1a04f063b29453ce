"""Where a rehearsal keeps its learners."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from rewardlab.errors import UserError, excerpt
from rewardlab.files import make_empty_folder, read_json
from rewardlab.recipe import BaseLab
from rewardlab.results import FORMAT


@dataclass(frozen=True)
class RehearsalFolder:
    path: Path

    @classmethod
    def existing(cls, path: str | Path) -> Self:
        folder = cls(Path(path))
        if not folder.finished:
            raise UserError(f"{path}: not the folder of a finished rehearsal: `rewardlab rehearse --out` writes one.")
        return folder

    @property
    def result_file(self) -> Path:
        """Written last."""
        return self.path / "rehearsal.json"

    @property
    def finished(self) -> bool:
        return self.result_file.is_file()

    def result(self) -> dict[str, Any]:
        return read_json(self.result_file, FORMAT)

    def learner(self, seed: int) -> Path:
        return self.path / f"seed-{seed}"

    def saved_for(self, lab: BaseLab) -> Path:
        """The learner of the lab's seed. Seeds that the folder lacks go round those that it has."""
        result = self.result()
        if (saved := result["actions"]) != list(lab.game.actions):
            raise UserError(f"{self.path}: its learners play a game with other actions: {excerpt(saved)}.")
        seeds = [each["seed"] for each in result["seeds"]]
        return self.learner(seeds[(lab.recipe.seed - seeds[0]) % len(seeds)])

    @contextmanager
    def filling(self) -> Iterator[None]:
        """If the rehearsal fails, the folder is left empty, to be used again."""
        make_empty_folder(self.path)
        (claim := self.path / "recipe.yaml").touch(exist_ok=False)
        try:
            yield
        except BaseException:
            claim.unlink()
            for own in [*self.path.glob("seed-*"), self.path / "inputs"]:
                shutil.rmtree(own, ignore_errors=True)
            raise
