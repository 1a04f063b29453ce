"""Results as tables of plain text, which the terminal, a notebook and the report all show."""

from collections.abc import Callable

from rewardlab.base.errors import excerpt
from rewardlab.base.stats import with_margin
from rewardlab.results.charts import Chart, bar_chart
from rewardlab.results.parts import Data, Table
from rewardlab.results.sweeps import ranking_table

CHOICE_NOTE = "With train.response=choice the model only picks an action, so the format rewards teach nothing."


def score_of(games: Data) -> str:
    return with_margin(games["mean_score"], games["ci95"])


def gain_of(result: Data) -> str:
    return with_margin(result["gain"], result["gain_ci95"])


def scores_chart(players: Data) -> Chart:
    bars = {name: (games["mean_score"], games["ci95"]) for name, games in players.items()}
    return bar_chart("Score", "The mean score of full games, with its 95% interval.", bars)


def cuts_note(result: Data) -> str:
    return f"The model is cut down: {', '.join(result['model_cuts'])}." if result.get("model_cuts") else ""


def stages_of(summary: Data, hidden: str) -> dict[str, Data]:
    """Label a run's held-out results, such as those before and after training.

    `hidden` is what the control does not see.
    """
    labels = {"before": "before", "after_warmup": "after warm-up", "after": "after", "blank": f"after, blank {hidden}"}
    return {label: summary[key] for key, label in labels.items() if summary.get(key)}


def stage_rows(stages: Data, measure: Callable[[Data], str]) -> list[list[str]]:
    return [
        [
            label,
            measure(each),
            shown_reward(each["mean_reward"]),
            f"{each['legal_rate']:.0%}",
            f"{each['well_formed_rate']:.0%}",
        ]
        for label, each in stages.items()
    ]


def terms_table(name: str, audit: Data, note: str) -> Table:
    terms = [
        [
            label,
            f"{term['weight']:g}",
            f"{term['mean']:.3f}",
            *(f"{term[key]:.0%}" for key in ("fires", "varies", "variance_share")),
        ]
        for label, term in audit["terms"].items()
    ]
    return Table(f"{name}: terms", ["term", "weight", "mean", "non-zero", "separates", "variance share"], terms, note)


def reply_table(scored: Data, weights: Data) -> Table:
    """Show what each term pays one reply."""
    rows = [
        [label, "does not apply", f"{weights[label]:g}", "–"]
        if value is None
        else [label, f"{value:zg}", f"{weights[label]:g}", f"{value * weights[label]:zg}"]
        for label, value in scored["rewards"].items()
    ]
    total = ["total", "", "", "–" if scored["total"] is None else f"{scored['total']:zg}"]
    answer = "no answer" if scored["action"] is None else f"the answer {excerpt(scored['action'])}"
    is_illegal = scored["action"] is not None and not scored["legal"]
    note = f"The recipe's format finds {answer} in it.{' That move is illegal here.' * is_illegal}"
    return Table(f"Reply {excerpt(scored['reply'])}", ["term", "value", "weight", "pay"], [*rows, total], note)


def learner_of(result: Data) -> str:
    return str(result.get("learner", {}).get("use", "table"))


def rehearsal_table(result: Data) -> Table:
    learners = {f"seed {seed['seed']}": seed for seed in result["seeds"]} | {"mean": result}
    extras = list(_extras(result["seeds"][0]))
    rows = [
        [
            name,
            gain_of(row),
            score_of(row),
            f"{row['illegal_rate']:.1%}",
            *(_extras(row).get(key, "") for key in extras),
        ]
        for name, row in learners.items()
    ]
    return Table(
        f"{result['name']}: rehearsal of the {learner_of(result)} learner",
        ["", "held-out gain", "score", "illegal first choices", *extras],
        [*rows, ["random play", "", score_of(result["random"]), "", *[""] * len(extras)]],
        sentences(
            "A seed's intervals are over boards and games, and the mean's over seeds.",
            result["seeds"][0].get("no_gain"),
            result.get("rule"),
            result["caveat"],
            result.get("hidden_state"),
        ),
    )


def _extras(seed: Data) -> dict[str, str]:
    blank = {"score on a blank image": score_of(seed["blank"])} if seed.get("blank") else {}
    own = seed.get("measures", {}).items()
    return blank | {name.replace("_", " "): with_margin(each["mean"], each["ci95"]) for name, each in own}


def comparison_tables(result: Data) -> list[Table]:
    return [*map(rehearsal_table, result["rehearsals"]), ranking_table("Side by side", result)]


def shown_reward(value: float | None) -> str:
    return "–" if value is None else f"{value:.3f}"


def sentences(*parts: str | None) -> str:
    return " ".join(filter(None, parts))
