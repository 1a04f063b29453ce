"""Credit: the rewards of later moves, added to a move's own."""

import numpy as np
import pytest

from audit_helpers import texts
from helpers import EXAMPLES, PAIR, lab_of
from rewardlab import Lab, UserError, group_reward
from rewardlab.adapters import verl
from rewardlab.rollout import Answer, credit, from_player, with_credit

LOCK = EXAMPLES / "lock.yaml"


def later(lab, player, state, actions):
    return credit(lab, from_player(lab.game, player, "player"), [(state, 5)], [actions], 0.0)[0]


def next_digit(state, seed):
    return state.code[state.entered]


@pytest.mark.parametrize(("settings", "expected"), [("horizon: 3", 1), ("horizon: 2", 0), ("discount: 0.5", 0.125)])
def test_a_late_reward_counts_within_the_horizon_at_its_discount(settings, expected):
    lab = lab_of(f"credit={{{settings}, rollouts: 2}}", source=LOCK)
    start = lab.game.decode({"code": "2131", "entered": 0, "right": True})
    assert later(lab, next_digit, start, ["1", "2", "2"]).tolist() == [[0], [expected], [expected]]


def test_a_group_meets_the_same_luck_and_each_rollout_its_own():
    seen = []

    def lucky(turn):
        seen.append(turn.seed)
        return turn.seed % 1000

    lab = Lab("density_max_whole", rewards={"lucky": lucky}, overrides=["credit={horizon: 4, rollouts: 3}"])
    sums = later(lab, lambda state, seed: "down", lab.game.decode(PAIR), ["left", "right", "down"])
    assert len(set(seen)) == 12
    assert sums[:, 0].tolist() == pytest.approx([sum(seed % 1000 for seed in set(seen)) / 3] * 3)


def test_an_illegal_reply_gets_the_credit_of_a_legal_move_and_a_group_term_none():
    rewards = {"points": None, "always": group_reward(lambda turns: [1.0] * len(turns))}
    lab = Lab("density_max_whole", rewards=rewards, overrides=["credit.horizon=30"])
    sums = later(lab, lab.game.baselines()["blind"], lab.game.decode(PAIR), ["up", None, "left", "right", "down"])
    assert sums[0, 0] == sums[1, 0] > 0
    assert sums[0, 0] in sums[2:, 0]
    assert not sums[:, 1].any()


def test_later_moves_are_drawn_from_the_policys_chances():
    lab = lab_of("credit.rollouts=1000", source=LOCK)
    state = lab.game.decode({"code": "1113", "entered": 2, "right": True})
    unsure = credit(lab, lambda views: [Answer("1", None, [0.7, 0, 0.3])] * len(views), [(state, 0)], [["1"]], 0.0)
    assert unsure.item() == pytest.approx(0.3, abs=0.04)


def test_a_moves_own_none_stays_neutral():
    raw = np.array([[[np.nan], [1.0], [3.0]]])
    assert with_credit(lab_of(), raw, np.full_like(raw, 10)).ravel().tolist() == [12, 11, 13]


def test_only_a_rehearsal_with_credit_opens_the_lock():
    scores = [Lab(LOCK, overrides=[f"credit.horizon={n}", "rehearse.seeds=1"]).rehearse().mean_score for n in (0, 3)]
    assert scores[0] < 0.1 and scores[1] > 0.9


def test_the_audit_continues_with_the_one_move_follower():
    audits = [Lab(LOCK, overrides=[f"credit={{horizon: {n}, rollouts: 30}}", "audit.games=40"]).audit() for n in (0, 3)]
    assert [audit.follower["games"] for audit in audits] == [40, 16]
    assert audits[0].follower["mean_score"] < 0.2 and audits[1].follower["mean_score"] > 0.8
    assert audits[1].flat_boards < audits[0].flat_boards
    assert any("with credit for the next 3 moves" in finding for finding in texts(audits[1]))


@pytest.mark.parametrize(
    "more", ["train={response: choice, legal_only: true}", "rewards.points={weight: {start: 1, end: 2}}"]
)
def test_it_works_beside_other_settings(more):
    small = ["data.drop_flat=true", "audit.games=2", "rehearse={seeds: 1, steps: 3, games: 2}"]
    lab = Lab(LOCK, overrides=[*small, more])
    assert lab.audit().flat_boards < 1
    assert lab.rehearse().seeds[0]["groups"] == 3 * 32  # No board is dropped as flat.


def test_another_trainer_is_refused():
    truth = '{"state": {"code": "1111", "entered": 0, "right": true}, "seed": 0}'
    with pytest.raises(UserError, match="credit: under another trainer"):
        verl.compute_score("lock", "<answer>1</answer>", truth, recipe=str(LOCK))
