"""Charts as inline SVG. Labels stay text: matplotlib escapes them, and reads no mathematics into them."""

import io
import warnings
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import count
from math import isclose
from statistics import median
from textwrap import fill
from typing import TYPE_CHECKING

from rewardlab.base.terminal import printable

if TYPE_CHECKING:
    from matplotlib.axes import Axes

Line = tuple[Sequence[float], Sequence[float]]
Bar = tuple[float, Sequence[float] | None]

_numbers = count()


@dataclass
class Chart:
    """A chart with its caption. `svg` is missing if there was nothing to draw."""

    title: str
    caption: str
    svg: str = ""


def line_chart(
    title: str,
    caption: str,
    lines: Mapping[str, Line],
    *,
    shares: bool = False,
    log: bool = False,
    marks: Mapping[str, float] | None = None,
) -> Chart:
    """Draw lines over the steps. `marks` label the steps at which something began, such as a finding."""
    marks = marks or {}
    if not marks and all(
        isclose(min(each), max(each), rel_tol=1e-6, abs_tol=1e-12) for _, each in lines.values() if each
    ):
        return Chart(title, f"{caption} {_constants(lines, '{:.0%}' if shares else '{:z.4g}')}")
    marked = "; ".join(f"{name} at step {step}" for name, step in marks.items())
    chart, named = Chart(title, caption + f" In red: {marked}." * bool(marks)), len(lines) > 1
    with _axes(chart, 2.1 + named * 0.2 * ((len(lines) + 3) // 2)) as axes:
        drawn = [
            axes.plot(*line, ["-", "--", ":"][number % 3] + "o" * (len(line[0]) < 8), linewidth=1.6, markersize=3)[0]
            for number, line in enumerate(lines.values())
        ]
        axes.set_xlabel("step")
        axes.locator_params("x", nbins=6, integer=True)
        if shares:
            axes.set_ylim(-0.03, 1.03)
            axes.yaxis.set_major_formatter("{x:.0%}")
        if log:
            axes.set_yscale("log", nonpositive="mask")
            axes.yaxis.set_major_formatter("{x:g}")
        for step in marks.values():
            axes.axvline(step, color="#b42318", linewidth=1)
        if named:
            axes.figure.legend(drawn, list(map(_label, lines)), loc="outside lower center", ncols=2, frameon=False)
    return chart


def needs_log_scale(values: Sequence[float]) -> bool:
    """Tell whether the largest value would flatten all the others on a linear scale."""
    positive = [value for value in values if value > 0]
    return bool(positive) and max(positive) > 100 * median(positive)


def _constants(lines: Mapping[str, Line], form: str) -> str:
    values = {name: form.format(values[0]) for name, (_, values) in lines.items() if values}
    if len(set(values.values())) == 1:
        return f"It is {min(values.values())} throughout."
    return f"It never changes: {', '.join(f'{value} for {name}' for name, value in values.items())}."


def bar_chart(title: str, caption: str, bars: Mapping[str, Bar]) -> Chart:
    chart = Chart(title, caption)
    with _axes(chart, 0.7 + 0.42 * len(bars)) as axes:
        ends = [(mean, *(interval or (mean, mean))) for mean, interval in bars.values()]
        margins = [[max(0, mean - low) for mean, low, _ in ends], [max(0, high - mean) for mean, _, high in ends]]
        axes.barh(range(len(bars)), [mean for mean, _ in bars.values()], xerr=margins, color="#6b9bd1", capsize=3)
        axes.set_yticks(range(len(bars)), [_label(name) for name in bars])
        axes.locator_params("x", nbins=4)
        axes.invert_yaxis()
    return chart


def _label(name: str) -> str:
    return fill(printable(name), 22, max_lines=3, placeholder="…")


@contextmanager
def _axes(chart: Chart, height: float) -> Iterator["Axes"]:
    # Slow to import, and most commands draw nothing.
    from matplotlib import rc_context
    from matplotlib.figure import Figure

    style = {
        "svg.fonttype": "none",
        "svg.hashsalt": str(next(_numbers)),
        "text.parse_math": False,
        "font.size": 9,
    }
    # The browser draws the text, so a glyph that matplotlib's own font lacks is no fault.
    with rc_context(style), warnings.catch_warnings(action="ignore", category=UserWarning):  # type: ignore[arg-type]
        figure = Figure((4.0, height), layout="constrained")
        axes = figure.add_subplot()
        axes.spines[["top", "right"]].set_visible(False)
        axes.grid(alpha=0.25)
        axes.set_axisbelow(True)
        yield axes
        text = io.StringIO()
        figure.savefig(text, format="svg", metadata=dict.fromkeys(("Creator", "Date", "Format", "Type")))
    chart.svg = text.getvalue()[text.getvalue().index("<svg") :]
