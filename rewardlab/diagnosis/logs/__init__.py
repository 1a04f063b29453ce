"""Each trainer's log, read as batches."""

from pathlib import Path

from rewardlab.diagnosis.logs.base import Log
from rewardlab.diagnosis.logs.own import OwnLog
from rewardlab.diagnosis.logs.trl import STATE, TrlLog
from rewardlab.diagnosis.logs.verl import VerlLog
from rewardlab.errors import UserError

__all__ = ["Log", "OwnLog", "find_log", "open_log"]


def find_log(path: Path) -> Log | None:
    return OwnLog.at(path) or TrlLog.at(path) or VerlLog.at(path)


def open_log(path: Path) -> Log:
    if log := find_log(path):
        return log
    if not path.exists():
        raise UserError(f"{path}: no such path.")
    marks = ("run.sqlite", "completions", f"checkpoint-*/{STATE}", "[0-9]*.jsonl")
    inside = sorted(str(each) for each in path.glob("*/") if any(any(each.glob(mark)) for mark in marks))
    if inside:
        raise UserError(f"{path}: it holds no log itself. Name one of these: {', '.join(inside[:20])}.")
    raise UserError(
        f"{path}: it holds no log. Name a run folder; TRL's output_dir, which needs log_completions=True or a "
        "checkpoint; or verl's trainer.rollout_data_dir, with its files 1.jsonl, 2.jsonl and so on."
    )
