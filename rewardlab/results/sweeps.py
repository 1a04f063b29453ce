"""How a sweep, or any ranking, is shown."""

from rewardlab.base.stats import with_margin
from rewardlab.results.charts import bar_chart
from rewardlab.results.parts import Data, Section, Table


def sweep_section(result: Data) -> Section:
    failures = [f"Failed: {cell['variant']}, seed {cell['seed']}: {cell['error']}" for cell in result["failed"]]
    summary = f"{result['name']}: {result['conclusion']}" + (f" Failed cells: {len(failures)}." if failures else "")
    bars = {row["variant"]: (row["mean"], row["ci95"]) for row in result["ranking"]}
    baselines = {f"baseline: {name}": (score, None) for name, score in _baselines(result).items()}
    caption = "The mean over seeds, with its 95% interval."
    charts = [bar_chart(result["metric"].title(), caption, bars | baselines)] if bars else []
    return Section(
        f"Sweep {result['name']}", [summary], [*failures, *hack_lines(result)], [sweep_table(result)], charts
    )


def sweep_table(result: Data) -> Table:
    table = ranking_table(f"{result['name']}: {result['rung']} sweep", result)
    scores = ", ".join(f"{name} {with_margin(score)}" for name, score in _baselines(result).items())
    return Table(table.title, table.columns, table.rows, f"{table.note} Baselines: {scores}." if scores else table.note)


def hack_lines(result: Data) -> list[str]:
    """List each variant's hacks. Variants with the same hacks share a line."""
    variants: dict[str, list[str]] = {}
    for row in result["ranking"]:
        if row.get("hacks"):
            variants.setdefault("; ".join(row["hacks"]), []).append(row["variant"])
    return [
        f"Hacks in {' and '.join(names)}: {hacks}. `rewardlab audit` shows each." for hacks, names in variants.items()
    ]


def ranking_table(title: str, result: Data) -> Table:
    audited = any("hacks" in row for row in result["ranking"])
    rows = [
        [
            row["variant"],
            with_margin(row["mean"], row["ci95"]),
            *(["not checked" if row["hacks"] is None else str(len(row["hacks"]))] if audited else []),
            row["verdict"],
            with_margin(row["behind"], row["behind_ci95"]),
            str(len(row["values"])),
        ]
        for row in result["ranking"]
    ]
    columns = ["variant", result["metric"], *["hacks"] * audited, "verdict", "behind the first", "seeds"]
    # A sweep that an earlier release stored has no `unfinished`, and was not corrected.
    corrected = result["kind"] != "sweep" or "unfinished" in result
    how = "and widened" if corrected else "with no correction"
    by_game = any(row.get("games") for row in result["ranking"])
    unit = "game" if by_game else "seed"
    note = f"Intervals are 95%. Differences are paired by {unit}, {how} for the number of variants."
    trained = by_game and result.get("rung") != "audit"
    luck = " They cover the luck of the games, and not that of training. A worse variant is also behind on every seed."
    return Table(title, columns, rows, note + luck * trained)


def _baselines(result: Data) -> dict[str, float]:
    return result.get("baselines", {}) if result["metric"] == "score" else {}
