"""How a diagnosis is shown."""

from collections import Counter
from collections.abc import Callable, Sequence
from statistics import fmean

from rewardlab.results.charts import Chart, Line, line_chart
from rewardlab.results.parts import Data, Section, Table

POINTS, TABLE_ROWS = 40, 8
MOST_TERMS, MOST_ANSWERS = 12, 6

Figure = Callable[[Data], float | None]


def diagnosis_section(result: Data) -> Section:
    return Section(
        f"Diagnosis of {result['name']}",
        [headline(result["name"], result)],
        result["notes"],
        [terms_table(result)] if result["steps"] else [],
        [*course_charts({result["name"]: result}), *detail_charts(result)],
        result["samples"],
        result["findings"],
    )


def headline(name: str, result: Data) -> str:
    """The worst finding in words, for a reader who does not know the kinds."""
    return " ".join([f"{name}:", *(finding["seen"] for finding in result["findings"][:1]), result["conclusion"]])


def course_charts(results: dict[str, Data]) -> list[Chart]:
    """What several runs can share a chart for."""

    def chart(title: str, caption: str, key: str, *, shares: bool = False) -> list[Chart]:
        lines = {name: line for name, each in results.items() if (line := curve(each["steps"], _key(key)))[0]}
        return [line_chart(title, caption, lines, shares=shares)] if lines else []

    units = " or ".join(sorted({each["length_unit"] for each in results.values()}))
    return [
        *chart("Reward", "The mean total of the training replies.", "reward"),
        *chart("Survival", "Replies whose move is legal, and after which the game goes on.", "survival", shares=True),
        *chart("Reply length", f"In {units}.", "length"),
        *chart("Flat groups", "Groups whose replies all earn the same, and teach nothing.", "flat", shares=True),
    ]


def detail_charts(result: Data) -> list[Chart]:
    """A chart a term, since their scales differ. A line marks the step at which a finding began."""
    steps, charts = result["steps"], []

    def marks(concerns: Callable[[Data], bool]) -> list[int]:
        return [finding["step"] for finding in result["findings"] if concerns(finding)]

    for label, weight in list(result["weights"].items())[:MOST_TERMS]:
        if (line := curve(steps, _key("terms", label)))[0]:
            caption = "Its raw mean" + ("." if weight is None else f", which has a weight of {weight:g}.")
            began = marks(lambda finding, label=label: finding["term"] == label)  # type: ignore[misc]
            charts.append(line_chart(f"Term {label}", caption, {label: line}, marks=began))
    for title, caption, key, kind in (
        ("Cut replies", "Replies that were cut before their answer.", "cut", "truncation"),
        ("Sameness", "The chance that two replies to different prompts are the same.", "same_reply", "collapse"),
    ):
        if any((line := curve(steps, _key(key)))[1]):
            began = marks(lambda finding, kind=kind: finding["kind"] == kind)  # type: ignore[misc]
            charts.append(line_chart(title, caption, {title: line}, shares=True, marks=began))
    overall: Counter[str] = Counter()
    for step in steps:
        overall.update(step["answers"])
    common = [answer for answer, total in overall.most_common(MOST_ANSWERS) if total >= 0.02 * len(steps)]
    if len(overall) > 1 and common:
        lines = {answer: curve(steps, _key("answers", answer, default=0)) for answer in common}
        charts.append(line_chart("Answer mix", "The commonest answers.", lines, shares=True))
    return charts


def steps_table(result: Data) -> Table:
    figures = {"reward": "{:z.3g}", "flat": "{:.0%}", "length": "{:,.0f}", "cut": "{:.0%}", "same_reply": "{:.0%}"}
    rows = [
        [
            _span(part),
            *(_shown(_mean(part, _key(key)), form) for key, form in figures.items()),
        ]
        for part in _stretches(result["steps"], TABLE_ROWS)
    ]
    columns = ["steps", "reward", "flat groups", result["length_unit"], "cut", "same reply"]
    return Table(f"{result['name']}: {size_of(result)}", columns, rows)


def terms_table(result: Data) -> Table:
    parts = _stretches(result["steps"], TABLE_ROWS)
    rows = [
        [
            label,
            _shown(weight, "{:g}"),
            *(_shown(_mean(part, _key("terms", label)), "{:z.3g}") for part in (parts[0], parts[-1])),
            _shown(_mean(result["steps"], _key("separates", label)), "{:.0%}"),
        ]
        for label, weight in result["weights"].items()
    ]
    columns = ["term", "weight", *(f"at {_span(part)}" for part in (parts[0], parts[-1])), "separates"]
    note = "Raw means, at the first and last steps. A term separates a group if it pays its replies differently."
    inferred = "" if result["trainer"] == "rewardlab" else " Weights are inferred from the log, where it allows."
    return Table(f"{result['name']}: terms", columns, rows, note + inferred)


def _span(steps: Sequence[Data]) -> str:
    return "–".join(dict.fromkeys(str(step["step"]) for step in (steps[0], steps[-1])))


def group_lines(group: Data) -> list[str]:
    """A group's prompt, and its best and worst reply, each on one line."""
    best, *others = group["replies"]
    lines = [f"at step {group['step']}, the prompt {_brief(group['prompt'])}"]
    names = ("best", "worst") if others and best["total"] != others[-1]["total"] else ("one reply", "another")
    for name, reply in zip(names, (best, others[-1]), strict=True) if others else [("every reply", best)]:
        paid = ", ".join(f"{label} {_shown(value, '{:z.3g}')}" for label, value in reply["rewards"].items())
        lines.append(f"{name}: {_brief(reply['completion'])} earns {paid}")
    return lines


def size_of(result: Data) -> str:
    replies = f", {result['replies']:,} replies" if result["replies"] else ""
    groups = f" in groups of {result['group_size']}" if result["group_size"] else ""
    return f"{len(result['steps']):,} logged steps of {result['trainer']}{replies}{groups}"


def curve(steps: Sequence[Data], figure: Figure) -> Line:
    """Each point is the mean of a stretch of steps, at the last of them."""
    points = [
        (part[-1]["step"], mean) for part in _stretches(steps, POINTS) if (mean := _mean(part, figure)) is not None
    ]
    return [step for step, _ in points], [mean for _, mean in points]


def _stretches(steps: Sequence[Data], most: int) -> list[Sequence[Data]]:
    count = min(most, len(steps))
    return [steps[len(steps) * part // count : len(steps) * (part + 1) // count] for part in range(count)]


def _key(key: str, name: str | None = None, default: float | None = None) -> Figure:
    return lambda step: step[key] if name is None else step[key].get(name, default)


def _mean(steps: Sequence[Data], figure: Figure) -> float | None:
    values = [value for value in map(figure, steps) if value is not None]
    return fmean(values) if values else None


def _shown(value: float | None, form: str) -> str:
    return "–" if value is None else form.format(value)


def _brief(text: str) -> str:
    return repr(text if len(text) <= 160 else f"{text[:80]} […] {text[-70:]}")
