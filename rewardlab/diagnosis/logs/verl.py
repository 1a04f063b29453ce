"""verl's `trainer.rollout_data_dir`: a JSON Lines file a step, whose rows are in no useful order."""

import json
import re
from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from rewardlab.diagnosis.batch import Batch
from rewardlab.diagnosis.history import Setting
from rewardlab.diagnosis.logs.base import Log, sample_of
from rewardlab.diagnosis.texts import answer_of, look_cut, marks_answers
from rewardlab.diagnosis.weights import from_totals
from rewardlab.scoring.advantages import Floats

Row = dict[str, Any]
_REQUIRED = {"input", "output", "score"}
_NO_TERMS = {*_REQUIRED, "gts", "uid", "step", "reward", "index", "request_id"}
_REPLY_NUMBERS = re.compile(r"_\d+_\d+$")  # verl's v1 trainer adds the rollout's and the output's to a prompt's uid.
_NUMBERS = {float, int, bool}


class VerlLog(Log):
    setting = Setting(
        "verl",
        "characters",
        rate="actor_rollout_ref.actor.optim.lr",
        group="actor_rollout_ref.rollout.n",
        limit="data.max_response_length",
        entropy="actor_rollout_ref.actor.entropy_coeff",
    )

    def __init__(self, files: Mapping[int, Path]) -> None:
        super().__init__()
        self._files, self.steps, self._marked = files, sorted(files), False
        sample = sample_of(self.steps, self._groups, lambda groups: sum(map(len, groups)))
        self._grouped = not sample or self._can_group(sample)
        self._weights = self._terms([row for groups in sample for group in groups for row in group])

    @classmethod
    def at(cls, path: Path) -> "VerlLog | None":
        """`path` may also be one step's file."""
        if not path.is_file():
            files = {int(file.stem): file for file in path.glob("*.jsonl") if file.stem.isdecimal()}
            return cls(files) if files else None
        try:
            with path.open("rb") as file:
                first = json.loads(file.readline(2**24))
            return cls({int(first.get("step", 0)): path}) if first.keys() >= _REQUIRED else None
        except (OSError, ValueError, TypeError, AttributeError, RecursionError):
            return None

    def batch(self, step: int) -> Batch | None:
        if not (groups := self._groups(step)):
            return None
        rows = [row for group in groups for row in group]
        replies, prompts = [row["output"] for row in rows], [group[0]["input"] for group in groups]
        answers, lengths = list(map(answer_of, replies)), np.fromiter(map(len, replies), np.float64)
        self._marked = self._marked or any(map(marks_answers, [prompts[0], *replies]))
        return Batch(
            step=step,
            starts=np.cumsum([0, *map(len, groups[:-1])]),
            prompts=prompts,
            subjects=[_key(group[0]) for group in groups],
            replies=replies,
            answers=answers,
            lengths=lengths,
            terms={label: _column(rows, label) for label in self._weights},
            weights=self._weights,
            totals=_column(rows, "score"),
            cut=look_cut(replies, answers, lengths) if self._marked else None,
            grouped=self._grouped,
            columns={"gts": [row.get("gts") for row in rows]},
        )

    @property
    def notes(self) -> list[str]:
        return super().notes + ([] if self._marked else ["Cannot tell whether replies were cut: they mark no answer."])

    def _groups(self, step: int) -> list[list[Row]]:
        """None of a file that is cut short, since the rows that it lacks come from any of its groups."""
        groups: dict[object, list[Row]] = {}
        try:
            with self._files[step].open(encoding="utf-8-sig", errors="replace", newline="\n") as file:
                rows = json.loads(f"[{','.join(line for line in file if not line.isspace())}]")  # Faster than by line.
            for row in rows:
                if not (isinstance(row["input"], str) and isinstance(row["output"], str) and "score" in row):
                    raise ValueError("a row needs the texts input and output, and a score")
                groups.setdefault(_key(row), []).append(row)
            if not groups:
                raise ValueError("it has no rows")
        except (OSError, ValueError, LookupError, TypeError, RecursionError) as error:
            self.skip(self._files[step], f"a row lacks {error}" if isinstance(error, KeyError) else str(error))
            return []
        return list(groups.values())

    def _can_group(self, sample: Sequence[list[list[Row]]]) -> bool:
        """Real groups are all of one size. Prompts that look alike merge into groups of many sizes, or into one."""
        sizes = Counter(len(group) for groups in sample for group in groups)
        inputs = [{group[0]["input"] for group in groups} for groups in sample]
        merged = len(sample) > 1 and len({_key(group[0]) for groups in sample for group in groups}) == 1
        usual, count = sizes.most_common(1)[0]
        shared = any(len(texts) < len(groups) for texts, groups in zip(inputs, sample, strict=True))
        if merged or usual == 1 or (shared and count < 0.75 * sizes.total()):
            self.note(
                "Cannot tell which replies shared a prompt, as `input` and `gts` do not mark groups of one size. So "
                "`flat_groups` and `dominant_term` are not judged. Have the reward return a `uid` for each prompt."
            )
            return False
        if shared:
            self.note("Different prompts have the same `input`, as images would. Groups are told apart by `gts`.")
        return True

    def _terms(self, rows: Sequence[Row]) -> dict[str, float | None]:
        """The reward's other numbers, with their weights. Unless they add up to `score`, that is a term too."""
        keys = dict.fromkeys(key for row in rows for key, value in row.items() if type(value) in _NUMBERS)
        labels = [key for key in keys if key not in _NO_TERMS]
        if not labels:
            return {"score": 1.0}
        if found := from_totals(np.stack([_column(rows, label) for label in labels], 1), _column(rows, "score")):
            return found.named(labels)
        self.note(f"`score` is no weighted sum of {', '.join(labels)}, so they are only watched beside it.")
        return {label: float(label == "score") for label in ["score", *labels]}


def _key(row: Row) -> tuple[str, ...]:
    return row["input"], str(row.get("gts")), _REPLY_NUMBERS.sub("", str(row["uid"])) if "uid" in row else ""


def _column(rows: Sequence[Row], key: str) -> Floats:
    values = np.array([value if type(value := row.get(key)) in _NUMBERS else None for row in rows], np.float64)
    return np.where(np.isfinite(values), values, np.nan)
