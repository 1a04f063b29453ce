"""How the results of a game are shown. tasks.py has the same functions for a task."""

from collections.abc import Iterator

from rewardlab.base.errors import excerpt
from rewardlab.base.stats import with_margin
from rewardlab.results.charts import Chart, bar_chart
from rewardlab.results.parts import Data, Section, Table
from rewardlab.results.ranking import gap, side_of_zero
from rewardlab.results.tables import (
    CHOICE_NOTE,
    cuts_note,
    gain_of,
    score_of,
    scores_chart,
    sentences,
    shown_reward,
    stage_rows,
    stages_of,
    terms_table,
)

REPLIES = "moves"
_WITHOUT = "The last column is the greedy player's score without that term."


def data_of(recipe: Data) -> str:
    return "up to {train:,} training boards from `{source}`, and up to {test:,} held out".format(**recipe["data"])


def plugins_of(recipe: Data) -> dict[str, Data]:
    return {"Game": recipe["game"], "Shown as": recipe["renderer"]}


def run_tables(name: str, summary: Data) -> list[Table]:
    note = sentences(
        summary["after"].get("no_gain") or "A gain of 0 is guessing, and 1 is the best action on every board.",
        CHOICE_NOTE if summary["response"] == "choice" else "",
        cuts_note(summary),
    )
    stages = stages_of(summary, "image")
    columns = ["", "gain", "mean reward", "legal", "well formed"]
    held_out = Table(f"{name}: held-out boards", columns, stage_rows(stages, gain_of), note)
    played = evaluation_tables({**summary["games"], "name": name}) if summary.get("games") else []
    return [_with_true_claims(held_out, list(stages.values())), *played]


def run_charts(summary: Data) -> list[Chart]:
    stages = stages_of(summary, "image").items()
    gains = {label: (stage["gain"], stage["gain_ci95"]) for label, stage in stages if stage["gain"] is not None}
    charts = [bar_chart("Gain", "On the held-out boards, with its 95% interval.", gains)] if gains else []
    return charts + ([scores_chart(summary["games"]["players"])] if summary.get("games") else [])


def run_conclusions(name: str, summary: Data) -> list[str]:
    before, after, blank = (summary[stage] for stage in ("before", "after", "blank"))
    gains = f"went from {gain_of(before)} to {gain_of(after)}, and is {gain_of(blank)} on a blank image."
    if after["gain_ci95"] is None:
        gains, verdict = "cannot be judged on these boards.", after.get("no_gain") or ""
    elif (change := side_of_zero(gap(after["gain_ci95"], before["gain_ci95"]))) < 0:
        verdict = "That is clearly worse than before."
    elif side_of_zero(after["gain_ci95"]) <= 0:
        verdict = "That is not clearly better than guessing."
    elif change == 0:
        verdict = "That is not clearly better than before."
    elif side_of_zero(gap(after["gain_ci95"], blank["gain_ci95"])) <= 0:
        verdict = "That is not clearly better than without the board."
    else:
        verdict = "It has learned to use the board."
    games = [_game_scores(name, summary["games"])] if summary.get("games") else []
    return [*games, f"{name}: the held-out gain {gains} {verdict}".strip()]


def _game_scores(name: str, result: Data) -> str:
    scores = ", ".join(f"{player} {score_of(games)}" for player, games in result["players"].items())
    return f"{name}: the scores in full games are {scores}, under --illegal {result.get('illegal', 'random')}."


def evaluation_section(result: Data) -> Section:
    summary = _game_scores(result["name"], result)
    return Section(
        f"Games of {result['name']}",
        [summary],
        tables=evaluation_tables(result),
        charts=[scores_chart(result["players"])],
    )


def evaluation_tables(result: Data) -> list[Table]:
    missed = [
        f"{name} nearly named an action {player['near_misses']:,} times, as in {excerpt(player['near_miss'], 60)}: "
        "an answer must be the action alone."
        for name, player in result["players"].items()
        if player.get("near_misses")
    ]
    rows = [
        [
            name,
            with_margin(player["over_random"], player["over_random_ci95"]) if name != "random" else "",
            f"{player['illegal_rate']:.1%}",
            f"{player['malformed_rate']:.1%}",
            ", ".join(f"{action} {share:.0%}" for action, share in _largest(player["action_mix"], 4)),
        ]
        for name, player in result["players"].items()
    ]
    columns = ["player", "score over random", "illegal", "malformed", "action mix"]
    moves = Table(f"{result['name']}: moves", columns, rows, sentences(result["rule"], *missed, cuts_note(result)))
    return [
        _games_table(f"{result['name']}: full games", result["players"]),
        _with_true_claims(moves, list(result["players"].values())),
    ]


