"""A diagnosis's curves as lines of text, for the terminal."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from math import log10

from rewardlab.results.charts import needs_log_scale
from rewardlab.results.curves import METRICS, Figure, key, mean, metric_marks, shown_metrics, term_marks
from rewardlab.results.parts import Data

BLOCKS, ASCII = "▁▂▃▄▅▆▇█", "_.,-=+*#"
_NAME_WIDTH, _VALUE_WIDTH, _MOST_TERMS = 24, 8, 12
_NOT_FINITE = "!"


def chart_lines(results: Mapping[str, Data], width: int, levels: str, parting: Mapping[str, int]) -> Iterator[str]:
    """Draw a text chart for each metric and term of each run, over the same steps.

    `results` maps short names to runs.
    """
    steps = [step["step"] for result in results.values() for step in result["steps"]]
    room = max(10, min(60, width - _NAME_WIDTH - 2 * _VALUE_WIDTH - 5))
    axis = _Axis(min(steps), max(steps), min(room, max(len(result["steps"]) for result in results.values())), levels)
    yield _line("step", str(axis.first), "." * axis.width, str(axis.last))
    for name in shown_metrics(list(results.values())):
        marks = {run: metric_marks(result, name) for run, result in results.items()}
        yield from axis.chart(METRICS[name].title, results, name, key(name), marks)
        yield from axis.marks({"they part": parting[name]} if name in parting else {})
    for label in list(dict.fromkeys(label for result in results.values() for label in result["weights"]))[:_MOST_TERMS]:
        marks = {run: term_marks(result, label) for run, result in results.items()}
        yield from axis.chart(f"  {label}", results, label, key("terms", label), marks)


class _Axis:
    def __init__(self, first: int, last: int, width: int, levels: str) -> None:
        self.first, self.last, self.width, self._levels = first, last, width, levels

    def chart(
        self, title: str, results: Mapping[str, Data], name: str, figure: Figure, marks: Mapping[str, Mapping[str, int]]
    ) -> Iterator[str]:
        """Draw one metric as a line of blocks for each run. All runs use the same scale."""
        cells = {run: self._cells(result["steps"]) for run, result in results.items()}
        means = {run: [mean(cell, figure) for cell in each] for run, each in cells.items()}
        known = [value for each in means.values() for value in each if value is not None]
        metric = METRICS.get(name) if title[0] != " " else None
        is_share, is_log = (
            bool(metric and metric.is_share),
            bool(metric and metric.can_blow_up and needs_log_scale(known)),
        )
        for run, values in means.items():
            if not (own := [value for value in values if value is not None]):
                continue
            heights = _heights(values, [0, 1] if is_share else known, is_log=is_log)
            drawn = "".join(
                _NOT_FINITE if any(name in step.get("non_finite", ()) for step in cell) else self._level(height)
                for cell, height in zip(cells[run], heights, strict=True)
            )
            ends = (f"{value:.0%}" if is_share else _short(value) for value in (own[0], own[-1]))
            shown = title + " (log)" * is_log
            yield _line(
                f"{shown[: _NAME_WIDTH - 2]:{_NAME_WIDTH - 2}} {run}" if run else shown, next(ends), drawn, next(ends)
            )
            yield from self.marks(marks[run])

    def marks(self, marks: Mapping[str, int]) -> Iterator[str]:
        for text, step in marks.items():
            indent, label = _NAME_WIDTH + _VALUE_WIDTH + 2 + self._cell(step), f"{text}, step {step}"
            yield f"{' ' * indent}^ {label}" if self._cell(step) < self.width / 2 else f"{label:>{indent - 1}} ^"

    def _cell(self, step: int) -> int:
        return round((step - self.first) / (self.last - self.first or 1) * (self.width - 1))

    def _cells(self, steps: Sequence[Data]) -> list[list[Data]]:
        cells = defaultdict(list)
        for step in steps:
            cells[self._cell(step["step"])].append(step)
        return [cells[at] for at in range(self.width)]

    def _level(self, height: float | None) -> str:
        return (
            " " if height is None else self._levels[max(0, min(int(height * len(self._levels)), len(self._levels) - 1))]
        )


def _heights(values: Sequence[float | None], known: Sequence[float], *, is_log: bool) -> list[float | None]:
    """Scale values to heights from 0 to 1. A constant with rounding noise stays flat."""
    floor = min(value for value in known if value > 0) if is_log else 0

    def scaled(value: float) -> float:
        return log10(max(value, floor)) if is_log else value

    low, high = scaled(min(known)), scaled(max(known))
    extent = max(high - low, 1e-4 * abs(high)) or 1
    return [None if value is None else (scaled(value) - low) / extent for value in values]


def _line(name: str, first: str, drawn: str, last: str) -> str:
    name = name if len(name) <= _NAME_WIDTH else f"{name[: _NAME_WIDTH - 2]}.."
    return f"{name:{_NAME_WIDTH}} {first:>{_VALUE_WIDTH}} {drawn} {last}"


def _short(value: float) -> str:
    return f"{value:,.0f}" if 100 <= abs(value) < 1e6 else f"{value:z.{3 if abs(value) >= 0.01 else 2}g}"
