"""Gather one generation batch from all processes, and score it."""

from collections import Counter
from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache
from itertools import chain, groupby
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
from rewardlab.scoring import Group, Scores, advantages, score, totals, weights_at
from rewardlab.scoring.advantages import Floats
from rewardlab.training.feed import Feed
from rewardlab.training.processes import failing_together, gathered, own_share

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

    `answers` has an entry for each group. `raw`, `advantages` and each of `extras` have one for each reply.
    """

    raw: Floats
    advantages: Floats
    extras: dict[str, list[Any]]
    metrics: list[tuple[str, float]]
    answers: list[Answer]


def equal_together(replies: Iterable[Item]) -> list[Item]:
    """Reorder replies so that equal ones are neighbours, which the log stores only once.

    The first reply stays first.
    """
    return list(Counter(replies).elements())


@dataclass
class _Logged:
    """What rewards have given to TRL's `log_extra` and `log_metric`."""

    extras: dict[str, list[Any]] = field(default_factory=dict)
    metrics: list[tuple[str, float]] = field(default_factory=list)

    def log_extra(self, column: str, values: Iterable[Any]) -> None:
        self.extras.setdefault(column, []).extend(values)

    def log_metric(self, name: str, value: float) -> None:
        self.metrics.append((name, value))


def score_generation(
    feed: Feed, samples: Mapping[int, Sample], drawn: Sequence[Drawn], progress: float, state: Any
) -> tuple[ScoredBatch, list[Row]]:
    """Score a generated batch, of which each process takes a share. Return all the scores, and all rows for the log."""
    lab, size = feed.lab, feed.lab.recipe.train.num_generations
    own = dict(own_share([(number, list(parts)) for number, parts in groupby(drawn, attrgetter("group"))]))
    (groups, answers), logged = _groups(feed, samples, own.items(), progress), _Logged()
    with failing_together():
        trainer = {"trainer_state": state, "log_extra": logged.log_extra, "log_metric": logged.log_metric}
        scores = score(lab, groups, trainer)
        raw, columns = scores.raw, dict[str, Any]()
        if groups and lab.recipe.credit.horizon:
            raw, later = _credited(feed.model, groups, scores)
            columns |= {"credit": totals(later, scores.weights), "total": totals(raw, scores.weights)}
    raws, all_answers, logs = zip(*gathered((raw, answers, logged)), strict=True)
    raw = np.concatenate(raws)
    earned = advantages(raw.reshape(-1, size, len(lab.rewards)), weights_at(lab.recipe, progress), lab.recipe.train)
    columns |= {
        "advantage": np.ravel(own_share(earned)),
        "group_id": np.repeat(list(own), size),
        "level": np.repeat([samples[number].level for number in own], size),
        "tokens": np.array([len(reply) for group in groups for reply in group.tokens or ()]),
    }
    rows = gathered(move_rows(lab, scores, **columns) if groups else [])
    extras = {
        column: [value for log in logs for value in log.extras.get(column, ())] for log in logs for column in log.extras
    }
    metrics = [metric for log in logs for metric in log.metrics]
    return ScoredBatch(raw, earned.ravel(), extras, metrics, list(chain(*all_answers))), list(chain(*rows))


def _groups(
    feed: Feed, samples: Mapping[int, Sample], drawn: Iterable[tuple[int, list[Drawn]]], progress: float
) -> tuple[list[Group], list[Answer]]:
    """Join the parts of each group. Return the groups, and the model's own answer to each."""
    decode, groups, answers = cache(feed.model.codec.decode), [], []
    for number, parts in drawn:
        tokens = [reply for part in parts for reply in part.replies]
        replies: list[Reply] = [each for part in parts for each in part.transcripts] or [*map(decode, tokens)]
        groups.append(Group(samples[number].state, feed.luck(number), replies, progress, list(map(list, tokens))))
        answers.append(parts[0].answer or from_reply(feed.lab.domain, text_of(replies[0])))
    return groups, answers


def _credited(model: LanguageModel, groups: Sequence[Group], scores: Scores) -> tuple[Floats, Floats]:
    """Add credit for later moves. Return each reply's raw rewards with the credit, and the credit alone."""
    lab, boards = model.lab, [(group.state, group.seed) for group in groups]
    actions = chunked([turn.action for turn in scores.turns], lab.recipe.train.num_generations)
    later = credit(lab, model.policy(luck(groups[0].seed, "credit")), boards, actions, groups[0].progress)
    credited = with_credit(lab, scores.raw.reshape(later.shape), later)
    return credited.reshape(scores.raw.shape), later.reshape(scores.raw.shape)
