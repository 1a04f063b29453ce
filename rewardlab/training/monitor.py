"""Watch the latest groups, and warn when they stop teaching."""

from collections import Counter, deque
from collections.abc import Sequence
from itertools import groupby
from operator import itemgetter
from typing import Any

import numpy as np

from rewardlab.scoring import flat
from rewardlab.scoring.advantages import mean_total
from rewardlab.terminal import warn

WINDOW_GROUPS, LEAST_GROUPS = 128, 8
ALARM = 0.9


class Monitor:
    def __init__(self) -> None:
        self._groups: deque[list[dict[str, Any]]] = deque(maxlen=WINDOW_GROUPS)
        self.warnings: dict[str, str] = {}

    def add(self, rows: Sequence[dict[str, Any]]) -> None:
        self._groups.extend(list(group) for _, group in groupby(rows, itemgetter("group_id")))
        if len(self._groups) == WINDOW_GROUPS:
            self.check()

    def status(self) -> str:
        if not self._groups:
            return ""
        mix = " ".join(f"{action or 'none'} {share:.0%}" for action, share in self._mix()[:4])
        return f"reward {mean_total(self._totals()):.2f} | {mix} | flat {flat(self._totals()).mean():.0%}"

    def check(self) -> None:
        if len(self._groups) < LEAST_GROUPS:
            return
        action, share = self._mix()[0]
        if action is not None and share >= ALARM:
            self._warn(
                "action",
                f"{share:.0%} of recent replies are {action}. Lower train.learning_rate, or raise train.entropy_coef.",
            )
        if (share := flat(self._totals()).mean()) >= ALARM:
            way_out = (
                "Try data.drop_flat, or `rewardlab audit`."
                if action
                else "No reply names an action: try train.warmup.steps."
            )
            self._warn("flat", f"{share:.0%} of recent groups are flat, so GRPO learns nothing from them. {way_out}")

    def _warn(self, kind: str, text: str) -> None:
        if kind not in self.warnings:
            self.warnings[kind] = f"at step {self._groups[-1][0]['step']}, {text}"
            warn(self.warnings[kind])

    def _totals(self) -> Any:
        return np.array([[row["total"] for row in group] for group in self._groups], np.float64)

    def _mix(self) -> list[tuple[str | None, float]]:
        counts = Counter(row["action"] for group in self._groups for row in group)
        return [(action, count / counts.total()) for action, count in counts.most_common()]
