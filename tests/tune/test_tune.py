"""`tune` finds better rewards, and leaves out what it cannot use."""

import json
from functools import partial
from pathlib import Path

import numpy as np
import pytest

from helpers import EXAMPLES, lab_of
from rewardlab import Lab, UserError
from rewardlab.recipe import load_recipe
from rewardlab.rollout import episodes, game_seeds
from rewardlab.rollout.greedy import greedy_games
from rewardlab.tune.candidates import with_candidates

BRIEF = "tune={rounds: 2, population: 6, games: 2, test_games: 12}"
CANDIDATES = """
    import time
    import rewardlab

    def raises(turn):
        return 1 / 0

    def raises_late(turn):
        return 1 / (turn.points != 24 or turn.before.empty != 9)

    def hangs(turn):
        time.sleep(turn.before.highest >= 64 and 60)
        return 0.0

    def slow(turn):
        time.sleep(0.02)
        return turn.points

    @rewardlab.costly_reward
    def marked(turn):
        return turn.points

    def last_cell(turn):
        return float(turn.after is not None and turn.after[-1] > 0)

    @rewardlab.hookimpl
    def rewardlab_rewards():
        return {each.__name__: each for each in (raises, raises_late, hangs, slow, marked, last_cell)}
"""


def tuned(cli, *arguments):
    done = cli("tune", *arguments, "--json")
    assert done.code == 0, done.err
    return json.loads(done.out)


def test_the_written_recipe_plays_as_reported_and_keeps_the_rest(cli):
    result = tuned(cli, "density_max", BRIEF, "train.steps=7", "--out", "better.yaml")
    assert result["after"]["mean_score"] > 3 * result["before"]["mean_score"] > 0
    given, written = load_recipe("density_max", [BRIEF, "train.steps=7"]), load_recipe("better.yaml")
    assert written.model_copy(update={"name": given.name, "rewards": given.rewards}) == given
    weights = {label: term["weight"] for label, term in result["terms"].items() if term["weight"]}
    assert {label: term.weight for label, term in written.rewards.items()} == weights
    assert weights["tag_order"] == 1
    played = json.loads(cli("eval", "better.yaml", "--player", "follower", "--games", 12, "--json").out)
    assert played["players"]["follower"]["mean_score"] == result["after"]["mean_score"]

    Path("tuned.json").write_text(json.dumps(result))
    assert cli("report", "tuned.json").code == 0
    assert all(text in Path("report.html").read_text("utf-8") for text in ("Tuning of density_max", "ordered_lines"))


def test_a_file_is_replaced_only_by_force(cli, write):
    write("density_max_tuned.yaml", "mine")
    refused = cli("tune", "density_max", BRIEF)
    assert (refused.code, "--force" in refused.err, Path("density_max_tuned.yaml").read_text()) == (2, True, "mine")


def test_a_poor_reward_for_sudoku_is_improved_and_a_perfect_one_is_not(cli, write):
    write("more/candidates.py", CANDIDATES)
    poor = ["plugins=more/candidates.py", "rewards={strict_format: null, last_cell: null}", "tune.test_games=60"]
    result = tuned(cli, "sudoku", BRIEF, *poor, "--out", "elsewhere/better.yaml")
    assert result["before"]["stats"]["solved"]["mean"] < 0.8 < result["after"]["stats"]["solved"]["mean"]
    assert "../more/candidates.py" in Path("elsewhere/better.yaml").read_text()
    assert cli("validate", "elsewhere/better.yaml").code == 0

    done = cli("tune", "sudoku", BRIEF)
    assert (done.code, "Nothing clearly better" in done.out, Path("sudoku_tuned.yaml").exists()) == (0, True, False)


def test_candidates_that_raise_hang_or_are_costly_are_named_and_left_out(cli, write):
    write("candidates.py", CANDIDATES)
    causes = {"raises": "ZeroDivision", "hangs": "within", "slow": "costly", "marked": "costly"}
    named = [word for name in causes for word in ("--with", name)]
    result = tuned(cli, "density_max", BRIEF, "plugins=candidates.py", "audit.reply_seconds=0.2", *named)
    assert {label: causes[label] in reason for label, reason in result["left_out"].items()} == dict.fromkeys(
        causes, True
    )
    assert result["better"]


def test_a_candidate_that_raises_only_in_the_search_is_left_out(cli, write, monkeypatch):
    write("candidates.py", CANDIDATES)
    monkeypatch.setattr("rewardlab.tune.runner.unusable", lambda lab, boards: {})
    result = tuned(cli, "density_max", BRIEF, "plugins=candidates.py", "--with", "raises_late")
    assert (list(result["left_out"]), result["better"]) == (["raises_late"], True)


def test_a_left_out_term_of_the_recipe_is_named_in_the_conclusion(cli):
    result = tuned(cli, "density_max", BRIEF, "rewards.density_ratio.costly=true")
    assert "where that of the recipe without `density_ratio` scores" in result["conclusion"]


def test_candidates_of_one_name_are_all_tried():
    def times(turn, *, factor=1):
        return factor * turn.points

    recipe = with_candidates(load_recipe("density_max"), [partial(times, factor=2), times, "highest_tile"])
    assert [label for label in recipe.rewards if "times" in label or "tile" in label] == [
        "highest_tile",
        "times",
        "times_",
    ]


def test_what_cannot_be_tuned_is_refused(cli, write):
    game = (EXAMPLES / "tictactoe.py").read_text().replace('float(won(moved, "X"))', "0.0")
    write("tictactoe.py", game)
    write("scoreless.yaml", (EXAMPLES / "tictactoe.yaml").read_text())
    for arguments, cause in (
        (["scoreless.yaml"], "every game scored 0"),
        (["sums"], "for games only"),
        (["density_max", "--with", "smoothnes"], "Did you mean smoothness?"),
    ):
        done = cli("tune", *arguments, BRIEF)
        assert (done.code, cause in done.err) == (2, True), done.err


def test_python_takes_functions_as_candidates(tmp_path):
    def centre(turn):
        return float(turn.action == "5")

    lab = Lab(EXAMPLES / "tictactoe.yaml", rewards={"legal_move": None}, overrides=["tune.rounds=2"])
    result = lab.tune(centre)
    assert (result.better, result.terms["points"]["adds"] > 0, "centre" in result.terms) == (True, True, True)
    assert "tictactoe: tuned terms" in result._repr_html_()
    with pytest.raises(UserError, match="in memory"):
        lab.tune(centre, out=tmp_path / "better.yaml")


def test_games_over_arrays_are_those_of_the_play_loop():
    weightings, seeds = [np.array([1, 0.01]), np.array([0, 1])], game_seeds(3, "games", 3)
    played = greedy_games(lab_of("rewards={equal_neighbours: null, ordered_lines: null}"), weightings, seeds)
    for (first, second), games in zip(weightings, played, strict=True):
        lab = lab_of(f"rewards={{equal_neighbours: {{weight: {first}}}, ordered_lines: {{weight: {second}}}}}")
        looped = episodes(lab, "follower", seeds)
        assert [(game.score, game.moves) for game in games] == [(each.score, len(each.states) - 1) for each in looped]
