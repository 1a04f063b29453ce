"""A run from start to end: load, measure, warm up, train, measure, save."""

import platform
import time
from collections.abc import Callable, Sequence
from functools import partial
from importlib.metadata import version
from pathlib import Path
from typing import Any

import torch
from transformers import TrainerCallback

from rewardlab.api.faults import at, game_faults
from rewardlab.api.luck import luck
from rewardlab.api.replies import format_of
from rewardlab.base.errors import RewardlabError, excerpt
from rewardlab.base.files import write_json
from rewardlab.base.stats import with_margin
from rewardlab.base.terminal import note, progress, warn
from rewardlab.boards import Boards, Sample, measure_held_out
from rewardlab.models import load_policy
from rewardlab.models.devices import device
from rewardlab.models.loading import dtype_of
from rewardlab.models.model import LanguageModel
from rewardlab.recipe import BaseLab
from rewardlab.recipe.stored import portable
from rewardlab.results import FORMAT, Evaluation
from rewardlab.rollout import Policy, contest, evaluation, shown_blank
from rewardlab.runlog import RunFolder, RunLog
from rewardlab.scoring import Group, action_rewards, score, separates
from rewardlab.training.callbacks import LogUpdates, StopOnFinding
from rewardlab.training.choice import ChoiceTrainer
from rewardlab.training.feed import Feed
from rewardlab.training.processes import on_main, process_count
from rewardlab.training.recorder import Recorder
from rewardlab.training.tools import ToolTrainer
from rewardlab.training.trainer import SharedTrainer, StockTrainer
from rewardlab.training.warmup import warm_up

_STACK = ("rewardlab", "torch", "transformers", "trl", "peft", "accelerate", "bitsandbytes")


def train(lab: BaseLab, boards: Boards, folder: RunFolder, start: Path | None, *, resume: bool) -> dict[str, Any]:
    started, recipe = time.monotonic(), lab.recipe
    with at(recipe.name):
        # Ahead of the model, so that a faulty reward is found before the download.
        move_terms = _move_terms(lab, boards.test)
        model = LanguageModel.load(lab, start, (sample.view for sample in boards.train + boards.test), trainable=True)
    path = f"stock path, as {model.stock_reason}" if model.stock_reason else "shared path"
    cuts = f" ({', '.join(recipe.model.cuts)})" if recipe.model.cuts else ""
    note(f"Training {recipe.model.name}{cuts} on {device()} in {_dtype_name(lab)}, on the {path}.")
    checkpoint = on_main(lambda: _begin(lab, move_terms, folder, resume))

    def measure(name: str, label: str) -> None:
        policy = model.policy(luck(recipe.seed, "held out"))
        result = measure_held_out(lab, shown_blank(lab.game, policy) if name == "blank" else policy, boards.test, label)
        with folder.writing(), RunLog(folder.log_file) as log:
            log.set_fact(name, result)

    try:
        with game_faults():
            if checkpoint is None:
                on_main(lambda: measure("before", "before"))
            if checkpoint is None and recipe.train.warmup.steps and not model.codec.choice:
                warm_up(model, boards)
                on_main(lambda: _save_adapter(model, folder, folder.warmup_adapter))
                on_main(lambda: measure("after_warmup", "after the warm-up"))
            warnings = _grpo(model, boards, folder, checkpoint)
            on_main(lambda: _save_adapter(model, folder, folder.adapter))
            on_main(lambda: measure("after", "after"))
            on_main(lambda: measure("blank", "blank"))
            games = on_main(lambda: _full_games(model, folder)) if recipe.eval.games and recipe.game else None
    except (MemoryError, RuntimeError) as error:
        # On a CPU, torch raises a plain RuntimeError.
        if not isinstance(error, MemoryError | torch.OutOfMemoryError) and "can't allocate memory" not in str(error):
            raise
        raise RewardlabError(
            "out of memory. Lower train.per_device_train_batch_size and raise train.gradient_accumulation_steps, "
            "lower train.max_completion_length or the image's size, or set model.load_in_4bit."
        ) from error
    except (KeyboardInterrupt, RewardlabError) as error:
        kind, cause = (type(error), error) if isinstance(error, RewardlabError) else (RewardlabError, "interrupted.")
        raise kind(f"{cause}\nTo go on, repeat the command with --out {folder.path} --resume.") from error
    facts = {
        "games": games,
        "model_cuts": recipe.model.cuts,
        "resumed_from": checkpoint,
        "steps": recipe.train.steps,
        "response": recipe.train.response,
        "path": "stock" if model.stock_reason else "shared",
        "warnings": warnings,
        "seconds": round(time.monotonic() - started),
    }
    return on_main(lambda: _summarise(folder, facts))


