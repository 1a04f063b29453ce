import json

import pytest
from PIL import Image

from helpers import lab_of
from rewardlab import reply_for
from rewardlab.evaluation import evaluate
from rewardlab.play import Match, game_seeds, play_games, play_replies

HOSTILE = "\x1b[2J[bold red]x[/] \x1b]0;title\x07"


@pytest.fixture
def replying(monkeypatch):
    """Stand a fixed reply in for the model."""

    def install(reply):
        responder = lambda views: [reply] * len(views)  # noqa: E731
        monkeypatch.setattr("rewardlab.evaluation.contestants.load_player", lambda *_, **__: responder)

    return install


def test_a_trained_model_plays_beside_the_baselines(cli, finished_run):
    result = json.loads(cli("eval", finished_run, "--games", 2, "--json").out)
    assert list(result["players"]) == ["trained", "random", "blind", "search"]
    trained = result["players"]["trained"]
    assert trained["mean_score"] > 100
    assert (trained["malformed_rate"], sum(trained["action_mix"].values())) == pytest.approx((0, 1))
    assert 0 < trained["illegal_rate"] < 1
    bulk = play_games(lab_of(), "blind", game_seeds(0, "games", 2))
    assert result["players"]["blind"]["scores"] == [game.score for game in bulk]


@pytest.mark.parametrize("recipe", ["density_max", "sudoku"])
def test_a_model_that_never_answers_plays_exactly_as_random(replying, recipe):
    replying("no idea")
    players = evaluate(recipe, games=2)["players"]
    assert players["untrained"]["scores"] == players["random"]["scores"]
    assert (players["untrained"]["malformed_rate"], players["untrained"]["illegal_rate"]) == (1, 0)


def test_a_stubborn_player_cannot_loop_and_long_games_are_cut():
    game = lab_of().game
    moves = list(play_replies([match := Match(game, 0)], lambda views: [reply_for("up")]))
    assert not game.legal(match.state)
    assert all((move.played == "up") == (move.turn.after is not None) for move in moves)
    game.max_moves = 5
    assert len(list(play_replies([match := Match(game, 0)], lambda views: [""]))) == 5
    assert match.outcome().cut


def test_the_rule_is_printed_and_unknown_players_are_refused(cli):
    assert "random legal move is played in its place" in cli("eval", "sudoku", "--player", "follower").out
    assert "Did you mean blind?" in cli("eval", "sudoku", "--player", "blnd").err
    assert "needs a run folder" in cli("eval", "sudoku", "--player", "trained").err


@pytest.mark.parametrize("arguments", [["density_max"], ["sudoku"], ["density_max", "renderer=text"]], ids=str)
def test_a_film_and_replies_that_stay_text(cli, replying, tmp_path, arguments):
    replying(reply_for("down", HOSTILE))
    result = cli("play", *arguments, "--moves", 3, "--out", "game.gif")
    assert Image.open(tmp_path / "game.gif").n_frames == 4
    assert "\x1b" not in result.out
    assert r"\x1b[2J[bold red]x[/]" in result.out
    assert cli("play", *arguments, "--out", "game.gif").code == 2
