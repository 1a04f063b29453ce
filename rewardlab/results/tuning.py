"""The tables and sentences that show what `tune` found."""

from rewardlab.base.stats import with_margin
from rewardlab.results.charts import bar_chart
from rewardlab.results.parts import Data, Section, Table
from rewardlab.results.tables import score_of, scores_chart


def conclusion(result: Data) -> str:
    missing = " and ".join(f"`{label}`" for label in result["left_out"] if label in result["recipe"]["rewards"])
    own = f"that of the recipe without {missing}" if missing else "the recipe's own"
    scores = f"scores {score_of(result['after'])}, where {own} scores {score_of(result['before'])}"
    games = f"on {result['after']['games']:,} games that the search did not see"
    if result["better"]:
        doubt = f" The tuned reward lacks {missing} too, and was not compared with the whole recipe." * bool(missing)
        return f"The greedy player of the tuned reward {scores}, {games}.{doubt}"
    return f"Nothing clearly better was found. The greedy player of the best candidate {scores}, {games}."


def tuning_table(result: Data) -> Table:
    rows = [
        [label, f"{term['was']:g}", f"{term['weight']:g}", _adds(term)]
        for label, term in sorted(result["terms"].items(), key=lambda item: -(item[1]["adds"] or -float("inf")))
    ]
    rows += [[label, "", "", f"left out: {reason}"] for label, reason in result["left_out"].items()]
    note = "`adds` is what the greedy score loses without the term. One that pays all legal moves alike is kept."
    return Table(f"{result['name']}: tuned terms", ["term", "weight before", "weight after", "adds"], rows, note)


def tuning_section(result: Data) -> Section:
    bars = {label: (term["adds"], term["adds_ci95"]) for label, term in result["terms"].items() if term["adds_ci95"]}
    charts = [scores_chart({"the recipe": result["before"], "tuned": result["after"]})]
    charts += [bar_chart("What each term adds", "To the greedy score, with its 95% interval.", bars)] if bars else []
    notes = [result["hidden_state"]] if result["hidden_state"] else []
    title = f"Tuning of {result['name']}"
    return Section(title, [f"{result['name']}: {result['conclusion']}"], notes, [tuning_table(result)], charts)


def _adds(term: Data) -> str:
    if term["adds"] is not None:
        return with_margin(term["adds"], term["adds_ci95"])
    return "kept as it is" if term["weight"] else "not used"
