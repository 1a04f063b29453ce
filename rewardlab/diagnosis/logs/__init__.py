"""Find the runs in a file or a folder, whichever trainer logged them, and choose one."""

from collections.abc import Sequence
from pathlib import Path

from rewardlab.base.errors import UserError, did_you_mean, excerpt
from rewardlab.diagnosis.logs import json_replies, trl_folder
from rewardlab.diagnosis.logs.base import Log
from rewardlab.diagnosis.logs.means import MeansLog
from rewardlab.diagnosis.logs.own import OwnLog
from rewardlab.diagnosis.logs.trl import TrlLog
from rewardlab.diagnosis.metrics import read_events, read_metrics
from rewardlab.diagnosis.series import LEAST_STEPS

__all__ = ["Log", "OwnLog", "choose", "find_logs", "logs_of_replies", "open_log"]

_SUFFIXES = (".log", ".txt", ".out", ".err", ".json", ".jsonl", ".csv", ".tsv", ".ipynb")
_EVENTS = "*tfevents*"
_LOOKED_FOR = (
    "Looked for a reward by step (such as `reward` or `critic/score/mean`) in trainer_state.json, the console output "
    "of TRL, Unsloth, ms-swift or verl, a notebook's table, TensorBoard events, CSV and JSON Lines, and for replies "
    "(log_completions=True, or trainer.rollout_data_dir)."
)
_NOT_TEXT = {b"PK\x03\x04": "a workbook or a zip file. Save the sheet as CSV, or unpack it", b"\x1f\x8b": "compressed"}


def open_log(path: Path) -> Log:
    return choose(find_logs(path), None)


def find_logs(path: Path, shown_as: str | None = None) -> list[Log]:
    """One or more, the oldest first."""
    try:
        if not path.exists():
            raise UserError("no such path.")
        return logs_of_replies(path) or (_in_folder(path) if path.is_dir() else _in_file(path))
    except UserError as error:
        raise UserError(f"{shown_as or path}: {str(error).removeprefix(f'{path}: ')}") from None


def logs_of_replies(path: Path) -> list[Log]:
    """Those of the logs that can hold replies."""
    if own := OwnLog.at(path):
        return [own]
    if path.is_dir():
        return trl_folder.logs_in(path) or json_replies.logs_in_folder(path)
    if _opening(path) == b"PAR1" or path.suffix == ".parquet":
        return [TrlLog({trl_folder.step_in_name(path): path}, None)]
    return json_replies.logs_in_file(path)


def choose(logs: Sequence[Log], run: str | int | None) -> Log:
    """By its number from 1, or its name. By default the last, unless that is only a false start."""
    listed = "; ".join(f"{place}: {describe(log)}" for place, log in enumerate(logs[:30], 1))
    if run is None:
        least = min(max(LEAST_STEPS, (longest := max(len(log.logged_steps) for log in logs)) // 5), longest)
        chosen = next(log for log in reversed(logs) if len(log.logged_steps) >= least or log.steps)
    else:
        named = {log.name: log for log in logs} | {str(place): log for place, log in enumerate(logs, 1)}
        if str(run) not in named:
            raise UserError(f"--run: there is no run {excerpt(run)}.{did_you_mean(run, named)} It holds {listed}.")
        chosen = named[str(run)]
    if len(logs) > 1:
        place = logs.index(chosen) + 1
        chosen.note(f"This is run {place} of {len(logs)} in the log. Choose another with --run NUMBER. {listed}.")
    return chosen


def describe(log: Log) -> str:
    steps = log.logged_steps
    return f"{log.name or 'one run'} ({f'steps {steps[0]} to {steps[-1]}' if steps else 'no steps'})"


def _in_file(path: Path) -> list[Log]:
    reading = read_metrics(path)
    if reading.runs:
        return list(map(MeansLog, reading.runs))
    if kind := next((kind for mark, kind in _NOT_TEXT.items() if _opening(path).startswith(mark)), None):
        raise UserError(f"it holds no log that can be read: it is {kind}.")
    if not _opening(path):
        raise UserError(f"it is empty. {_LOOKED_FOR}")
    names = ", ".join(" ".join(name.split())[:40] for name in reading.names[:12])
    raise UserError(f"it holds no step of GRPO{f', only the names {names}' if names else ''}. {_LOOKED_FOR}")


def _in_folder(folder: Path) -> list[Log]:
    """Its own files of any format, or else TensorBoard's, which a trainer puts a few folders down."""
    logs, refusals = list[Log](), []
    for file in sorted(folder.iterdir(), key=lambda file: (file.lstat().st_mtime, file)):
        if file.suffix.lower() in _SUFFIXES and file.is_file():
            try:
                logs += _named(file.name, json_replies.logs_in_file(file) or _in_file(file))
            except UserError as error:
                refusals.append(f"{file.name}: {error}")
    marks = ("run.sqlite", "completions", f"checkpoint-*/{trl_folder.STATE}", *(f"*{each}" for each in _SUFFIXES))
    inside = sorted(str(each) for each in folder.glob("*/") if any(any(each.glob(mark)) for mark in marks))
    if logs := logs or (_in_events(folder) if len(inside) < 2 else []):
        return logs
    if inside:
        raise UserError(f"it holds no log itself. Name one of these: {', '.join(inside[:20])}.")
    raise UserError(refusals[0] if len(refusals) == 1 else f"it holds no log. {_LOOKED_FOR}")


def _in_events(folder: Path) -> list[Log]:
    """The files of one folder are one stream, as a resumed run begins a new file."""
    events = sorted(file for depth in range(4) for file in folder.glob("*/" * depth + _EVENTS) if file.is_file())
    logs = []
    for parent in dict.fromkeys(file.parent for file in events):
        runs = read_events([file for file in events if file.parent == parent]).runs
        logs += _named(parent.name, list(map(MeansLog, runs)))
    return logs


def _named(name: str, logs: list[Log]) -> list[Log]:
    for log in logs:
        log.name = f"{name}, {log.name}" if len(logs) > 1 else name
    return logs


def _opening(path: Path) -> bytes:
    with path.open("rb") as file:
        return file.read(4)
