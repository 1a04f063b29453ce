"""Gather one generation batch from all processes, and score it."""

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import groupby
from operator import attrgetter
from typing import Any, NamedTuple, TypeVar

import numpy as np

from rewardlab.api.luck import luck
from rewardlab.api.transcript import Reply, Transcript, text_of
from rewardlab.boards import Sample
from rewardlab.models.model import LanguageModel
from rewardlab.processes.pool import chunked
from rewardlab.rollout import Answer, credit, with_credit
from rewardlab.rollout.policy import from_reply
from rewardlab.runlog import move_rows
from rewardlab.runlog.rows import Row
from rewardlab.scoring import Group, Scores, advantages, score, totals
from rewardlab.scoring.advantages import Floats
from rewardlab.training.feed import Feed

Item = TypeVar("Item", bound=Hashable)


class Drawn(NamedTuple):
    """One process's replies in a group. `answer` is the model's own choice, where it gave each action's chance.

    With tools, the `transcripts` are scored, and not the tokens' text.
    """

    group: int
    replies: Sequence[tuple[int, ...]]
    answer: Answer | None = None
    transcripts: Sequence[Transcript] = ()


@dataclass(frozen=True)
class ScoredBatch:
    """The scores of a generated batch.

    `answers` has an entry for each group, and the other fields one for each reply.
    """

    raw: Floats
    advantages: Floats
    extras: dict[str, list[Any]]
    answers: list[Answer]


def equal_together(replies: Iterable[Item]) -> list[Item]:
    """Reorder replies so that equal ones are neighbours, which the log stores only once.

    The first reply stays first.
    """
    return list(Counter(replies).elements())


def score_generation(
    feed: Feed, samples: Mapping[int, Sample], drawn: Sequence[Drawn], progress: float, trainer: Mapping[str, Any]
) -> tuple[ScoredBatch, list[Row]]:
    """Score a generated batch. Return the scores and the rows for the log."""
    lab, decode = feed.lab, cache(feed.model.codec.decode)
    groups, answers, extras = [], [], defaultdict[str, list[Any]](list)
    for number, members in groupby(drawn, attrgetter("group")):
        parts = list(members)
        tokens = [reply for part in parts for reply in part.replies]
        replies: list[Reply] = [each for part in parts for each in part.transcripts] or [*map(decode, tokens)]
        groups.append(Group(samples[number].state, feed.luck(number), replies, progress, list(map(list, tokens))))
        answers.append(parts[0].answer or from_reply(lab.domain, text_of(replies[0])))
    scores = score(lab, groups, {**trainer, "log_extra": lambda column, values: extras[column].extend(values)})
    size, raw = lab.recipe.train.num_generations, scores.raw
    columns: dict[str, Any] = {
        "group_id": np.repeat(list(samples), size),
        "level": np.repeat([sample.level for sample in samples.values()], size),
        "tokens": np.array([len(reply) for part in drawn for reply in part.replies]),
    }
    if lab.recipe.credit.horizon:
        raw, later = _credited(feed.model, groups, scores)
        columns |= {"credit": totals(later, scores.weights), "total": totals(raw, scores.weights)}
    earned = advantages(raw.reshape(len(groups), size, -1), scores.weights[0], lab.recipe.train).ravel()
    return ScoredBatch(raw, earned, dict(extras), answers), move_rows(lab, scores, advantage=earned, **columns)


def _credited(model: LanguageModel, groups: Sequence[Group], scores: Scores) -> tuple[Floats, Floats]:
    """Add credit for later moves. Return each reply's raw rewards with the credit, and the credit alone."""
    lab, boards = model.lab, [(group.state, group.seed) for group in groups]
    actions = chunked([turn.action for turn in scores.turns], lab.recipe.train.num_generations)
    later = credit(lab, model.policy(luck(groups[0].seed, "credit")), boards, actions, groups[0].progress)
    credited = with_credit(lab, scores.raw.reshape(later.shape), later)
    return credited.reshape(scores.raw.shape), later.reshape(scores.raw.shape)
