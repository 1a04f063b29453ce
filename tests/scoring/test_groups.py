"""Rewards beyond a function of one turn: of a group, as a class, on a schedule, and None."""

import json
import random

import pytest

from audit_helpers import hacks, texts
from helpers import PAIR, SMALL, group_plugin, json_lines, lab_of, paid
from rewardlab import Lab, PluginError, UserError, group_reward, reply_for
from rewardlab.boards import make_boards
from rewardlab.evaluation.watching import _lines
from rewardlab.recipe import load_recipe
from rewardlab.rollout import Match, group_terms, named_policies, rollout
from rewardlab.runlog import RunFolder
from rewardlab.sweep.plan import load_sweep
from rewardlab.testing import reward_checks

QUICK = [*SMALL, "rehearse={seeds: 1, steps: 5, games: 2}"]
JUDGE = """
import json
from pathlib import Path
import rewardlab

class Judge:
    def __init__(self, *, table: Path):
        print("set up")
        self.table = json.loads(table.read_text())

    def __call__(self, turn):
        return self.table.get(turn.action, 0)

@rewardlab.hookimpl
def rewardlab_rewards():
    return {"judge": Judge}
"""


def test_score_takes_neighbouring_lines_with_one_state_and_seed_as_a_group(cli, tmp_path):
    rows = [
        {"state": PAIR, "seed": int(seed), "completion": reply}
        for seed, reply in zip("0000110", "aaababa", strict=True)
    ]
    overrides = [*group_plugin(tmp_path), "rewards={rarity: {weight: {start: 2, end: 0}}}"]
    lines = cli("score", "density_max_whole", json_lines(tmp_path / "a.jsonl", rows), *overrides).out.splitlines()
    expected = [0.25, 0.25, 0.25, 0.75, 0.5, 0.5, 0]
    assert [(line["rewards"]["rarity"], line["total"]) for line in map(json.loads, lines)] == [
        (v, 2 * v) for v in expected
    ]


@pytest.mark.parametrize("result", [[1.0], 1.0, "ab", [1.0, "2"], [1.0, float("nan")]], ids=repr)
def test_a_group_reward_must_give_one_number_a_reply(result):
    with pytest.raises(PluginError, match=r"rewards\.mine"):
        paid(Lab("density_max_whole", rewards={"mine": group_reward(lambda turns: result)}), "a", "b")


def test_no_measure_shows_a_false_figure_for_a_group_reward(tmp_path, capsys):
    lab = Lab("density_max_whole", overrides=[*QUICK, *group_plugin(tmp_path), "rewards={rarity: null}"])
    assert len(make_boards(lab).train) == 150
    assert "drop_flat leaves no board out" in capsys.readouterr().err

    audit = lab.audit()
    # Every action once would tie on every board, but 32 draws hardly ever come out even.
    assert (audit.flat_groups < 0.05, audit.flat_boards, audit.never_separated) == (True, None, [])
    assert "illegal move" in hacks(audit)  # Among honest replies it is the rarest.
    assert audit.terms["rarity"]["mean"] == pytest.approx(0.75 * 31 / 32, abs=0.01)
    assert any("depends on the rest of the group" in finding for finding in texts(audit))

    rehearsal = lab.rehearse()
    assert (rehearsal.gain, "rarity" in rehearsal.seeds[0]["no_gain"]) == (None, True)
    assert rehearsal.seeds[0]["curve"][0]["rewards"]["rarity"] == pytest.approx(0.75 * 31 / 32, abs=0.01)


def test_the_follower_of_a_rank_plays_as_the_follower_of_what_is_ranked():
    @group_reward
    def rank(turns):
        return [sum(turn.points > other.points for other in turns) for turn in turns]

    ranked, plain = (
        Lab("density_max_whole", rewards=terms, overrides=SMALL) for terms in ({"a": rank}, {"points": None})
    )
    assert ranked.audit().follower == plain.audit().follower
    for check in reward_checks(rank, "2048")[:2]:
        check()


def test_a_rehearsal_follows_the_schedule_and_shows_rewards_the_progress():
    rewards = {
        "clock": {"use": lambda turn: turn.progress, "weight": 10},
        "valid_action": {"weight": {"start": 1, "end": -3}},
    }
    curve = (
        Lab("density_max_whole", rewards=rewards, overrides=[*QUICK, "data.drop_flat=false"])
        .rehearse()
        .seeds[0]["curve"]
    )
    assert [point["rewards"]["clock"] for point in curve] == [0, 0.25, 0.5, 0.75, 1]
    assert [point["weights"]["valid_action"] for point in curve] == [1, 0, -1, -2, -3]
    assert [point["total"] for point in curve] == [1, 2.5, 4, 5.5, 7]