def _move_terms(lab: BaseLab, test: Sequence[Sample]) -> list[str]:
    """Return the terms that tell actions apart, or in a task the right answer from another problem's."""
    if lab.domain.toolbox:  # A reply without calls shows nothing of its terms, except that they run.
        score(lab, [Group(*test[0].board, ["", "Done."])])
        return list(lab.labels)
    if lab.domain.actions:
        separating = separates(action_rewards(lab, [sample.board for sample in test]), lab.recipe.train)
    else:
        separating = _separating_answers(lab, test[:32])
    return [label for term, label in enumerate(lab.labels) if separating[:, term].any()]


def _separating_answers(lab: BaseLab, test: Sequence[Sample]) -> Any:
    replies = [format_of(lab.domain).write(sample.state.answer or "0", "I work it out.") for sample in test]
    groups = [Group(*sample.board, [replies[number], replies[number - 1]]) for number, sample in enumerate(test)]
    separating = separates(score(lab, groups).raw.reshape(len(groups), 2, -1), lab.recipe.train)
    if len(set(replies)) > 1 and not separating.any():
        warn(
            f"no term tells a right answer from a wrong one in replies such as {excerpt(replies[0])}. If the rewards "
            "read another layout, the accuracy will miss their answers. `rewardlab audit` finds it, for reply.layout."
        )
    return separating


def _begin(lab: BaseLab, move_terms: list[str], folder: RunFolder, resume: bool) -> int | None:
    """Make the folder ready to train from its last whole checkpoint, and return that step."""
    checkpoint = folder.last_checkpoint()
    if checkpoint:
        folder.check_processes(process_count())
    if resume:
        note(f"Resuming from step {checkpoint}." if checkpoint else "There is no checkpoint yet: starting over.")
    with folder.writing(), folder.start(lab.recipe) as log:
        folder.summary_file.unlink(missing_ok=True)
        log.drop_after(checkpoint or 0)
        log.set_fact("recipe", portable(lab.recipe)[0])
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


def make_trainer(model: LanguageModel, feed: Feed, folder: RunFolder, recorder: Recorder) -> StockTrainer:
    if model.lab.domain.toolbox:
        return ToolTrainer(model, feed, folder, recorder)
    generating = StockTrainer if model.stock_reason else SharedTrainer
    return (ChoiceTrainer if model.codec.choice else generating)(model, feed, folder, recorder)


def _grpo(model: LanguageModel, boards: Boards, folder: RunFolder, checkpoint: int | None) -> list[str]:
    feed, recorder = Feed(model, boards, folder), Recorder(folder)
    trainer = make_trainer(model, feed, folder, recorder)
    if checkpoint:
        trainer.restore(folder.checkpoint(checkpoint))
    trainer.add_callback(LogUpdates(recorder.monitor))
    if model.train.stop_on:
        trainer.add_callback(StopOnFinding(recorder.monitor, trainer.batching.steps_per_cycle))

    def status() -> str:
        recent = feed.pool.recent_score if feed.pool else None
        return ("" if recent is None else f"recent games {with_margin(recent)} | ") + recorder.monitor.status()

    with progress("Training", model.train.steps, checkpoint or 0) as advance:
        trainer.add_callback(_OnStep(lambda: advance(status=status())))
        try:
            trainer.train(resume_from_checkpoint=str(folder.checkpoint(checkpoint)) if checkpoint else None)
        finally:
            recorder.close()
    recorder.monitor.check()
    return list(recorder.monitor.warnings.values())


def _save_adapter(model: LanguageModel, folder: RunFolder, path: Path) -> None:
    with folder.writing():
        model.network.save_pretrained(path, selected_adapters=["default"])
        model.codec.processor.save_pretrained(path)  # It holds the image size that was trained on.
        if model.calibration:
            model.calibration.save(path)


def _full_games(model: LanguageModel, folder: RunFolder) -> Evaluation:
    lab, settings = model.lab, model.lab.recipe.eval
    trained = partial(model.policy, luck(lab.recipe.seed, "play"), greedy=settings.greedy)
    entrants: dict[str, Callable[[], Policy]] = {"trained": trained, "blank": lambda: shown_blank(lab.game, trained())}
    if folder.warmup_adapter.is_dir():
        entrants["warmup"] = partial(load_policy, lab, folder.warmup_adapter, greedy=settings.greedy)
    players = contest(lab, entrants, settings.games, settings.illegal)
    return evaluation(lab, players, settings.illegal, greedy=settings.greedy, model_played=True)


def _summarise(folder: RunFolder, facts: dict[str, Any]) -> dict[str, Any]:
    with folder.writing(), RunLog(folder.log_file) as log:
        results = {name: log.fact(name) for name in ("before", "after_warmup", "after", "blank")}
        summary = {
            "format": FORMAT,
            **results,
            **facts,
            **log.fact("machine"),
            "versions": log.fact("versions"),
        }
        write_json(folder.summary_file, summary)
    return summary


def _dtype_name(lab: BaseLab) -> str:
    model = lab.recipe.model
    return str(dtype_of(model)).removeprefix("torch.") + (" with 4-bit weights" if model.load_in_4bit else "")
