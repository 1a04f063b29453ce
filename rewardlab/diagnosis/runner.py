"""Read a log, step by step, and say what it shows."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from rewardlab.diagnosis.detectors import Finding, detect
from rewardlab.diagnosis.detectors.finding import figure
from rewardlab.diagnosis.detectors.learning import LEAST_STEPS
from rewardlab.diagnosis.history import History
from rewardlab.diagnosis.logs import Log, OwnLog, open_log
from rewardlab.diagnosis.samples import sample
from rewardlab.diagnosis.series import Series
from rewardlab.errors import UserError
from rewardlab.results import FORMAT, Diagnosis
from rewardlab.terminal import progress


def diagnose(path: str | Path) -> Diagnosis:
    """Diagnose our run folder, TRL's `output_dir` or verl's `rollout_data_dir`, finished or not."""
    return diagnosis_of(open_log(Path(path)), Path(path))


def diagnosis_of(log: Log, path: Path) -> Diagnosis:
    rows = []
    with progress("Reading steps", len(log.steps)) as advance:
        for row in log.rows():
            rows.append(row)
            advance()
    if not rows and not isinstance(log, OwnLog):
        raise UserError(" ".join([f"{path}: it has no step of GRPO that can be read yet.", *log.notes[:1]]))
    history = History(rows, log.setting)
    findings, notes = detect(history)
    shown = [rows[index].step for index in sorted({0, len(rows) // 2, len(rows) - 1})] if rows else []
    return Diagnosis(
        format=FORMAT,
        kind="diagnosis",
        name=path.resolve().name,
        path=str(path),
        trainer=log.setting.trainer,
        replies=sum(row.replies for row in rows),
        groups=sum(row.groups for row in rows),
        group_size=history.group_size,
        length_unit=log.setting.length_unit,
        weights={label: history.weight(label) for label in history.labels},
        conclusion=_conclusion(history, findings),
        findings=[_to_data(finding, log) for finding in findings],
        notes=[*notes, *log.notes],
        steps=[row.to_data() for row in rows],
        samples=[sample(batch) for step in shown if log.steps and (batch := log.batch(step))],
    )


def _to_data(finding: Finding, log: Log) -> dict[str, Any]:
    batch = log.batch(finding.shown_at) if log.steps else None
    return {
        "kind": finding.kind,
        "term": finding.term,
        "step": finding.step,
        "text": finding.text,
        "seen": finding.seen,
        "advice": finding.advice,
        "evidence": finding.evidence,
        "group": sample(batch, finding) if batch else None,
    }


def _conclusion(history: History, findings: Sequence[Finding]) -> str:
    if not history.rows or not len(reward := history.series("reward")):
        return "No reward has been logged yet."
    found = ", ".join(
        f"{each.kind}{f' in `{each.term}`' if each.term else ''} from step {each.step}" for each in findings
    )
    opening, ending = (f"{figure(part.mean)} ({_steps(part)})" for part in (reward.opening, reward.ending))
    course = f"The reward went from {opening} to {ending}." if len(reward) > 2 else f"The reward is {ending}."
    if findings:
        return f"Found {found}. {course}"
    doubt = f", but {len(reward)} logged step(s) are too few to call the run healthy" * (len(reward) < LEAST_STEPS)
    return f"No findings{doubt}. {course}"


def _steps(part: Series) -> str:
    return f"steps {part.first} to {part.last}" if len(part) > 1 else f"step {part.first}"
