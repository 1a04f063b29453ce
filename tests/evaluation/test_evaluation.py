import json

import pytest
from PIL import Image

from helpers import lab_of
from rewardlab import Lab, PluginError, UserError, reply_for
from rewardlab.evaluation import evaluate, load_player, play
from rewardlab.rollout import Answer, Match, game_seeds, play_games, rollout
from rewardlab.rollout.policy import from_reply

HOSTILE = "\x1b[2J[bold red]x[/] \x1b]0;title\x07"


@pytest.fixture
def replying(monkeypatch):
    """Stand a fixed reply in for the model."""

    def install(reply):
        def load(lab, *_, **__):
            return lambda views: [from_reply(lab.game, reply)] * len(views)

        monkeypatch.setattr("rewardlab.evaluation.contestants.load_policy", load)

    return install


def test_a_trained_model_plays_beside_the_baselines(cli, finished_run):
    result = json.loads(cli("eval", finished_run, "--games", 2, "--json").out)
    assert list(result["players"]) == ["trained", "random", "blind", "search"]
    trained = result["players"]["trained"]
    untrained = evaluate(finished_run, players=["untrained"], games=2)["players"]["untrained"]
    assert len({tuple(player["scores"]) for player in (trained, untrained, result["players"]["random"])}) == 3
    assert 0 < trained["illegal_rate"] < 1
    bulk = play_games(lab_of(), "blind", game_seeds(0, "games", 2))
    assert result["players"]["blind"]["scores"] == [game.score for game in bulk]


@pytest.mark.parametrize("recipe", ["density_max_whole", "sudoku"])
def test_a_model_that_never_answers_plays_exactly_as_random(replying, recipe):
    replying("no idea")
    players = evaluate(recipe, games=2)["players"]
    assert players["untrained"]["scores"] == players["random"]["scores"]
    assert (players["untrained"]["malformed_rate"], players["untrained"]["illegal_rate"]) == (1, 0)


def test_a_stubborn_player_cannot_loop_and_long_games_are_cut():
    game = lab_of().game
    moves = list(rollout([match := Match(game, 0)], lambda views: [Answer("up")]))
    assert not game.legal(match.state)
    assert all((move.played == "up") == ("up" in game.legal(move.view.state)) for move in moves)
    game.max_moves = 5
    assert len(list(rollout([match := Match(game, 0)], lambda views: [Answer(None)]))) == 5
    assert match.outcome().cut


def test_the_rule_is_printed_and_unknown_players_are_refused(cli):
    assert "random legal move is played in its place" in cli("eval", "sudoku", "--player", "follower").out
    assert "Did you mean blind?" in cli("eval", "sudoku", "--player", "blnd").err
    assert "needs the folder of a run" in cli("eval", "sudoku", "--player", "trained").err


@pytest.mark.parametrize(
    "arguments", [["density_max_whole"], ["sudoku"], ["density_max_whole", "renderer=text"]], ids=str
)
def test_a_film_and_replies_that_stay_text(cli, replying, tmp_path, arguments):
    replying(reply_for("down", HOSTILE))
    result = cli("play", *arguments, "--moves", 3, "--out", "game.gif")
    assert Image.open(tmp_path / "game.gif").n_frames == 4
    assert "\x1b" not in result.out
    assert r"\x1b[2J[bold red]x[/]" in result.out
    assert cli("play", *arguments, "--out", "game.gif").code == 2


def test_next_plays_the_likeliest_legal_move_and_random_does_not():
    lab, ranking = lab_of(), Answer("down", None, [0.1, 0.4, 0.3, 0.2])
    [blind] = play_games(lab, "blind", [7])
    for rule, same in (("next", True), ("random", False)):
        moves = list(rollout([match := Match(lab.game, 7)], lambda views: [ranking], rule))
        assert ((match.score, len(moves)) == (blind.score, blind.moves)) == same


def test_a_function_from_a_file_plays_beside_the_baselines(cli, tmp_path):
    (tmp_path / "order.py").write_text("KEYS = ('down', 'left', 'right', 'up')")
    (tmp_path / "mine.py").write_text(
        "from order import KEYS\nfrom rewardlab_plugins.game2048 import Game2048\n\n"
        "def policy(state, seed):\n    return next(key for key in KEYS if key in Game2048().legal(state))\n"
    )
    result = json.loads(
        cli("eval", "density_max_whole", "--player", "mine.py:policy", "--games", 2, "--illegal", "next", "--json").out
    )
    assert list(result["players"]) == ["mine.py:policy", "random", "blind", "search"]
    assert result["players"]["mine.py:policy"]["scores"] == result["players"]["blind"]["scores"]
    assert (result["illegal"], "likeliest legal" in result["rule"]) == ("next", True)
    assert (
        "no function polcy. Did you mean policy?" in cli("eval", "density_max_whole", "--player", "mine.py:polcy").err
    )


def test_a_function_takes_no_baselines_name_and_its_faults_are_named():
    def random(state, seed):
        return "r1c1=1"

    lab = Lab("sudoku")
    assert list(lab.evaluate(random, games=2).players)[:2] == ["random'", "random"]
    for player, cause in ((lambda state, seed: 1 / 0, "ZeroDivisionError"), (lambda state, seed: 3, "returned 3")):
        with pytest.raises(PluginError, match=rf"(?s)player <lambda> .*{cause}.*board: "):
            lab.evaluate(player)


def test_the_blank_control_sees_no_board(finished_run):
    frames = {name: list(play(finished_run, player=name, moves=5, greedy=True))[:-1] for name in ("trained", "blank")}
    assert [len({str(frame.probabilities) for frame in game}) for game in frames.values()] == [5, 1]


def test_a_legal_only_film_shows_the_chances_among_legal_moves(finished_run):
    frames = list(play(finished_run, ["train.legal_only=true"], moves=30, greedy=True, illegal="next"))[:-1]
    assert all(sum(frame.probabilities.values()) == pytest.approx(1) for frame in frames)
    assert any(0 in frame.probabilities.values() for frame in frames)
    assert not any("illegal" in line for frame in frames for line in frame.caption)


def test_the_median_game_is_evals():
    scores = evaluate("density_max_whole", players=["blind"], games=5)["players"]["blind"]["scores"]
    *_, last = play("density_max_whole", player="blind", median_of=5, moves=2000)
    assert last.caption[0] == f"blind, median of 5 games, score {sorted(scores)[2]:,g}"
    assert last.caption[1].startswith("Game over")


def test_a_run_is_taken_away_as_a_player_of_pictures(finished_run):
    player = load_player(finished_run)
    for frame in list(play(finished_run, moves=4))[:-1]:
        first, second, *rest = sorted(frame.probabilities, key=frame.probabilities.get, reverse=True)
        assert (player(frame.picture.convert("RGBA")), player(frame.picture, legal=[*rest, second])) == (first, second)
    with pytest.raises(UserError, match="a PIL image"):
        player("2 2 . .")
