import json

import numpy as np
import pytest

from helpers import PAIR, json_lines, lab_of, paid, plugin_file
from rewardlab import PluginError, UserError, luck, reply_for
from rewardlab.api.replies import ReplyFormat, reasoning_of
from rewardlab.boards.gain import gain
from rewardlab.recipe.training_keys import Train
from rewardlab.scoring import Group, advantages, flat, score

RIGHT = "<think></think><answer>right</answer>"
LINE = json.dumps({"state": PAIR, "completion": RIGHT})


def scored(tmp_path, body, rewards="{mine: null}"):
    lab = lab_of(*plugin_file(tmp_path, body), f"rewards={rewards}")
    return paid(lab, RIGHT)[0]


@pytest.mark.parametrize(
    "body",
    [
        "return [1.0]",
        "return '1'",
        "return np.nan",
        "return -np.inf",
        "return 1e39",
        "return 10**400",
        "return np.ones(1)",
        "1 / 0",
        "exit()",
    ],
)
def test_a_bad_value_never_becomes_a_score(tmp_path, body):
    with pytest.raises(PluginError) as error:
        scored(tmp_path, body)
    assert all(text in str(error.value) for text in ("rewards.mine", "mine.py", json.dumps(PAIR), RIGHT))


@pytest.mark.parametrize("value", ["True", "1", "np.float32(1)", "np.int8(1)", "np.True_"])
def test_scalars_are_fine(tmp_path, value):
    assert json.dumps(scored(tmp_path, f"return {value}")[0]) == "[1.0]"


def test_weights_and_none(tmp_path):
    result = scored(tmp_path, "return 0", "{legal_move: {weight: 0.7}, mine: {weight: 0.3}}")
    assert result == ([1, 0], 0.7)
    assert scored(tmp_path, "return None", "{legal_move: null, mine: null}")[1] == 1
    assert scored(tmp_path, "return None")[1] is None


def test_a_total_that_would_overflow_is_refused(tmp_path):
    for weight in ("1e308", "{start: 1, end: -1e39}"):
        with pytest.raises(UserError, match=r"rewards\.points\.weight: must be smaller"):
            lab_of(f"rewards.points.weight={weight}")
    with pytest.raises(PluginError, match=r"rewards\.mine .* too large"):
        scored(tmp_path, "return 1e30", "{legal_move: null, mine: {weight: 1e30}}")


@pytest.mark.parametrize(
    ("reply", "action"),
    [
        ("<think>I will write <answer>up</answer>? No.</think><answer>left</answer>", "left"),
        ("<think>a</think><think><answer>up</answer></think><answer>left</answer>", "left"),
        ("<think><answer></think><answer>left</answer>", "left"),
        ("<think>I will write <answer>up</answer>? No.<answer>left</answer>", "up"),
        ("<answer>up</answer><think>so</think><answer>left</answer>", "up"),
        ("<think><answer>up</answer></think>", None),
        ("<think></think>" * 6000 + "<answer>left</answer>", "left"),
    ],
    ids=lambda value: str(value)[-40:],
)
def test_an_answer_inside_a_closed_think_block_does_not_count(reply, action):
    assert ReplyFormat(("up", "left")).action(reply) == action


def test_reasoning_keeps_an_answer_that_it_mentions():
    assert reasoning_of("<think>Not <answer>up</answer>.</think><answer>left</answer>") == "Not <answer>up</answer>."


def test_an_unscored_reply_has_no_advantage():
    raw = np.array([[[1], [np.nan], [3]]])
    assert advantages(raw, [1], Train())[0] == pytest.approx([-0.707, 0, 0.707], abs=1e-3)


def test_float_noise_is_a_tie():
    assert flat(np.array([[0.1 + 0.2, 0.3], [1, 1.00001], [np.nan, 2], [np.nan, np.nan]])).tolist() == [
        True,
        False,
        True,
        True,
    ]


def test_a_group_shares_its_luck():
    lab, replies = lab_of(), [reply_for(action) for action in ("down", "left", "right")]
    fours = [
        {sum(turn.after.tiles) for turn in score(lab, [Group(lab.game.decode(PAIR), seed, replies)]).turns}
        for seed in range(60)
    ]
    assert {frozenset(sums) for sums in fours} == {frozenset({10}), frozenset({12})}


def test_neighbouring_seeds_share_no_luck():
    assert len({luck(seed, index) for seed in range(100) for index in range(100)}) == 10_000


def test_gain():
    table = np.array([[0.0, 2.0], [4.0, 0.0]])
    assert [gain(np.array(earned), table)[0] for earned in ([1.0, 2.0], [2.0, 4.0], [2.0, 2.0])] == pytest.approx(
        [0, 1, 1 / 3]
    )
    assert gain(np.ones(2), np.ones((2, 2)))[0] is None


def test_the_score_command(cli, tmp_path):
    rows = [{"state": PAIR, "completion": reply} for reply in (RIGHT, RIGHT.replace("right", "up"), "up")]
    lines = [
        json.loads(line)
        for line in cli("score", "density_max_whole", json_lines(tmp_path / "a.jsonl", rows)).out.splitlines()
    ]
    assert [(line["action"], line["legal"], line["points"]) for line in lines] == [
        ("right", True, 4),
        ("up", False, 0),
        (None, False, 0),
    ]
    assert [line["total"] for line in lines] == [3 + lines[0]["rewards"]["density_ratio"], 3, 0]


def test_files_as_people_save_them(cli, tmp_path):
    (tmp_path / "clean").write_text(f"{LINE}\n{LINE}\n")
    (tmp_path / "windows").write_bytes(f"\ufeff{LINE}\r\n\r\n  {LINE} ".encode())
    assert cli("score", "density_max_whole", "windows").out == cli("score", "density_max_whole", "clean").out != ""


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("{", "bad JSON"),
        ("[" * 100_000, "bad JSON"),
        ("[1]", "one JSON object"),
        ('{"completion": ""}', 'no "state"'),
        (LINE.replace("4", "5"), "5 is not a tile"),
        (json.dumps({"state": PAIR}), '"completion"'),
        (LINE[:-1] + ', "seed": -1}', '"seed"'),
        (LINE[:-1] + ', "state": 1}', "repeated"),
        (LINE.replace("right", "x" * 100_001), "limit of 100,000"),
        ("x" * 2_000_001, "limit of 2,000,000"),
    ],
    ids=lambda value: value[:20],
)
def test_a_bad_line_is_named(cli, tmp_path, line, cause):
    (tmp_path / "a.jsonl").write_text(f"{LINE}\n\n{line}\n")
    result = cli("score", "density_max_whole", "a.jsonl")
    assert (result.code, "a.jsonl: line 3: " in result.err, cause in result.err) == (2, True, True)


def test_an_empty_file_is_no_success(cli, tmp_path):
    (tmp_path / "a.jsonl").write_text("\n")
    assert "empty" in cli("score", "density_max_whole", "a.jsonl").err


def test_a_groups_only_scored_reply_counts_as_0_in_the_batchs_statistics():
    raw = np.array([[0, 1, 0, 1], [1, None, None, None]], float)[..., None]
    train = Train(multi_objective_aggregation="normalize_then_sum")
    assert advantages(raw, np.ones(1), train).ravel() == pytest.approx([-1, 1, -1, 1, 0, 0, 0, 0], abs=1e-3)
