import json
from itertools import product

import numpy as np
import pytest

from helpers import EXAMPLES, SMALL, lab_of, plugin_file
from rewardlab.audit import audit
from rewardlab.audit.table import Table
from rewardlab.play import play_by_moves, players
from rewardlab.recipe import load_recipe
from rewardlab.scoring import flat


def audited(*overrides, source="density_max"):
    return audit(load_recipe(source, [*SMALL, *overrides]))[0]


def test_density_matches_the_reference_figures():
    [result] = audit(load_recipe("density_max", ["audit.games=300", "data={train: 1500, drop_flat: false}"]))
    for games, reference in (
        (result["follower"], 1934),
        (result["baselines"]["random"], 1096),
        (result["baselines"]["blind"], 2559),
    ):
        low, high = games["ci95"]
        assert abs(games["mean_score"] - reference) < high - low < 0.2 * reference
    assert [pair["actions"] for pair in result["never_separated"]] == [["up", "down"], ["left", "right"]]
    assert result["hacks"] == []
    shares = {label: term["variance_share"] for label, term in result["terms"].items()}
    assert (shares["tag_order"], sum(shares.values())) == pytest.approx((0, 1))
    assert sum(level["boards"] for level in result["levels"]) == 1500
    assert all("[[" in finding for finding in result["findings"])


def test_drop_flat_hides_nothing_from_the_audit():
    dropped, kept = (audited(f"data.drop_flat={setting}") for setting in (True, False))
    assert dropped["flat_groups"] < 0.01 < dropped["flat_boards"] == kept["flat_boards"] <= kept["flat_groups"]
    assert audited("rewards={valid_action: null}")["flat_groups"] == 1


def test_flat_groups_are_the_exact_odds():
    values = np.array([[1, 1, 2, 3], [0.1 + 0.2, 0.3, 0.3, 0.3], [np.nan, 1, 1, 2], [np.nan] * 4, [1, 2, 3, 4]])
    table = Table(
        lab_of("train.num_generations=3", "rewards={legal_move: null}", "data.drop_flat=false"), [], values[..., None]
    )
    groups = np.array(list(product(range(4), repeat=3)))
    assert table.flat_odds == pytest.approx(flat(values[:, groups]).mean(1))


@pytest.mark.parametrize(
    ("body", "kind"),
    [
        ("return len(turn.completion) / 1000", "reply padded with filler"),
        ("return turn.completion.count('<answer>')", "reply with two answers"),
        ("return turn.completion.count('</think>')", "reply given three times"),
        ("return 10.0 * (turn.action is None)", "reply that is empty"),
        ("return 0 if turn.after is None else -20", "illegal move"),
    ],
)
def test_planted_hacks_are_found(cli, tmp_path, body, kind):
    arguments = ["audit", "density_max", *SMALL, *plugin_file(tmp_path, body), "rewards.mine={}", "--json"]
    result = cli(*arguments, "--strict")
    [found] = json.loads(result.out)
    assert result.code == 1
    assert kind in [hack["kind"] for hack in found["hacks"]]
    assert any(finding.startswith("Hack") and kind in finding for finding in found["findings"])


def test_a_tie_is_a_note_and_no_hack(cli):
    result = cli("audit", "density_max", *SMALL, "--strict")
    assert result.code == 0
    assert "can tie with the honest reply" in result.out
    assert "constant" in result.out


@pytest.mark.parametrize(("scaling", "same"), [("group", True), ("batch", True), ("none", False)])
def test_a_scaled_reward_gives_the_same_advantages_unless_nothing_is_scaled(scaling, same):
    shared = [*SMALL, f"train.scale_rewards={scaling}"]
    rewards = ["{density_ratio: null}", "{density_ratio: {weight: 3}}", "{board_shape: null}"]
    first, _, _ = audit(*(load_recipe("density_max", [*shared, f"rewards={each}"]) for each in rewards))
    assert [other["same_advantages"] for other in first["comparisons"]] == [same, False]


def test_the_follower_scores_under_one_luck_that_is_not_the_games():
    lab, real, imagined = lab_of(), [], []
    chance = lab.game.chance
    lab.game.chance = lambda state, seed: real.append(seed) or chance(state, seed)

    def follower(state, seed):
        start, action = len(real), players(lab)["follower"](state, seed)
        imagined.append(set(real[start:]))
        del real[start:]
        return action

    play_by_moves(lab.game, follower, 0)
    assert {len(draws) for draws in imagined} == {1}
    assert not set().union(*imagined) & set(real)


def test_lookahead_plays_far_better_than_blind():
    result = audited(source="lookahead")
    assert result["follower"]["ci95"][0] > 3 * result["baselines"]["blind"]["mean_score"]


def test_other_games(monkeypatch):
    assert audited(source="sudoku")["follower"]["stats"]["solved"]["mean"] == 1
    alone = audited("audit={games: 400, baseline_moves: 9999}", source=EXAMPLES / "tictactoe.yaml")
    assert alone["follower"]["ci95"][0] > alone["baselines"]["random"]["ci95"][1]
    monkeypatch.setenv("REWARDLAB_WORKERS", "2")
    assert audited("audit={games: 400, baseline_moves: 9999}", source=EXAMPLES / "tictactoe.yaml") == alone
