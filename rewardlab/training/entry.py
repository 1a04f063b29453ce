"""The package's public functions. Each makes its cheap checks before torch loads."""

import re
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from rewardlab.api.faults import at
from rewardlab.base.errors import UserError
from rewardlab.base.terminal import note
from rewardlab.boards import make_boards
from rewardlab.recipe import Recipe, build
from rewardlab.recipe.reasoners import reasoner_of
from rewardlab.recipe.sources import written_out
from rewardlab.recipe.training_keys import Train
from rewardlab.results import RunSummary
from rewardlab.rollout import named_policies
from rewardlab.runlog import RunFolder
from rewardlab.runlog.rehearsals import RehearsalFolder
from rewardlab.training.batching import Batching
from rewardlab.training.launch import has_gpu, in_cpu_processes
from rewardlab.training.processes import on_main, process_count
from rewardlab.training.start import missing_start, starting_adapter
from rewardlab.training.versions import check_versions


def validate(recipe: Recipe) -> dict[str, Any]:
    """Check what `run` would refuse before it needs boards or a model. Returns the resolved recipe."""
    with at(recipe.name):
        check_versions()
        (batching := Batching(recipe.train, process_count())).check()
        batching.warn_if_costly()
        _check_warmup(recipe)
        if advice := missing_start(recipe):
            note(f"start_from: {advice}")
        elif not (recipe.start_from and RehearsalFolder(recipe.start_from).finished):
            starting_adapter(recipe)
        if recipe.continual.rate and not re.fullmatch("adamw_torch(_fused)?|muon|sgd", recipe.train.optim):
            raise UserError(
                f"continual.rate: it cannot reset the state of {recipe.train.optim}. Use train.optim=adamw_torch."
            )
        if recipe.train.trl or recipe.train.optim != Train().optim:
            from rewardlab.training.settings import trl_config

            trl_config(recipe, Path("unused"))
    return recipe.to_data()


def _check_warmup(recipe: Recipe) -> None:
    reasoner_of(recipe)
    if player := recipe.train.warmup.player:
        (lab := build(recipe)).needs_a_game("train.warmup.player")
        if player not in (players := named_policies(lab)):
            raise UserError(f"train.warmup.player: no such player. Use {', '.join(players)}.")


def run(recipe: Recipe, out: str | Path | None = None, *, resume: bool = False) -> RunSummary:
    """Train with GRPO in the folder `out` (by default under runs/). Returns the summary and its `folder`."""
    if advice := missing_start(recipe):
        raise UserError(f"{recipe.name}: start_from: {advice}")
    validate(recipe)
    with TemporaryDirectory() as sources:
        with at(recipe.name):
            work = partial(_run, written_out(recipe, Path(sources)), out, resume)
        shares = recipe.train.cpu_processes > 1 and process_count() == 1 and not has_gpu()
        return in_cpu_processes(recipe.train.cpu_processes, work) if shares else work()


def _run(recipe: Recipe, out: str | Path | None, resume: bool) -> RunSummary:
    with ExitStack() as held:
        with at(recipe.name):
            lab = build(recipe)

        def claim() -> tuple[RunFolder, dict[str, Any] | None]:
            folder = RunFolder(Path(out)) if out else RunFolder.default(recipe.name, resume=resume)
            held.enter_context(folder.claimed(lab.recipe, resume=resume))
            return folder, folder.summary()

        folder, summary = on_main(claim)
        if summary and summary["steps"] == recipe.train.steps:
            note(f"{folder.path}: this run has already finished.")
        else:
            with at(recipe.name):
                start, boards = starting_adapter(recipe), make_boards(lab)
            from rewardlab.training.runner import train

            summary = train(lab, boards, folder, start, resume=resume)
    fields: dict[str, Any] = {"games": None, "model_cuts": [], **summary, "folder": str(folder.path)}
    return RunSummary(**fields)
