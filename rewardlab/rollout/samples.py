"""One board or problem of a dataset, and its level of difficulty."""

import json
from bisect import bisect_right
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from zlib import crc32

from rewardlab.api.domain import Domain
from rewardlab.api.game import Game
from rewardlab.api.luck import luck
from rewardlab.base.errors import UserError
from rewardlab.base.files import read_json_lines
from rewardlab.recipe import BaseLab
from rewardlab.recipe.prompts import View

LEVELS = (1, 2, 3, 4, 5)

# A difficulty, and a hash that splits boards of equal difficulty, so that any game has five levels.
Rank = tuple[float, int]


@dataclass(frozen=True)
class Sample:
    """A board or problem of a dataset.

    `seed` decides how it is drawn, and `game` is the seed of the game that it came from.
    """

    state: Any
    level: int
    seed: int
    game: int | None = None

    @property
    def view(self) -> View:
        return View(self.state, self.seed)

    @property
    def board(self) -> tuple[Any, int]:
        return self.state, self.seed


@dataclass(frozen=True)
class Levels:
    """The thresholds that sort boards into five equally common levels of difficulty."""

    thresholds: tuple[Rank, ...]

    @classmethod
    def calibrated(cls, ranks: Iterable[Rank]) -> "Levels":
        ordered = sorted(ranks)
        return cls(tuple(ordered[len(ordered) * level // len(LEVELS)] for level in LEVELS[:-1]))

    def of(self, rank: Rank) -> int:
        return 1 + bisect_right(self.thresholds, rank)

    def sample(self, lab: BaseLab, state: Any) -> Sample:
        text = state_text(lab.game, state)
        return Sample(state, self.of(rank_of(lab.game, state, text)), board_seed(lab, text))


@dataclass(frozen=True)
class Boards:
    train: list[Sample]
    test: list[Sample]
    levels: Levels


def state_text(game: Domain[Any], state: Any) -> str:
    return json.dumps(game.encode(state))


def rank_of(game: Game[Any], state: Any, text: str) -> Rank:
    return game.difficulty(state), crc32(text.encode())


def board_seed(lab: BaseLab, text: str) -> int:
    return luck(lab.recipe.seed, text)


def read_states(game: Domain[Any], path: Path) -> Iterator[tuple[str, Any, dict[str, Any]]]:
    """Yield each line of a JSON Lines file as its place, its decoded `state`, and the whole row."""
    for place, row in read_json_lines(path):
        try:
            data = game.state_in_row(row)
        except ValueError as error:
            raise UserError(f"{place}: {error}.") from None
        yield place, decoded(game, data, place), row


def decoded(game: Domain[Any], data: Any, place: str) -> Any:
    try:
        return game.decode(data)
    except (ValueError, TypeError, LookupError, AttributeError) as error:
        raise UserError(f"{place}: bad state: {error}.") from None
