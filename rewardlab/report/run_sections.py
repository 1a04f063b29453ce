"""What the page says about runs, from their logs."""

from collections import Counter
from collections.abc import Callable, Sequence
from typing import Any

from rewardlab.report.runs import Run
from rewardlab.results import tables
from rewardlab.results.charts import Chart, line_chart
from rewardlab.results.parts import Section
from rewardlab.results.sections import summary_conclusions

MOST_ACTIONS = 6


def runs_together(runs: Sequence[Run]) -> Section:
    def chart(title: str, caption: str, key: str, *, shares: bool = False) -> Chart:
        return line_chart(
            title, caption, {run.name: _line(run, lambda point: point[key]) for run in runs}, shares=shares
        )

    return Section(
        "Training",
        charts=[
            chart("Reward", "The mean total of the training replies.", "reward"),
            chart(
                "Survival",
                "Replies whose move is legal, and after which the game goes on.",
                "survival",
                shares=True,
            ),
            chart("Reply length", "Generated tokens in a reply. Under `choice` it is always 1.", "tokens"),
            chart(
                "Net reward",
                "The reward without the terms that pay every action alike, such as format.",
                "net",
            ),
        ],
    )


def run_section(run: Run) -> Section:
    table = tables.run_tables(run.name, run.summary) if run.summary else []
    if not run.points:
        return Section(run.name, _run_conclusions(run), tables=table)
    overall: Counter[str] = Counter()
    for point in run.points:
        overall.update(point["actions"])

    def by(key: str, names: Sequence[str]) -> dict[str, Any]:
        return {name: _line(run, lambda point, name=name: point[key].get(name, 0)) for name in names}  # type: ignore[misc]

    choice = f" {tables.CHOICE_NOTE}" if run.recipe["train"]["response"] == "choice" else ""
    actions = [action for action, _ in overall.most_common(MOST_ACTIONS)]
    flat = {"flat": _line(run, lambda point: point["flat"])}
    charts = [
        line_chart("Terms", f"Each term's mean, weighted.{choice}", by("terms", list(run.points[0]["terms"]))),
        line_chart("Flat groups", "Groups whose replies all earn the same, and teach nothing.", flat, shares=True),
        line_chart("Action mix", "The commonest actions among the replies.", by("actions", actions), shares=True),
    ]
    notes = [f"{run.recipe['model']['name']}, {sum(point['moves'] for point in run.points):,} logged moves."]
    return Section(run.name, _run_conclusions(run), notes, table, charts, run.samples)


def _line(run: Run, value: Callable[[dict[str, Any]], float]) -> tuple[list[float], list[float]]:
    return [point["step"] for point in run.points], [value(point) for point in run.points]


def _run_conclusions(run: Run) -> list[str]:
    if not run.summary:
        reached = f"step {run.points[-1]['step']} of {run.recipe['train']['steps']}" if run.points else "no step yet"
        return [f"{run.name} is in progress or was stopped: it has logged {reached}."]
    return summary_conclusions(run.name, run.summary)
