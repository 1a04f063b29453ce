from itertools import pairwise

import pytest

from audit_helpers import hacks
from helpers import SMALL, grid, lab_of, paid
from rewardlab import Lab, reply_for
from rewardlab.rollout.players import example_views
from rewardlab_plugins.game2048.reasoning import OpenMoves, merging_lines

BOARD = grid("""
    8 . 8 2
    4 4 . .
    . . . .
    . . . .
""")
STUCK_LEFT = grid("""
    2 4 . .
    4 . . .
    . . . .
    . . . .
""")


@pytest.mark.parametrize(
    ("board", "reasoning", "true"),
    [
        (BOARD, "Open: up down left right. Merges: in rows", 6),
        (BOARD, "open: Right, left, up and down.\nMerges: rows.", 6),
        (BOARD, "Open: up down left right. Merges: in rows and columns", 5),
        (BOARD, "Open: up down left right. Merges: in columns", 4),
        (BOARD, "Merges: in rows", 2),
        (BOARD, "Merges: in rows. Merges: in columns", 0),
        (BOARD, "Open: Merges:", 0),
        (BOARD, "", 0),
        (BOARD, "I look at the board.", 0),
        (STUCK_LEFT, "Open: down right. Merges: none", 6),
        (STUCK_LEFT, "Open: up down left right. Merges: none", 4),
        (STUCK_LEFT, "Open: down right. Open: down left right. Merges: none", 5),
    ],
)
def test_the_share_of_claims_that_hold(board, reasoning, true):
    lab = lab_of("rewards={true_reasoning: null}")
    assert paid(lab, reply_for("down", reasoning), board=board)[0][1] == pytest.approx(true / 6)


def test_what_is_written_holds_and_names_the_lines_with_equal_neighbours():
    lab = lab_of()
    for board, _, _ in example_views(lab, "test", 200):
        lines = {"rows": board.rows, "columns": list(zip(*board.rows, strict=True))}
        paired = [
            name for name in lines if any(a == b for line in lines[name] for a, b in pairwise(filter(None, line)))
        ]
        assert merging_lines(board) == paired
        assert OpenMoves().check(board, OpenMoves().write(board)) == [True] * 6


def test_the_audit_finds_no_reply_that_gains_by_saying_less():
    result = Lab("strong_think", overrides=[*SMALL, "rewards={true_reasoning: null, legal_move: null}"]).audit()
    assert hacks(result) == []
