"""Where a rehearsal keeps its learners."""

from contextlib import AbstractContextManager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from rewardlab.base.errors import UserError, excerpt
from rewardlab.base.files import claimed, read_json
from rewardlab.recipe import BaseLab
from rewardlab.results import FORMAT

OWN_FILES = r"recipe\.yaml|rehearsal\.json|inputs(/.*)?|seed-\d+(/weights\.safetensors)?|\.lock|\.unfinished"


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
        """The file with the rehearsal's result. It is written last, so it shows that the rehearsal finished."""
        return self.path / "rehearsal.json"

    @property
    def finished(self) -> bool:
        return self.result_file.is_file()

    def result(self) -> dict[str, Any]:
        return read_json(self.result_file, FORMAT)

    def learner(self, seed: int) -> Path:
        return self.path / f"seed-{seed}"

    def saved_for(self, lab: BaseLab) -> Path:
        """Return the folder of the saved learner for the lab's seed.

        If that seed was not saved, the saved ones are reused in turn.
        """
        result = self.result()
        if (saved := result["actions"]) != list(lab.game.actions):
            raise UserError(f"{self.path}: its learners play a game with other actions: {excerpt(saved)}.")
        seeds = [each["seed"] for each in result["seeds"]]
        return self.learner(seeds[(lab.recipe.seed - seeds[0]) % len(seeds)])

    def filling(self) -> AbstractContextManager[None]:
        """Hold the folder while a rehearsal writes it.

        After a failure it is left empty, and after a kill the next attempt clears it.
        """
        return claimed(self.path, OWN_FILES, empty_on_failure=True)
