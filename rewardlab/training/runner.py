"""A run from start to end: load, measure, warm up, train, measure, save."""

import platform
import time
from collections.abc import Callable
from importlib.metadata import version
from pathlib import Path
from typing import Any

from transformers import TrainerCallback

from rewardlab.boards import Boards
from rewardlab.errors import RewardlabError
from rewardlab.files import write_json
from rewardlab.recipe import Lab
from rewardlab.recipe.validation import at
from rewardlab.runlog import RunFolder, RunLog
from rewardlab.runlog.folder import SUMMARY_FORMAT
from rewardlab.scoring import action_rewards, separates
from rewardlab.terminal import note, progress
from rewardlab.training.feed import Feed
from rewardlab.training.held_out import evaluate
from rewardlab.training.loading import device, dtype_of
from rewardlab.training.monitor import Monitor
from rewardlab.training.policy import Policy
from rewardlab.training.processes import on_main, process_count
from rewardlab.training.trainer import make_trainer
from rewardlab.training.warmup import warm_up

_STACK = ("rewardlab", "torch", "transformers", "trl", "peft", "accelerate", "bitsandbytes")


def train(lab: Lab, boards: Boards, folder: RunFolder, *, resume: bool) -> dict[str, Any]:
    started, recipe = time.monotonic(), lab.recipe
    with at(recipe.name):
        # Ahead of the model, so that a faulty reward is found before the download.
        raw = action_rewards(lab, [(sample.state, sample.seed) for sample in boards.test])
        move_terms = [label for label, varies in zip(lab.labels, separates(raw).T, strict=True) if varies.any()]
        policy = Policy.load(lab, views=(sample.view for sample in boards.train + boards.test))
    path = f"stock path, as {policy.stock_reason}" if policy.stock_reason else "shared path"
    note(f"Training {recipe.model.name} on {device()} in {_dtype_name(lab)}, on the {path}.")
    checkpoint = on_main(lambda: _begin(lab, move_terms, folder, resume))

    def measure(name: str, label: str) -> None:
        result = evaluate(policy, boards.test, label, blank=name == "blank")
        with folder.writing(), RunLog(folder.log_file) as log:
            log.set_fact(name, result)

    try:
        if checkpoint is None:
            on_main(lambda: measure("before", "before"))
        if checkpoint is None and recipe.train.warmup.steps and not policy.codec.choice:
            warm_up(policy, boards.train)
            on_main(lambda: measure("after_warmup", "after the warm-up"))
        warnings = _grpo(policy, boards, folder, checkpoint)
        on_main(lambda: _save_adapter(policy, folder))
        on_main(lambda: measure("after", "after"))
        on_main(lambda: measure("blank", "blank"))
    except (KeyboardInterrupt, RewardlabError) as error:
        kind, cause = (type(error), error) if isinstance(error, RewardlabError) else (RewardlabError, "interrupted.")
        raise kind(f"{cause}\nTo go on, repeat the command with --out {folder.path} --resume.") from error
    facts = {
        "resumed_from": checkpoint,
        "steps": recipe.train.steps,
        "response": recipe.train.response,
        "path": "stock" if policy.stock_reason else "shared",
        "warnings": warnings,
        "seconds": round(time.monotonic() - started),
    }
    return on_main(lambda: _summarise(folder, facts))


def _begin(lab: Lab, move_terms: list[str], folder: RunFolder, resume: bool) -> int | None:
    """Make the folder ready to train from its last whole checkpoint, and return that step."""
    checkpoint = folder.last_checkpoint()
    if checkpoint:
        folder.check_processes(process_count())
    if resume:
        note(f"Resuming from step {checkpoint}." if checkpoint else "There is no checkpoint yet: starting over.")
    with folder.writing(), folder.start(lab.recipe) as log:
        folder.summary_file.unlink(missing_ok=True)
        log.drop_after(checkpoint or 0)
        log.set_fact("recipe", lab.recipe.to_data() | {"plugins": [path.name for path in lab.recipe.plugins]})
        log.set_fact("actions", list(lab.game.actions))
        log.set_fact("move_terms", move_terms)
        log.set_fact("processes", process_count())
        log.set_fact("machine", {"device": device().type, "dtype": _dtype_name(lab)})
        stack = {"python": platform.python_version()} | {name: version(name) for name in _STACK}
        plugins = {f"{p.kind} {p.name}": f"{Path(p.distribution).name} {p.version}" for p in lab.plugins}
        log.set_fact("versions", stack | {"plugins": plugins})
    return checkpoint


class _OnStep(TrainerCallback):  # type: ignore[misc]
    def __init__(self, action: Callable[[], None]) -> None:
        self._action = action

    def on_step_end(self, *_: Any, **__: Any) -> None:
        self._action()


def _grpo(policy: Policy, boards: Boards, folder: RunFolder, checkpoint: int | None) -> list[str]:
    monitor = Monitor()

    def record(rows: list[dict[str, Any]]) -> None:
        with folder.writing(), RunLog(folder.log_file) as log:
            log.add(rows)
        monitor.add(rows)

    trainer = make_trainer(policy, Feed(policy, boards, folder), folder, record)
    with progress("Training", policy.train.steps, checkpoint or 0) as advance:
        trainer.add_callback(_OnStep(lambda: advance(status=monitor.status())))
        trainer.train(resume_from_checkpoint=str(folder.checkpoint(checkpoint)) if checkpoint else None)
    monitor.check()
    return list(monitor.warnings.values())


def _save_adapter(policy: Policy, folder: RunFolder) -> None:
    with folder.writing():
        policy.model.save_pretrained(folder.adapter, selected_adapters=["default"])
        policy.codec.processor.save_pretrained(folder.adapter)  # It holds the image size that was trained on.


def _summarise(folder: RunFolder, facts: dict[str, Any]) -> dict[str, Any]:
    with folder.writing(), RunLog(folder.log_file) as log:
        results = {name: log.fact(name) for name in ("before", "after_warmup", "after", "blank")}
        summary = {
            "format": SUMMARY_FORMAT,
            **results,
            **facts,
            **log.fact("machine"),
            "versions": log.fact("versions"),
        }
        write_json(folder.summary_file, summary)
    return summary


def _dtype_name(lab: Lab) -> str:
    model = lab.recipe.model
    return str(dtype_of(model)).removeprefix("torch.") + (" with 4-bit weights" if model.load_in_4bit else "")
