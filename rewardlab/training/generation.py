"""One generation batch, from all processes, through the core's scoring."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import Any, NamedTuple

from rewardlab.api.luck import luck
from rewardlab.boards import Sample
from rewardlab.models.codec import Codec
from rewardlab.models.model import LanguageModel
from rewardlab.parallel import chunked
from rewardlab.rollout import Answer, credit, with_credit
from rewardlab.rollout.policy import from_reply
from rewardlab.runlog import move_rows
from rewardlab.scoring import Group, Scores, score, totals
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
    raw, rows = (
        scores.raw,
        [
            row | {"group_id": reply.group, "level": samples[reply.group].level, "tokens": len(reply.tokens)}
            for row, reply in zip(move_rows(codec.lab, scores), drawn, strict=True)
        ],
    )
    if codec.lab.recipe.credit.horizon:
        raw, later = _credited(feed.model, groups, scores)
        parts = zip(rows, totals(later, scores.weights).tolist(), totals(raw, scores.weights).tolist(), strict=True)
        rows = [row | {"credit": part, "total": total} for row, part, total in parts]
    return ScoredBatch(raw, rows, dict(extras), answers)


def _credited(model: LanguageModel, groups: Sequence[Group], scores: Scores) -> tuple[Floats, Floats]:
    """Each reply's raw rewards with their credit, and that credit alone."""
    lab, boards = model.lab, [(group.state, group.seed) for group in groups]
    actions = chunked([turn.action for turn in scores.turns], lab.recipe.train.num_generations)
    later = credit(lab, model.policy(luck(groups[0].seed, "credit")), boards, actions, groups[0].progress)
    return with_credit(lab, scores.raw.reshape(later.shape), later).reshape(scores.raw.shape), later.reshape(
        scores.raw.shape
    )
