"""Where a run keeps its files, and who may write there."""

import filecmp
import re
import shutil
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from rewardlab.base.errors import RewardlabError, UserError, describe
from rewardlab.base.files import LOCK, folder_name, locked, make_folder, not_empty, read_json
from rewardlab.recipe import Recipe
from rewardlab.recipe.layers import flattened
from rewardlab.recipe.loading import load_recipe, read_recipe
from rewardlab.recipe.stored import INPUTS, portable, store_recipe
from rewardlab.results import FORMAT
from rewardlab.runlog.log import RunLog

_WHOLE = "whole"  # Written into a checkpoint last.
# A resumed run may differ in these, as they do not touch what it learns.
_FREE_KEYS = re.compile(
    r"name$|.*\.key_variable$|audit\.|rehearse\.|eval\.|train\.(save_every|stop_on)$|model\.gpu_memory_gb$"
)


@dataclass(frozen=True)
class RunFolder:
    path: Path

    @classmethod
    def existing(cls, path: str | Path) -> "RunFolder":
        folder = cls(Path(path))
        if not folder.started:
            raise UserError(f"{path}: not a run folder: it needs recipe.yaml and run.sqlite.")
        return folder

    @classmethod
    def default(cls, name: str, *, resume: bool) -> "RunFolder":
        """Choose the first unused folder of runs/NAME, runs/NAME-2 and so on. To resume, choose the last used one."""
        stem = folder_name(name)
        paths = [Path("runs", stem)]
        while paths[-1].exists():
            paths.append(Path("runs", f"{stem}-{len(paths) + 1}"))
        return cls(paths[-2] if resume and len(paths) > 1 else paths[-1])

    @property
    def recipe_file(self) -> Path:
        return self.path / "recipe.yaml"

    @property
    def log_file(self) -> Path:
        return self.path / "run.sqlite"

    @property
    def summary_file(self) -> Path:
        return self.path / "summary.json"

    @property
    def adapter(self) -> Path:
        return self.path / "adapter"

    @property
    def warmup_adapter(self) -> Path:
        return self.path / "warmup"

    @property
    def checkpoints(self) -> Path:
        return self.path / "checkpoints"

    @property
    def started(self) -> bool:
        return self.recipe_file.is_file() and self.log_file.is_file()

    def summary(self) -> dict[str, Any] | None:
        """Read the run's results, or return None if it has not finished."""
        return read_json(self.summary_file, FORMAT) if self.summary_file.exists() else None

    @contextmanager
    def claimed(self, recipe: Recipe, *, resume: bool) -> Iterator[None]:
        """Hold the folder for this process alone. If the run never starts, no folder stays behind."""
        created, lock_file = not self.path.exists(), self.path / LOCK
        make_folder(self.path)
        used = [path for path in self.path.iterdir() if path != lock_file]
        if used and not self.started and not (self.recipe_file.is_file() and lock_file.exists()):
            raise not_empty(self.path)
        with ExitStack() as afterwards, locked(self.path):
            if not used:
                afterwards.callback(self._clear_unless_started, created)
            elif not resume:
                raise UserError(f"{self.path}: it already holds a run. Add --resume, or choose another --out.")
            else:
                self._check_unchanged(recipe)
            yield

    def start(self, recipe: Recipe) -> RunLog:
        store_recipe(recipe, self.path)
        log = RunLog(self.log_file) if self.log_file.exists() else RunLog.create(self.log_file)
        log.upgrade()
        return log

    @contextmanager
    def writing(self) -> Iterator[None]:
        """Turn any error inside this block into one about a failed write.

        Each library has its own error for a full disk.
        """
        try:
            yield
        except RewardlabError:
            raise
        except Exception as error:
            raise RewardlabError(f"{self.path}: a write failed. Is the disk full? ({describe(error)})") from error

    def check_processes(self, count: int) -> None:
        with RunLog(self.log_file) as log:
            if (before := log.fact("processes")) != count:
                raise UserError(f"{self.path}: cannot resume with {count} process(es): the run had {before}.")

    def checkpoint(self, step: int) -> Path:
        return self.checkpoints / f"checkpoint-{step}"

    def last_checkpoint(self) -> int | None:
        """Return the step of the newest checkpoint that was written whole."""
        marks = self.checkpoints.glob(f"checkpoint-*/{_WHOLE}")
        return max((int(mark.parent.name.rpartition("-")[2]) for mark in marks), default=None)

    def keep_checkpoint(self, step: int) -> None:
        """Mark a checkpoint as whole, and only then remove the others."""
        (self.checkpoint(step) / _WHOLE).touch()
        for other in set(self.checkpoints.glob("checkpoint-*")) - {self.checkpoint(step)}:
            (other / _WHOLE).unlink(missing_ok=True)
            shutil.rmtree(other)

    def _clear_unless_started(self, created: bool) -> None:
        if not self.started:
            self.recipe_file.unlink(missing_ok=True)
            shutil.rmtree(self.path / INPUTS, ignore_errors=True)
            (self.path / LOCK).unlink(missing_ok=True)
            if created:
                with suppress(OSError):
                    self.path.rmdir()

    def _check_unchanged(self, recipe: Recipe) -> None:
        data, _ = portable(recipe)
        # Through the schema, so that keys which later releases add take their defaults.
        old = flattened(Recipe.model_validate(read_recipe(self.recipe_file)).to_data())
        new = flattened(data)
        if new.keys() - old.keys():  # A plugin may have gained options too.
            with suppress(UserError):
                old = flattened(load_recipe(self.recipe_file).to_data()) | old
        steady = recipe.train.lr_scheduler_type.startswith("constant") and not recipe.has_schedule
        if steady and new["train.steps"] > old["train.steps"]:
            old["train.steps"] = new["train.steps"]  # A longer run begins exactly as the shorter one did.
        changes = [
            f"{key} was {old.get(key, 'absent')} and is now {new.get(key, 'absent')}"
            for key in {**old, **new}
            if _by_name(old.get(key, ...), new.get(key)) != _by_name(new.get(key, ...), new.get(key))
            and not _FREE_KEYS.match(key)
        ]
        sources = {data["data"]["source"]: recipe.data.file} | {
            data[recipe.kind][option]: value
            for option, value in recipe.domain.options.items()
            if isinstance(value, Path)
        }
        for copy, source in sources.items() if not changes else ():
            if source and (self.path / copy).is_file() and not filecmp.cmp(source, self.path / copy, shallow=False):
                changes.append(f"the contents of {source} differ")
        if changes:
            raise UserError(f"{self.path}: cannot resume with a changed recipe: {'; '.join(changes)}.")


def _by_name(value: Any, now: Any) -> Any:
    """Reduce a copied file's path to its name for comparison, since a run may have stored the original path."""
    return Path(value).name if isinstance(value, str) and str(now).startswith(f"{INPUTS}/") else value
