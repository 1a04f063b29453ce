"""Read a log, step by step, and say what it shows."""

import shutil
import sys
import tempfile
from collections.abc import Sequence
from contextlib import nullcontext
from pathlib import Path

import numpy as np

from rewardlab.base.errors import UserError
from rewardlab.base.terminal import progress
from rewardlab.diagnosis.detectors import DETECTORS, Verdict, detect
from rewardlab.diagnosis.detectors.said import figure, span
from rewardlab.diagnosis.history import History
from rewardlab.diagnosis.logs import Log, OwnLog, choose, find_logs
from rewardlab.diagnosis.samples import examples_in, sample
from rewardlab.diagnosis.series import LEAST_STEPS
from rewardlab.results import FORMAT, Diagnosis
from rewardlab.results.findings import Finding

STANDARD_INPUT = "-"


def diagnose(path: str | Path, run: str | int | None = None) -> Diagnosis:
    """Diagnose a GRPO run, finished or not, from a folder, any one file of its log, or `-` for standard input.

    If that holds several runs, `run` chooses one by its number from 1, or by its name. By default it is the last.
    """
    return diagnosis_of(choose(logs := logs_at(path), run), Path(path), logs)


def logs_at(path: str | Path) -> list[Log]:
    """A pipe can be read only once, so it is copied. A log of text needs its file no more once it is open."""
    if not (is_input := str(path) == STANDARD_INPUT) and not Path(path).is_fifo():
        return find_logs(Path(path))
    with tempfile.TemporaryDirectory() as folder:
        copy = Path(folder, "input")
        with copy.open("wb") as file, nullcontext(sys.stdin.buffer) if is_input else Path(path).open("rb") as pipe:
            shutil.copyfileobj(pipe, file)
        return find_logs(copy, _name(Path(path), whole=True))


def diagnosis_of(log: Log, path: Path, among: Sequence[Log] = ()) -> Diagnosis:
    rows = []
    with progress("Reading steps", len(log.logged_steps)) as advance, np.errstate(all="ignore"):
        for row in log.rows():
            rows.append(row)
            advance()
        history = History(rows, log.setting)
        verdict = detect(history)
    if not rows and not isinstance(log, OwnLog):
        raise UserError(
            " ".join([f"{_name(path, whole=True)}: it has no step of GRPO that can be read.", *log.notes[:1]])
        )
    shown = [rows[index].step for index in sorted({0, len(rows) // 2, len(rows) - 1})] if rows else []
    for finding in verdict.findings:
        _add_replies(finding, log)
    for_replies = [f"To see replies, and judge what needs them, log them with {log.setting.replies}."]
    return Diagnosis(
        format=FORMAT,
        kind="diagnosis",
        name=f"{_name(path)}, {log.name}" if len(among) > 1 else _name(path),
        path=str(path),
        run=among.index(log) + 1 if among else 1,
        runs=[each.name for each in among or [log]],
        trainer=log.setting.trainer,
        replies=sum(row.replies for row in rows),
        groups=sum(row.groups for row in rows),
        group_size=history.group_size,
        length_unit=log.setting.length_unit,
        weights={label: history.weight(label) for label in history.labels},
        conclusion=_conclusion(history, verdict),
        findings=verdict.findings,
        not_judged=list(verdict.not_judged),
        why_not_judged=verdict.not_judged,
        notes=[*verdict.notes, *log.notes, *for_replies * bool(rows and not history.has_replies)],
        steps=[row.to_data() for row in rows],
        samples=[sample(batch) for step in shown if log.steps and (batch := log.batch(step))],
    )


def _name(path: Path, *, whole: bool = False) -> str:
    if str(path) == STANDARD_INPUT:
        return "standard input"
    return str(path) if whole or path.is_fifo() else path.resolve().name


def _add_replies(finding: Finding, log: Log) -> None:
    batch = log.batch(finding.shown_at) if finding.shown_at in log.steps else None
    group = sample(batch, finding) if batch else None
    finding.update(group=group, examples=examples_in(group) if group else [])


def _conclusion(history: History, verdict: Verdict) -> str:
    reward = history.series("reward")
    if len(reward):
        opening, ending = (f"{figure(part.mean)} ({span(part)})" for part in (reward.opening, reward.ending))
        course = f"The reward went from {opening} to {ending}." if len(reward) > 2 else f"The reward is {ending}."
    else:
        course = "The log has no reward that is a number."
    if verdict.findings:
        named = (
            f"{each.kind}{f' in `{each.term}`' * bool(each.term)} from step {each.step}" for each in verdict.findings
        )
        return f"Found {', '.join(named)}. {course}"
    if not history.rows:
        return "No reward has been logged yet."
    count = len(history.rows)
    doubt = f", but {count} logged step(s) are too few to call the run healthy" * (count < LEAST_STEPS)
    unjudged = f" Not judged: {', '.join(verdict.not_judged)}." if verdict.not_judged else ""
    return f"No findings{doubt}. {course}{unjudged or f' All {len(DETECTORS)} kinds were judged.'}"
