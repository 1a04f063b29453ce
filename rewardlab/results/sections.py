"""What a page or a notebook says about each kind of result."""

from collections.abc import Callable
from pathlib import Path

from rewardlab.results import tables
from rewardlab.results.audits import audit_section
from rewardlab.results.charts import line_chart
from rewardlab.results.diagnoses import diagnosis_section, two_diagnoses_section
from rewardlab.results.domains import domain_of
from rewardlab.results.parts import Data, Section
from rewardlab.results.sweeps import sweep_section
from rewardlab.results.tables import gain_of, score_of, scores_chart
from rewardlab.results.tuning import tuning_section


def summary_section(summary: Data) -> Section:
    name, domain = Path(summary["folder"]).name, domain_of(summary)
    return Section(
        name, summary_conclusions(name, summary), (), domain.run_tables(name, summary), domain.run_charts(summary)
    )


def summary_conclusions(name: str, summary: Data) -> list[str]:
    notes = [f"{name}: {note}" for note in (tables.cuts_note(summary), *summary["warnings"]) if note]
    return [*domain_of(summary).run_conclusions(name, summary), *notes]


def rehearsal_section(result: Data) -> Section:
    summary = (
        f"{result['name']}: the {tables.learner_of(result)} learner reaches a gain of {gain_of(result)} "
        f"and scores {score_of(result)}, where random play scores {score_of(result['random'])}."
    )
    seeds = {f"seed {seed['seed']}": seed for seed in result["seeds"]}
    curves = {
        name: ([point["step"] for point in seed["curve"]], [point["total"] for point in seed["curve"]])
        for name, seed in seeds.items()
        if seed.get("curve")
    }
    charts = [scores_chart(seeds | {"random": result["random"]})]
    charts += [line_chart("Reward", "The mean total of a step's replies.", curves)] if curves else []
    return Section(f"Rehearsal of {result['name']}", [summary], tables=[tables.rehearsal_table(result)], charts=charts)


def comparison_section(result: Data) -> Section:
    scores = scores_chart({each["name"]: each for each in result["rehearsals"]})
    return Section("Rehearsals", [result["conclusion"]], tables=tables.comparison_tables(result), charts=[scores])


BY_KIND: dict[str, Callable[[Data], Section]] = {
    "audit": audit_section,
    "rehearse": rehearsal_section,
    "comparison": comparison_section,
    "eval": lambda result: domain_of(result).evaluation_section(result),
    "tune": tuning_section,
    "sweep": sweep_section,
    "diagnosis": diagnosis_section,
    "diagnoses": two_diagnoses_section,
}
