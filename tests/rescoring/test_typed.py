"""`score --reply` shows what each term pays a typed reply."""

import json
from pathlib import Path

from helpers import EXAMPLES, SMALL

TABLE = f"task={{use: table, path: {EXAMPLES / 'problems.jsonl'}, prompt: question}}"


def test_a_game_scores_the_reply_on_a_training_board(cli):
    assert cli("dataset", "density_max", *SMALL, "--out", "boards", "--no-images").code == 0
    board = json.loads(Path("boards/train.jsonl").read_text().splitlines()[3])["state"]
    replies = ["--reply", "<answer>left</answer>", "--reply", "left"]
    result = json.loads(cli("score", "density_max", *SMALL, *replies, "--problem", 3, "--json").out)
    assert result["state"] == board
    assert [(each["action"], each["rewards"]["tag_presence"]) for each in result["replies"]] == [
        ("left", 0.5),
        (None, 0),
    ]


def test_a_task_shows_the_problem_and_each_terms_pay(cli):
    rewards = "rewards={exact_match: {weight: 2}, strict_format: null}"
    shown = cli("score", "sums", TABLE, rewards, "reply=tags", "--reply", "<answer>7</answer>", "--problem", 5).out
    assert "Problem 5, whose answer is 7" in shown
    rows = [line.split() for line in shown.splitlines()]
    assert all(
        row in rows for row in (["exact_match", "1", "2", "2"], ["strict_format", "0", "1", "0"], ["total", "2"])
    )


def test_bad_input_is_named(cli):
    for arguments, cause in (
        (["--reply", "7", "--problem", 12], "there are 12 problems"),
        (["--reply", "7", "--problem", -1], "numbered from 0"),
        (["--reply", "7", "replies.jsonl"], "or else type a reply"),
        ([], "or else type a reply"),
    ):
        done = cli("score", "sums", TABLE, "rewards={exact_match: null}", *arguments)
        assert (done.code, cause in done.err) == (2, True)
