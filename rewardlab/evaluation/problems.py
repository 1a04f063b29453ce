"""Accuracy and pass@k on a task's held-out problems."""

from collections.abc import Callable, Mapping, Sequence
from math import comb
from statistics import fmean
from typing import Any

from rewardlab.api.luck import luck
from rewardlab.api.replies import format_of
from rewardlab.api.task_game import TaskGame
from rewardlab.boards import Sample, make_boards
from rewardlab.parallel import chunked
from rewardlab.recipe import BaseLab
from rewardlab.rollout import Answer, Policy
from rewardlab.rollout.policy import answers_to, reply_of
from rewardlab.stats import ci95


def draw_groups(policy: Policy, samples: Sequence[Sample], size: int, name: str) -> list[Sequence[Answer]]:
    """`size` answers to each prompt, each with a seed of its own."""
    views = [sample.view._replace(seed=luck(sample.seed, number)) for sample in samples for number in range(size)]
    return chunked(answers_to(policy, views, f"Replies of {name}"), size)


def examine(lab: BaseLab, entrants: Mapping[str, Callable[[], Policy]], samples: int) -> dict[str, Any]:
    game, test = lab.game, make_boards(lab).test
    assert isinstance(game, TaskGame)
    return {name: _marks(game, test, draw_groups(load(), test, samples, name)) for name, load in entrants.items()}


def pass_at(k: int, right: int, samples: int) -> float:
    """The unbiased estimate of Chen et al. (2021)."""
    return 1 - comb(samples - right, k) / comb(samples, k)


def _marks(game: TaskGame, test: Sequence[Sample], groups: Sequence[Sequence[Answer]]) -> Any:
    size, answers = len(groups[0]), [answer for group in groups for answer in group]
    right = [
        sum(game.is_right(each.state, answer.action) for answer in group)
        for each, group in zip(test, groups, strict=True)
    ]
    ks = sorted({size, *(2**power for power in range(size.bit_length()))})
    passes = {k: [pass_at(k, count, size) for count in right] for k in ks}
    return {
        "problems": len(test),
        "samples": size,
        "accuracy": fmean(passes[1]),
        "accuracy_ci95": ci95(passes[1]),
        "pass_at": {str(k): fmean(chances) for k, chances in passes.items()},
        "pass_at_ci95": {str(k): ci95(chances) for k, chances in passes.items()},
        "unparsed_rate": fmean(answer.action is None for answer in answers),
        "malformed_rate": fmean(not format_of(game).is_well_formed(reply_of(game, answer)) for answer in answers),
    }
