"""The detectors, on a run as it trains."""

from collections.abc import Collection, Iterable

from rewardlab.diagnosis.detectors import Finding, detect
from rewardlab.diagnosis.history import History, Setting
from rewardlab.diagnosis.steps import Step
from rewardlab.terminal import warn

_LOOKS_APART = 1.05  # Each look reads the whole history, so they thin out as it grows.
_FIRST_LOOK = 10
_GROUPS_FOR_A_RARE_TERM = 200


class Watcher:
    """Warns once of each finding. `steps` is how many the run will take."""

    def __init__(self, setting: Setting, steps: int, stop_on: Collection[str] = ()) -> None:
        self.rows: list[Step] = []
        self.warnings: dict[tuple[str, str | None], str] = {}
        self.stop: Finding | None = None
        self._setting, self._steps, self._stop_on = setting, steps, stop_on
        self._next_look = float(_FIRST_LOOK)

    def add(self, rows: Iterable[Step]) -> None:
        self.rows += rows
        if len(self.rows) >= self._next_look:
            self.look()

    def look(self) -> None:
        self._next_look = max(self._next_look, len(self.rows) * _LOOKS_APART)
        for finding in detect(History(self.rows, self._setting))[0]:
            if (step := self.rows[-1].step) < self._steps / 2 and _may_pass(finding):
                continue
            if (key := (finding.kind, finding.term)) not in self.warnings:
                self.warnings[key] = f"at step {step}, {finding.kind} since step {finding.step}: {finding.text}"
                warn(self.warnings[key])
            if finding.kind in self._stop_on:
                self.stop = self.stop or finding


def _may_pass(finding: Finding) -> bool:
    """Every run starts with a reward that has not risen yet, and a rare bonus that has not been earned."""
    if finding.kind == "dead_term":
        return float(finding.evidence["groups"]) < _GROUPS_FOR_A_RARE_TERM
    return finding.kind == "no_learning" and "peak" not in finding.evidence
