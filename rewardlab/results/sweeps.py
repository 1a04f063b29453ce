"""How a sweep, or any ranking, is shown."""

from rewardlab.results.charts import bar_chart
from rewardlab.results.parts import Data, Section, Table
from rewardlab.stats import with_margin


def sweep_section(result: Data) -> Section:
    failures = [f"Failed: {cell['variant']}, seed {cell['seed']}: {cell['error']}" for cell in result["failed"]]
    summary = f"{result['name']}: {result['conclusion']}" + (f" Failed cells: {len(failures)}." if failures else "")
    bars = {row["variant"]: (row["mean"], row["ci95"]) for row in result["ranking"]}
    charts = [bar_chart(result["metric"].title(), "The mean over seeds, with its 95% interval.", bars)] if bars else []
    return Section(f"Sweep {result['name']}", [summary], failures, [sweep_table(result)], charts)


def sweep_table(result: Data) -> Table:
    return ranking_table(f"{result['name']}: {result['rung']} sweep", result)


def ranking_table(title: str, result: Data) -> Table:
    rows = [
        [
            row["variant"],
            str(len(row["values"])),
            with_margin(row["mean"], row["ci95"]),
            with_margin(row["behind"], row["behind_ci95"]),
            row["verdict"],
        ]
        for row in result["ranking"]
    ]
    columns = ["variant", "seeds", result["metric"], "behind the first", "verdict"]
    note = "Intervals are 95%. Differences are paired by seed, with no correction for the number of variants."
    return Table(title, columns, rows, note)
