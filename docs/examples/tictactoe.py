"""Tic-tac-toe against an opponent who moves at random."""

import random

import rewardlab

LINES = [(0, 1, 2), (3, 4, 5), (6, 7, 8), (0, 3, 6), (1, 4, 7), (2, 5, 8), (0, 4, 8), (2, 4, 6)]


def won(board: str, mark: str) -> bool:
    return any(all(board[cell] == mark for cell in line) for line in LINES)


def place(board: str, action: str, mark: str) -> str:
    cell = int(action) - 1
    return board[:cell] + mark + board[cell + 1 :]


class TicTacToe(rewardlab.Game[str]):
    """You are X and move first. A win scores 1. A board is nine characters of X, O and dots."""

    rules = "You are X in tic-tac-toe. Name an empty cell, numbered 1 to 9 in reading order."
    actions = tuple("123456789")

    def initial(self, seed: int) -> str:
        return "." * 9

    def legal(self, state: str) -> list[str]:
        if won(state, "X") or won(state, "O"):
            return []
        return [action for action, mark in zip(self.actions, state, strict=True) if mark == "."]

    def move(self, state: str, action: str) -> tuple[str, float]:
        moved = place(state, action, "X")
        return moved, float(won(moved, "X"))

    def chance(self, state: str, seed: int) -> str:
        free = self.legal(state)
        return place(state, random.Random(seed).choice(free), "O") if free else state

    def encode(self, state: str) -> list[str]:
        return [state[:3], state[3:6], state[6:]]

    def decode(self, data: list[str]) -> str:
        board = "".join(data)
        if len(board) != 9 or set(board) - set("XO."):
            raise ValueError("a board is three rows of three characters: X, O or a dot")
        return board

    def text(self, state: str) -> str:
        return "\n".join(self.encode(state))


@rewardlab.hookimpl
def rewardlab_games():
    return {"tictactoe": TicTacToe}