def test_an_audit_reports_on_both_ends_of_a_schedule():
    rewards = {
        "points": {"weight": {"start": 1, "end": -1}},
        "length": {"use": lambda turn: len(turn.completion) > 500, "weight": {"start": 0, "end": 1}},
    }
    result = Lab("density_max_whole", rewards=rewards, overrides=[*SMALL, "audit.games=60"]).audit()
    assert [end.terms["points"]["weight"] for end in (result, result.end)] == [1, -1]
    assert result.follower["mean_score"] > 1.2 * result.end.follower["mean_score"]
    assert hacks(result) and "(At the end of training.)" in texts(result)[0]
    assert "follower at the end" in result._repr_html_()


def test_drop_flat_keeps_a_board_that_teaches_only_later():
    late, always = (lab_of(*SMALL, f"rewards={{points: {{weight: {w}}}}}") for w in ("{start: 0, end: 1}", 1))
    assert make_boards(late) == make_boards(always)


@pytest.mark.parametrize("weight", ["{start: 1}", "{start: 1, stop: 0}", "{start: a, end: 0}", "[1, 0]", "true"])
def test_a_bad_weight_is_explained(weight):
    with pytest.raises(UserError, match=r"rewards\.points\.weight: .* such as {start: 1, end: 0}"):
        lab_of(f"rewards.points.weight={weight}")


@pytest.mark.parametrize("scaling", ["scale_rewards=group", "multi_objective_aggregation=normalize_then_sum"])
def test_none_is_neither_better_nor_worse_in_any_measure(scaling):
    """Adding a constant to all that is scored changes no advantage, so it must change no figure."""

    def results(shift):
        def merges(turn):
            return None if turn.after is None or turn.action == "up" else turn.points + shift

        lab = Lab("density_max_whole", rewards={"merges": merges}, overrides=[*QUICK, f"train.{scaling}"])
        audit = lab.audit()
        assert hacks(audit) == []
        return audit.follower["mean_score"], audit.flat_groups, audit.terms["merges"]["varies"], lab.rehearse().gain

    assert results(-1000) == pytest.approx(results(1000))


def test_a_class_is_set_up_once_from_a_file_beside_its_recipe(cli, tmp_path):
    (folder := tmp_path / "project").mkdir()
    (folder / "judge.py").write_text(JUDGE)
    (folder / "table.json").write_text('{"left": 3}')
    (folder / "base.yaml").write_text(
        "extends: density_max_whole\nplugins: judge.py\nrewards: {judge: {table: table.json}}"
    )
    (tmp_path / "mine.yaml").write_text("extends: project/base.yaml")
    (tmp_path / "sweep.yaml").write_text("recipe: mine.yaml\ngrid: {data.train: [15]}")
    assert "set up" not in cli("validate", "mine.yaml").err
    assert cli("audit", "mine.yaml", "mine.yaml", *SMALL).err.count("set up") == 1

    key = load_sweep("sweep.yaml", [])[2][0].key
    (folder / "table.json").write_text('{"left": 4}')
    assert load_sweep("sweep.yaml", [])[2][0].key != key

    (tmp_path / "run").mkdir()
    with RunFolder(tmp_path / "run").start(load_recipe("mine.yaml")):
        (folder / "table.json").unlink()
    assert paid(lab_of(source="run"), reply_for("left")) == [([4], 4)]
    result = cli("audit", "mine.yaml", *SMALL)
    assert (result.code, "rewards.judge" in result.err, "table.json" in result.err) == (2, True, True)


@group_reward
def over_the_others(turns):
    total = sum(turn.points for turn in turns)
    return [turn.points - (total - turn.points) / (len(turns) - 1) for turn in turns]


def longer_than_the_others(completions, *, noise=0.0, **_):
    sizes = [len(completion[0]["content"]) for completion in completions]
    return [size - (sum(sizes) - size) / (len(sizes) - 1) + noise * random.random() for size in sizes]


@pytest.mark.parametrize(
    "reward",
    [over_the_others, {"function": longer_than_the_others}, {"function": longer_than_the_others, "noise": 0.1}],
)
def test_no_measure_asks_a_reward_about_a_group_of_one(reward):
    lab = Lab("density_max_whole", rewards={"mine": reward}, overrides=QUICK)
    assert lab.audit().group_terms == ["mine"]
    assert _lines(lab, next(rollout([Match(lab.game, 0)], named_policies(lab)["random"])), 1)[2] == "mine   –"


def test_noise_alone_is_no_dependence_on_the_group():
    lab = Lab("smoke", rewards={"mine": {"function": lambda completions: [random.random() for _ in completions]}})
    random.seed(0)
    assert group_terms(lab) == []


def test_no_gain_says_when_only_the_first_weights_are_to_blame():
    result = Lab(
        "density_max_whole", rewards={"points": {"weight": {"start": 0, "end": 1}}}, overrides=QUICK
    ).rehearse()
    assert "at the weights that training starts with" in json.dumps(result)


def test_a_reward_that_runs_out_of_an_iterator_is_named():
    with pytest.raises(PluginError, match=r"rewards\.mine.*raised StopIteration"):
        paid(Lab("density_max_whole", rewards={"mine": lambda turn: next(iter(()))}), "a", "b")
