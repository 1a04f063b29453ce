"""The one table that every reader's records become: a row a step, under our names, for each run in the log."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import chain, groupby, pairwise
from math import inf, isnan
from typing import Any

from rewardlab.base.errors import excerpt
from rewardlab.diagnosis.metrics.names import CLOCKS, is_of_grpo, translate
from rewardlab.diagnosis.trainers import Setting, trainer_of

Record = Mapping[str, Any]  # As the trainer logged it.
Row = dict[str, float]  # A metric that was not logged has no key. NaN is a NaN that was logged.

END_OF_LAUNCH: Record = {"train_runtime": 0}
DAMAGED_RECORD: Record = {}
MOST_ROWS = 10_000
_EVALUATIONS = ("eval", "val", "validation", "test")
LARGEST = 3.4e38  # In float32, as trainers compute, anything larger is infinite.
_LAST_STEP = 2**53
_NO_VALUE = {"", "none", "null", "no log", "n/a", "#n/a", "na", "-", "–", "—", "...", "<na>"}
_WRAPPED = re.compile(r"(?:[\w.]+\(|\[)([^,()\[\]]*)(?:, \w+=.*)?[)\]]$")  # np.float64(0.5), tensor(0.5, device=…)


@dataclass
class Metrics:
    name: str
    setting: Setting
    rows: list[Row]
    notes: list[str] = field(default_factory=list)


@dataclass
class Reading:
    """`names` are all that the records had, to say what a log without a run holds instead."""

    runs: list[Metrics]
    names: list[str]


def number(value: Any) -> float | None:
    """None if there is no value. Raises ValueError if there is one, and it is no number."""
    try:
        read = float(value)
    except OverflowError:
        return inf
    except (TypeError, ValueError):
        if (text := str(value).strip()).lower() in _NO_VALUE:
            return None
        wrapped = _WRAPPED.match(text)
        read = float(wrapped[1] if wrapped else re.sub(r"^(\d+)/\d+$", r"\1", text))  # ms-swift's step is "7/200".
    return inf if abs(read) > LARGEST else read


def row_of(record: Record, unread: list[str] | None = None) -> Row:
    """The values that are no numbers are described in `unread`."""
    row: Row = {}
    for name, ours in translate(tuple(record)):
        if ours in row or ours == "run":
            continue
        try:
            value = number(record[name])
        except ValueError:
            value = None
            if unread is not None:
                unread.append(f"{excerpt(record[name], 40)} under {excerpt(name, 60)}")
        if value is not None and (ours not in CLOCKS or 0 <= value < _LAST_STEP):
            row[ours] = value
    if "reward" in row and record.get("split", record.get("phase")) in _EVALUATIONS:
        return {name: row[name] for name in row if name in CLOCKS} | {"validation": row["reward"]}
    if isnan(row.get("rate", 0)) or isnan(row.get("length", 0)):  # Neither can be NaN, so here it marks an empty cell.
        return {name: value for name, value in row.items() if not isnan(value)}
    return row


def tabulate(records: Iterable[Record]) -> Reading:
    naming: dict[tuple[str, ...], list[str]] = {}  # For each set of keys, those that name the run.
    unread: list[str] = []
    stretches: dict[str, list[list[Row]]] = defaultdict(lambda: [[]])
    damaged = 0
    for record in records:
        damaged += record is DAMAGED_RECORD
        if (keys := tuple(record)) not in naming:
            naming[keys] = [name for name, ours in translate(keys) if ours == "run"]
        run = ", ".join([str(record[name]).strip() for name in naming[keys]])
        if record.get("train_runtime", record.get("train/train_runtime")) not in (None, "") and not _has_grpo(record):
            stretches[run].append([])
        elif (row := row_of(record, unread)).keys() - CLOCKS:
            stretches[run][-1].append(row)
    if len(stretches) > 1 and all(sum(map(len, parts)) <= 1 for parts in stretches.values()):
        # A column that differs on every row, as a seed may, names no run.
        stretches = {"": [[row for parts in stretches.values() for part in parts for row in part]]}
    notes = [f"Left out {len(unread):,} values that are not numbers, such as {unread[0]}."] if unread else []
    notes += [f"Left out {damaged:,} lines that are half written or damaged."] * bool(damaged)
    names = dict.fromkeys(name for keys in naming for name in keys)
    setting, runs = trainer_of(names), []
    for run, parts in stretches.items():
        launches = [each for part in parts for each in _launches(part) if any(map(is_of_grpo, set().union(*each)))]
        for place, launch in enumerate(launches, 1):
            name = ", ".join(filter(None, [run, f"launch {place}" if len(launches) > 1 else ""]))
            runs.append(_numbered(Metrics(name, setting, launch, list(notes))))
    return Reading([run for run in runs if run.rows], list(names))


def _has_grpo(record: Record) -> bool:
    """TRL's closing record can repeat the last means, but has no `loss` of its own."""
    return {"reward", "loss"} <= row_of(record).keys()


def _launches(rows: list[Row]) -> Iterator[list[Row]]:
    """A launch ends where a clock goes back. If it goes back only to a recent checkpoint, the run was resumed."""
    steps = [row["step"] for row in rows if "step" in row]
    if len(set(steps)) == len(rows):  # No step comes twice, so the order of the rows does not matter.
        yield sorted(rows, key=lambda row: row["step"])
        return
    clocks = ["step"] if steps else CLOCKS
    launch: list[Row] = []
    for row in rows:
        last = launch[-1] if launch else {}
        if clock := next((name for name in clocks if row.get(name, inf) < last.get(name, 0)), None):
            if row[clock] > max(launch[0].get(clock, 0), last[clock] / 2):
                while launch and launch[-1].get(clock, inf) >= row[clock]:
                    launch.pop()
            else:
                yield launch
                launch = []
        if steps or row != last:  # Each process of a run may print the record.
            launch.append(row)
    yield launch


def _numbered(run: Metrics) -> Metrics:
    """With one row for each step, in order."""
    rows = run.rows
    if stepped := [row for row in rows if "step" in row]:
        if len(stepped) < len(rows):
            run.notes.append(f"Left out {len(rows) - len(stepped):,} rows that have no step.")
        by_step = [list(same) for _, same in groupby(stepped, lambda row: row["step"])]
        if any(len({row["reward"] for row in same if "reward" in row}) > 1 for same in by_step):
            run.notes.append("Rows that share a step are averaged. If they are of several runs, add a column `run`.")
        rows = list(map(_mean, by_step))
    else:
        rows = [row for row in rows if row.keys() - {*CLOCKS, "validation"}] or rows
        bars = [row.get("bar", -1) for row in rows]
        if not all(before < after for before, after in pairwise([0, *bars])):
            bars = list(range(1, len(rows) + 1))
            run.notes.append("The log has no step numbers, so a step here is a logged record, counted from 1.")
        for row, step in zip(rows, bars, strict=True):
            row["step"] = step
    if (width := -(-len(rows) // MOST_ROWS)) > 1:
        run.notes.append(f"The log has {len(rows):,} records, so each row here is the mean of {width}.")
        rows = [_mean(rows[at : at + width]) | {"step": rows[at]["step"]} for at in range(0, len(rows), width)]
    run.rows = rows
    return run


def _mean(rows: Sequence[Row]) -> Row:
    if len(rows) == 1:
        return rows[0]
    means = {}
    for name in dict.fromkeys(chain.from_iterable(rows)):
        values = [row[name] for row in rows if name in row]
        # Equal values must stay equal to the last bit, as a constant term's do.
        means[name] = values[0] if values.count(values[0]) == len(values) else sum(values) / len(values)
    return means
