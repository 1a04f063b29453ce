"""A lock that pays only at its end, if every digit was right."""

import random
from typing import Any, NamedTuple

import rewardlab

DIGITS = 4


class Dial(NamedTuple):
    code: str
    entered: int
    right: bool


class Lock(rewardlab.Game[Dial]):
    """Enter a code, a digit a move. No digit follows itself, and only the last move can score."""

    rules = "Enter the next digit of the code."
    actions = ("1", "2", "3")

    def initial(self, seed: int) -> Dial:
        rng, code = random.Random(seed), ""
        while len(code) < DIGITS:
            code += rng.choice([digit for digit in self.actions if not code.endswith(digit)])
        return Dial(code, 0, True)

    def legal(self, state: Dial) -> tuple[str, ...]:
        return self.actions if state.entered < DIGITS else ()

    def move(self, state: Dial, action: str) -> tuple[Dial, float]:
        dial = Dial(state.code, state.entered + 1, state.right and action == state.code[state.entered])
        return dial, float(dial.right and dial.entered == DIGITS)

    def encode(self, state: Dial) -> dict[str, Any]:
        return state._asdict()

    def decode(self, data: dict[str, Any]) -> Dial:
        if not isinstance(data, dict) or data.keys() != set(Dial._fields):
            raise ValueError("a dial has code, entered and right")
        return Dial(**data)


@rewardlab.hookimpl
def rewardlab_games():
    return {"lock": Lock}
