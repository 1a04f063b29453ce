"""One generation batch, from all processes, through the core's scoring."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import Any, NamedTuple

from rewardlab.boards import Sample
from rewardlab.models.codec import Codec
from rewardlab.rollout import Answer
from rewardlab.rollout.policy import from_reply
from rewardlab.runlog import move_rows
from rewardlab.scoring import Group, score
from rewardlab.scoring.advantages import Floats
from rewardlab.training.feed import Feed


class Drawn(NamedTuple):
    """A reply. `answer` is the model's own choice on its board, where it gave each action's chance."""

    group: int
    tokens: list[int]
    answer: Answer | None


@dataclass(frozen=True)
class ScoredBatch:
    """`raw`, `rows` and each of `extras`, which `trl:` functions logged, go by reply. `answers` goes by group."""

    raw: Floats
    rows: list[dict[str, Any]]
    extras: dict[str, list[Any]]
    answers: list[Answer]


def score_generation(
    codec: Codec,
    feed: Feed,
    samples: Mapping[int, Sample],
    drawn: Sequence[Drawn],
    progress: float,
    trainer: Mapping[str, Any],
) -> ScoredBatch:
    groups, answers, extras = [], [], defaultdict[str, list[Any]](list)
    for number, members in groupby(drawn, lambda reply: reply.group):
        _, tokens, (answer, *_) = zip(*members, strict=True)
        replies = [codec.decode(reply) for reply in tokens]
        groups.append(Group(samples[number].state, feed.luck(number), replies, progress, list(tokens)))
        answers.append(answer or from_reply(codec.lab.game, replies[0]))
    scores = score(codec.lab, groups, {**trainer, "log_extra": lambda column, values: extras[column].extend(values)})
    rows = [
        row | {"group_id": reply.group, "level": samples[reply.group].level, "tokens": len(reply.tokens)}
        for row, reply in zip(move_rows(codec.lab, scores), drawn, strict=True)
    ]
    return ScoredBatch(scores.raw, rows, dict(extras), answers)
