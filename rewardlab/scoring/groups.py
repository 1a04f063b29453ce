"""The scorer's input, a group of replies to one prompt, and its output, their rewards."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

import numpy as np

from rewardlab.api.transcript import Reply
from rewardlab.api.turn import Turn
from rewardlab.scoring.advantages import Floats


class Group(NamedTuple):
    """A group is all the replies to one prompt, with their shared seed.

    `tokens` holds each reply's generated tokens, if known.
    """

    state: Any
    seed: int
    replies: Sequence[Reply]
    progress: float = 0.0
    tokens: Sequence[Sequence[int]] | None = None


class Failure(NamedTuple):
    """The reason why a term gave a reply no value.

    A term is `skipped` once it has used up its budget or hung too often.
    """

    kind: Literal["raises", "hangs", "skipped"]
    what: str
    error: BaseException | None = None


@dataclass(frozen=True)
class Scores:
    """A row a reply, group after group, and a column a term.

    NaN stands for None, "does not apply", unless that row and column are among the `failures`.
    """

    turns: list[Turn[Any]]
    raw: Floats
    weights: Floats
    totals: Floats
    failures: dict[tuple[int, int], Failure] = field(default_factory=dict)

    def rows(self, start: int, end: int) -> "Scores":
        failures = {(row - start, term): each for (row, term), each in self.failures.items() if start <= row < end}
        return Scores(
            self.turns[start:end], self.raw[start:end], self.weights[start:end], self.totals[start:end], failures
        )

    def plain(self, labels: Sequence[str]) -> Iterator[tuple[Turn[Any], dict[str, float | None], float | None]]:
        """Yield each turn with its raw values by label and its total, with None in the place of NaN."""
        for turn, raw, total in zip(self.turns, with_none(self.raw), with_none(self.totals), strict=True):
            yield turn, dict(zip(labels, raw, strict=True)), total


def with_none(values: Floats) -> list[Any]:
    return list(np.where(np.isnan(values), None, values).tolist())  # type: ignore[call-overload]
