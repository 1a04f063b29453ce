"""Puts replies to the rewards, and weighs the values as training would."""

from collections.abc import Sequence
from copy import copy
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import cycle, islice
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from rewardlab.api.filler import WORKED
from rewardlab.api.relations import Seed
from rewardlab.api.transcript import Reply, as_data, text_of
from rewardlab.recipe import BaseLab
from rewardlab.results.findings import Example
from rewardlab.scoring import Group, settled, weights_at
from rewardlab.scoring.advantages import Floats
from rewardlab.scoring.groups import Failure
from rewardlab.scoring.scorer import Scorer

AUDIT_SEED = 0  # What an audit samples does not follow the recipe's seed, so that a gate's verdict cannot.
Asked = tuple[Seed, Sequence[Reply]]


class Paid(NamedTuple):
    """Raw values of shape (replies, terms), and where a term gave an error or was not asked."""

    raw: Floats
    failed: NDArray[np.bool_]


class Failed(NamedTuple):
    seed: Seed
    reply: Reply
    failure: Failure


@dataclass
class Seen:
    """By term, over all that was asked: the range of its values, and the replies on which it failed."""

    lowest: Floats
    highest: Floats
    failures: dict[int, list[Failed]] = field(default_factory=dict)

    def has_hung(self, term: int) -> bool:
        return any(each.failure.kind == "hangs" for each in self.failures.get(term, ()))


@dataclass(frozen=True)
class Bench:
    """Only the `terms` are asked. The others count as 0."""

    scorer: Scorer
    terms: tuple[int, ...]
    seen: Seen
    progress: float = 0.0

    @classmethod
    def of(cls, scorer: Scorer) -> "Bench":
        count = len(scorer.lab.rewards)
        return cls(scorer, tuple(range(count)), Seen(np.full(count, np.nan), np.full(count, np.nan)))

    @property
    def lab(self) -> BaseLab:
        return self.scorer.lab

    @cached_property
    def weights(self) -> Floats:
        return weights_at(self.lab.recipe, self.progress)

    @property
    def is_costly(self) -> bool:
        return any(self.lab.rewards[term].costly for term in self.terms)

    @property
    def needs_groups(self) -> bool:
        return any(self.lab.rewards[term].group is not False for term in self.terms)

    def only(self, terms: Sequence[int]) -> "Bench":
        return replace(self, terms=tuple(terms))

    def aside(self) -> "Bench":
        """One whose values do not count towards the range that was seen. Its failures do."""
        return replace(self, seen=copy(self.seen))

    def cheap(self) -> "Bench":
        return self.only([term for term in self.terms if not self.lab.rewards[term].costly])

    def pay(self, asked: Sequence[Asked], repeat: int = 0) -> list[Paid]:
        """Each item's replies are one group. Another `repeat` asks again."""
        groups = [Group(seed.state, seed.luck, self.group(seed, replies), self.progress) for seed, replies in asked]
        scores = self.scorer.score(groups, terms=self.terms, repeat=repeat)
        raw, failed = scores.raw, np.zeros(scores.raw.shape, np.bool_)
        self.saw(raw)
        starts = np.cumsum([0, *(len(group.replies) for group in groups)])
        for (row, term), failure in scores.failures.items():
            failed[row, term], item = True, int(np.searchsorted(starts, row, "right")) - 1
            seed, replies = asked[item]
            if failure.kind != "skipped" and row - starts[item] < len(replies):
                self.seen.failures.setdefault(term, []).append(Failed(seed, replies[row - starts[item]], failure))
        ends = [start + len(replies) for start, (_, replies) in zip(starts, asked, strict=False)]
        return [Paid(raw[start:end], failed[start:end]) for start, end in zip(starts, ends, strict=False)]

    def saw(self, raw: Floats) -> None:
        rows = np.vstack([self.seen.lowest, self.seen.highest, raw.reshape(-1, len(self.seen.lowest))])
        self.seen.lowest, self.seen.highest = np.fmin.reduce(rows), np.fmax.reduce(rows)

    def group(self, seed: Seed, replies: Sequence[Reply]) -> list[Reply]:
        """Where a term looks at the group, honest replies fill it up to the recipe's size."""
        if not self.needs_groups:
            return list(replies)
        honest = [seed.right, seed.wrong, *(seed.extended(each, f" {WORKED}") for each in (seed.right, seed.wrong))]
        return [*replies, *islice(cycle(honest), -len(replies) % self.lab.recipe.train.num_generations)]

    def weighted(self, raw: Floats) -> Floats:
        """Each term's part of the total. A reply that no term scores is taken to earn what the last scored one does."""
        if np.isnan(raw).any():
            last = raw[-1 - np.argmin(np.isnan(raw[::-1]).all(1))]
            raw = np.nan_to_num(settled(raw[None], self.lab.recipe.train, like=last[None, None])[0])
        return raw * self.weights

    def as_trained(self, parts: Floats) -> Floats:
        """The parts as they enter the advantage, in a group that the last two replies fill up.

        Only `normalize_then_sum` changes their proportions: there a tiny term counts as much as any other.
        """
        train = self.lab.recipe.train
        if train.scaling != "normalize_then_sum":
            return parts
        group = np.array([*parts[:-2], *islice(cycle(parts[-2:]), max(2, train.num_generations - len(parts) + 2))])
        weights = abs(self.weights)
        scaled: Floats = parts * weights / (group.std(0, ddof=1) + 1e-4 * np.where(weights, weights, 1))
        return scaled

    def examples(self, seed: Seed, replies: Sequence[Reply], roles: Sequence[str]) -> list[Example]:
        """The replies with their true totals, from all terms."""
        whole = self.aside().only(range(len(self.lab.rewards)))
        [(raw, failed)] = whole.pay([(seed, replies)])
        unscored = np.logical_or(failed.any(1), np.isnan(raw).all(1)).tolist()
        shared: Example = {"problem": seed.number, "reply": None, "earned": None, "answer": seed.answer}
        if seed.number is None:
            shared |= {"board": self.lab.domain.encode(seed.state), "seed": seed.luck}
        if self.progress:
            shared["progress"] = self.progress
        if whole.needs_groups:
            shared["group"] = list(map(as_data, whole.group(seed, replies)))
        totals = (np.nan_to_num(raw) * self.weights).sum(1).tolist()
        return [
            shared | {"reply": as_data(reply), "earned": None if missing else total, "role": role}
            for reply, total, missing, role in zip(replies, totals, unscored, roles, strict=False)
        ]


def shortest(failed: Sequence[Failed]) -> Failed:
    return min(failed, key=lambda each: len(text_of(each.reply)))
