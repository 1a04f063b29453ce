import json
from itertools import pairwise

import numpy as np
import pytest

from helpers import EXAMPLES, plugin_file
from rewardlab import Lab, UserError
from rewardlab.base.stats import ci95
from rewardlab.recipe import load_recipe
from rewardlab.rehearse import rehearse
from rewardlab.rehearse.gradient import slope

SHORT = ["rehearse={seeds: 1, steps: 150, boards_per_step: 64, games: 30}", "data={train: 600, test: 150}"]


def rehearsed(*overrides, source="density_max_whole"):
    return rehearse(load_recipe(source, [*SHORT, *overrides]))


def test_the_slope_is_the_objectives_gradient():
    rng = np.random.default_rng(0)
    logits, draws, advantages = rng.normal(size=(1, 4)), rng.integers(4, size=(1, 8)), rng.normal(size=(1, 8))

    def log_softmax(values):
        return values - np.log(np.exp(values).sum())

    def objective(values):
        log_probs = log_softmax(values)[0]
        return (advantages * log_probs[draws]).mean() - 0.3 * (np.exp(log_probs) * log_probs).sum()

    numeric = [(objective(logits + 1e-6 * step) - objective(logits - 1e-6 * step)) / 2e-6 for step in np.eye(4)]
    assert slope(log_softmax(logits), draws, advantages, 0.3)[0] == pytest.approx(numeric, abs=1e-6)


@pytest.mark.parametrize(
    ("source", "boards"),
    [
        ("density_max_whole", "random"),
        ("density_max_whole", "blind"),
        ("density_max_whole", "own_play"),
        pytest.param("sudoku", "random", marks=pytest.mark.slow),
        pytest.param(EXAMPLES / "tictactoe.yaml", "own_play", marks=pytest.mark.slow),
    ],
    ids=str,
)
def test_a_learnable_reward_is_learned(source, boards):
    assert rehearsed(f"data.source={boards}", source=source)["gain"] > 0.3


def test_noise_is_not_learned(tmp_path):
    noise = plugin_file(tmp_path, "return rewardlab.luck(turn.seed, turn.action) % 100")
    assert abs(rehearsed(*noise, "rewards={mine: null}")["gain"]) < 0.15


def test_a_policy_that_learned_nothing_plays_like_random():
    result = rehearsed("rewards={valid_action: null}", "data.drop_flat=false", "rehearse={steps: 2, games: 150}")
    assert result["gain"] is None
    assert result["seeds"][0]["flat_groups"] == 1
    assert result["mean_score"] == pytest.approx(result["random"]["mean_score"], rel=0.15)
    assert 0.05 < result["illegal_rate"] < 0.3


@pytest.mark.slow
def test_seeds_differ_and_workers_change_nothing(cli, monkeypatch):
    arguments = ["rehearse", "density_max_whole", *SHORT, "rehearse={seeds: 2, steps: 5}"]
    alone = json.loads(cli(*arguments, "--json").out)
    assert alone["seeds"][0]["gain"] != alone["seeds"][1]["gain"]
    first, second = (seed["mean_score"] for seed in alone["seeds"])
    assert alone["ci95"] == pytest.approx(
        [(first + second) / 2 + side * 6.353 * abs(first - second) for side in (-1, 1)], rel=1e-3
    )
    monkeypatch.setenv("REWARDLAB_WORKERS", "2")
    assert json.loads(cli(*arguments, "--json").out) == alone


def test_the_legality_weight_teaches_a_learner_that_draws_only_legal_moves():
    settings = ["train.legal_only=true", "rehearse.games=10"]
    without, taught = (rehearsed(*settings, f"train.legality_coef={weight}").illegal_rate for weight in (0, 3))
    assert taught < without / 2


def test_legal_only_draws_no_illegal_move_and_own_play_moves_on_at_every_step():
    seen = []
    overrides = [*SHORT, "rehearse={steps: 20, boards_per_step: 1}", "data={source: own_play, drop_flat: false}"]
    Lab("density_max_whole", rewards={"spy": seen.append}, overrides=[*overrides, "train.legal_only=true"]).rehearse()
    assert all(turn.after is not None for turn in seen)
    sums = {turn.progress: sum(turn.before.tiles) for turn in seen if turn.progress}
    assert len(sums) == 19
    assert all(0 < later - earlier <= 8 for earlier, later in pairwise(sums.values()))


def test_a_step_too_large_for_memory_is_refused():
    with pytest.raises(UserError, match="Set it to 4096 or less"):
        rehearsed("rehearse.boards_per_step=65536", "train.num_generations=1024")


@pytest.mark.slow
def test_recipes_are_compared_by_paired_games(cli, tmp_path):
    for name, weight in (("winning", 1), ("losing", -1)):
        text = f"extends: {EXAMPLES / 'tictactoe.yaml'}\nrewards: {{points: {{weight: {weight}}}}}"
        (tmp_path / f"{name}.yaml").write_text(text)
    small = ["data={train: 60, test: 15}", "rehearse={steps: 30, games: 100, boards_per_step: 32}"]
    printed = cli("rehearse", "losing.yaml", *small, "winning.yaml", "--json").out
    result = json.loads(printed)
    losing, winning = ([game for seed in each["seeds"] for game in seed["scores"]] for each in result["rehearsals"])
    assert [(row["variant"], row["verdict"]) for row in result["ranking"]] == [
        ("winning", "first"),
        ("losing", "worse"),
    ]
    assert result["ranking"][1]["behind_ci95"] == pytest.approx(
        ci95([a - b for a, b in zip(winning, losing, strict=True)])
    )
    (tmp_path / "saved.json").write_text(printed)
    assert cli("report", "saved.json", "--out", "page.html").code == 0
    assert "winning has the highest mean score" in (tmp_path / "page.html").read_text()
    assert "game differs from winning's" in cli("rehearse", "winning.yaml", "density_max_whole").err