def _with_true_claims(table: Table, results: list[Data]) -> Table:
    """Add a column with the share of true claims, if a reasoner checked any of the results."""
    shares = [f"{result['true_claims']:.1%}" if "true_claims" in result else "" for result in results]
    return _with_column(table, "true claims", shares)


def _with_column(table: Table, name: str, cells: list[str]) -> Table:
    """Add a column to a table, unless all its cells are empty."""
    rows = [[*row, cell] for row, cell in zip(table.rows, cells, strict=True)]
    return Table(table.title, [*table.columns, name], rows, table.note) if any(cells) else table


def audit_tables(audit: Data) -> list[Table]:
    name = audit["name"]
    ends = {f"{name} at the start": audit, f"{name} at the end": audit["end"]} if audit.get("end") else {name: audit}
    games = _games_table(f"{name}: full games", _players(audit), "`follower` always takes the best-paid legal move.")
    return [games, *(table for title, end in ends.items() for table in _reward_tables(title, end))]


def audit_charts(audit: Data) -> list[Chart]:
    shares = {label: (term["variance_share"], None) for label, term in audit["terms"].items()}
    caption = "Each term's share of the reward's variance within groups."
    return [scores_chart(_players(audit)), bar_chart("Variance share", caption, shares)]


def audit_size(audit: Data) -> str:
    return f"{audit['boards']:,} boards in groups of {audit['group_size']}; {audit['follower']['games']:,} games"


def audit_figures(audit: Data) -> Iterator[str]:
    others = ", ".join(f"{player} {with_margin(games['mean_score'])}" for player, games in audit["baselines"].items())
    yield f"Always taking the best-paid move scores {score_of(audit['follower'])} ({others})."
    twins = [other["recipe"] for other in audit["comparisons"] if other["same_advantages"]]
    yield (
        f"{audit['flat_groups']:.0%} of groups are flat."
        + f" It gives the same advantages as {', '.join(twins)}." * bool(twins)
    )


def _players(audit: Data) -> dict[str, Data]:
    at_the_end = {"follower at the end": audit["end"]["follower"]} if audit.get("end") else {}
    return {"follower": audit["follower"], **at_the_end, **audit["baselines"]}


def audit_cells(audit: Data) -> dict[str, str]:
    twins = ", ".join(other["recipe"] for other in audit["comparisons"] if other["same_advantages"])
    flat = f"{audit['flat_groups']:.0%}"
    return {"greedy score": score_of(audit["follower"]), "flat groups": flat, "same advantages as": twins or "–"}


def _reward_tables(name: str, audit: Data) -> list[Table]:
    levels = [
        [
            str(row["level"]),
            f"{row['boards']:,}",
            f"{row['flat_groups']:.0%}",
            f"{row['uniform_reward']:.3f}",
            shown_reward(row["best_reward"]),
        ]
        for row in audit["levels"]
    ]
    has_scores = any("without" in term for term in audit["terms"].values())
    return [
        _with_column(
            terms_table(name, audit, sentences(_WITHOUT * has_scores, CHOICE_NOTE * (audit["response"] == "choice"))),
            "score without",
            [score_of(term["without"]) if "without" in term else "" for term in audit["terms"].values()],
        ),
        Table(
            f"{name}: by difficulty",
            ["level", "boards", "flat groups", "uniform reward", "best reward"],
            levels,
            f"In all, {audit['flat_groups']:.0%} of groups of {audit['group_size']} uniform draws are flat.",
        ),
    ]


def _games_table(title: str, players: dict[str, Data], note: str = "") -> Table:
    stats = list(next(iter(players.values()))["stats"])
    rows = [
        [
            name,
            f"{games['games']:,}",
            score_of(games),
            f"{games['mean_moves']:,.1f}",
            *(_stat(games["stats"][key]) for key in stats),
        ]
        for name, games in players.items()
    ]
    cut = sum(games["cut_games"] for games in players.values())
    note = sentences(note, f"{cut:,} games were cut at the game's limit of moves." if cut else "")
    return Table(title, ["player", "games", "score", "moves", *(key.replace("_", " ") for key in stats)], rows, note)


def _stat(spread: Data) -> str:
    return ", ".join(f"{value} in {share:.0%}" for value, share in _largest(spread["shares"], 2))


def _largest(shares: dict[str, float], count: int) -> list[tuple[str, float]]:
    return [item for item in sorted(shares.items(), key=lambda item: -item[1])[:count] if item[1]]
