"""Reasoning that can be checked: `Open: up left right. Merges: in rows`."""

import re

from rewardlab import Reasoner, Turn, for_game
from rewardlab_plugins.game2048.board import ACTIONS, Board, slides

LINES = {"rows": "left", "columns": "up"}  # Each with a move that merges the equal neighbours in it.


@for_game("2048")
class OpenMoves(Reasoner[Board]):
    """Say which moves are open, and where tiles can merge: `Open: up left right. Merges: in rows`.

    That is six claims: one for each move, one for the rows and one for the columns.
    """

    def write(self, state: Board) -> str:
        lines = " and ".join(merging_lines(state))
        return f"Open: {' '.join(slides(state.exponents)) or 'none'}. Merges: {f'in {lines}' if lines else 'none'}"

    def check(self, state: Board, reasoning: str) -> list[bool]:
        return [
            *_claims(reasoning, "open", ACTIONS, list(slides(state.exponents))),
            *_claims(reasoning, "merges", tuple(LINES), merging_lines(state)),
        ]


def merging_lines(board: Board) -> list[str]:
    moves = slides(board.exponents)
    return [lines for lines, action in LINES.items() if action in moves and moves[action][1]]


def _claims(reasoning: str, heading: str, names: tuple[str, ...], true: list[str]) -> list[bool]:
    """Check each name against the lists under a heading. Listing a name claims it, and leaving it out denies it."""
    words = "|".join([*names, "none"])
    lists = re.findall(rf"\b{heading}:((?:[ ,]{{0,3}}(?:in |and )?(?:{words})\b)+)", reasoning.lower())
    return [{name in listed for listed in lists} == {name in true} for name in names]


@for_game("2048")
def true_reasoning(turn: Turn[Board]) -> float:
    """Pay the share of the six claims of `open_moves` that the reasoning makes and that hold."""
    return OpenMoves().true_share(turn.before, turn.completion)
