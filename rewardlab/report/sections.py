"""What the page says about each kind of result."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from rewardlab import tables
from rewardlab.report.charts import Chart, bar_chart, line_chart
from rewardlab.report.runs import Run
from rewardlab.scoring.measures import with_margin
from rewardlab.tables import Result, Table, gain_of, score_of

MOST_ACTIONS = 6


@dataclass(frozen=True)
class Section:
    """`conclusions` go to the top of the page."""

    title: str
    conclusions: Sequence[str] = ()
    notes: Sequence[str] = ()
    tables: Sequence[Table] = ()
    charts: Sequence[Chart] = ()
    samples: Sequence[dict[str, Any]] = ()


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
    table = [tables.run_table(run.name, run.summary)] if run.summary else []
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
    before, after, blank = (run.summary[stage] for stage in ("before", "after", "blank"))
    if after["gain_ci95"] is None:
        verdict = "No gain can be judged on these boards."
    elif after["gain_ci95"][0] <= 0:
        verdict = "That is not clearly better than guessing."
    elif after["gain_ci95"][0] <= blank["gain_ci95"][1]:
        verdict = "That is not clearly better than without the board."
    else:
        verdict = "It has learned to use the board."
    gains = f"went from {gain_of(before)} to {gain_of(after)}, and is {gain_of(blank)} on a blank image"
    return [
        f"{run.name}: the held-out gain {gains}. {verdict}",
        *(f"{run.name}: {text}" for text in run.summary["warnings"]),
    ]


def _scores(players: dict[str, Result]) -> Chart:
    bars = {name: (games["mean_score"], games["ci95"]) for name, games in players.items()}
    return bar_chart("Score", "The mean score of full games, with its 95% interval.", bars)


def audit_section(audit: Result) -> Section:
    name, baselines = audit["name"], audit["baselines"]
    others = ", ".join(f"{player} {with_margin(games['mean_score'])}" for player, games in baselines.items())
    twins = [other["recipe"] for other in audit["comparisons"] if other["same_advantages"]]
    summary = (
        f"{name}: following the reward scores {score_of(audit['follower'])} ({others}). "
        f"{audit['flat_groups']:.0%} of groups are flat. Hacks found: {len(audit['hacks'])}."
        + (f" It gives the same advantages as {', '.join(twins)}." if twins else "")
    )
    shares = {label: (term["variance_share"], None) for label, term in audit["terms"].items()}
    charts = [
        _scores({"follower": audit["follower"], **baselines}),
        bar_chart("Variance share", "Each term's share of the reward's variance within groups.", shares),
    ]
    return Section(f"Audit of {name}", [summary], audit["findings"], tables.audit_tables(audit), charts)


def rehearsal_section(result: Result) -> Section:
    summary = (
        f"{result['name']}: a table policy reaches a gain of {gain_of(result)} and scores {score_of(result)}, "
        f"where random play scores {score_of(result['random'])}."
    )
    chart = _scores({f"seed {seed['seed']}": seed for seed in result["seeds"]} | {"random": result["random"]})
    return Section(f"Rehearsal of {result['name']}", [summary], tables=[tables.rehearsal_table(result)], charts=[chart])


def evaluation_section(result: Result) -> Section:
    scores = ", ".join(f"{name} {score_of(games)}" for name, games in result["players"].items())
    summary = f"{result['name']}: the scores in full games are {scores}."
    return Section(
        f"Games of {result['name']}",
        [summary],
        tables=tables.evaluation_tables(result),
        charts=[_scores(result["players"])],
    )


def sweep_section(result: Result) -> Section:
    failures = [f"Failed: {cell['variant']}, seed {cell['seed']}: {cell['error']}" for cell in result["failed"]]
    summary = f"{result['name']}: {result['conclusion']}" + (f" Failed cells: {len(failures)}." if failures else "")
    bars = {row["variant"]: (row["mean"], row["ci95"]) for row in result["ranking"]}
    charts = [bar_chart(result["metric"].title(), "The mean over seeds, with its 95% interval.", bars)] if bars else []
    return Section(f"Sweep {result['name']}", [summary], failures, [tables.sweep_table(result)], charts)
