"""What a recipe's rewards depend on besides a reply, since some measures hold only without it."""

from functools import lru_cache
from typing import Any

import numpy as np

from rewardlab.api.replies import reply_for
from rewardlab.recipe import BaseLab
from rewardlab.rollout import episodes, game_seeds
from rewardlab.scoring import Group, score

GAMES = 6


@lru_cache(maxsize=4)
def group_terms(lab: BaseLab) -> list[str]:
    """The labels of the terms that pay a reply according to the rest of its group.

    A `trl:` function does not say, so it is tried: on whole groups, and on each of their replies alone.
    """
    takes = np.array([reward.takes for reward in lab.rewards])
    dependent = takes == "group"
    if "trl" in takes:
        groups = _trial_groups(lab)
        alone = [group._replace(replies=[reply]) for group in groups for reply in group.replies]
        dependent |= (takes == "trl") & _differ(lab, groups, alone)
    return [label for label, depends in zip(lab.labels, dependent, strict=True) if depends]


def changes_with_progress(lab: BaseLab) -> bool:
    """Whether the recipe has a schedule, or a reward that is seen to read the progress."""
    groups = _trial_groups(lab)
    return lab.recipe.has_schedule or bool(_differ(lab, groups, [g._replace(progress=1.0) for g in groups]).any())


def _differ(lab: BaseLab, first: list[Group], second: list[Group]) -> Any:
    """For each term, whether it pays the two differently, and not merely because it never repeats itself."""
    once, again, other = (score(lab, groups).raw for groups in (first, first, second))
    return np.isclose(once, again, equal_nan=True).all(0) & ~np.isclose(once, other, equal_nan=True).all(0)


def _trial_groups(lab: BaseLab) -> list[Group]:
    groups: list[Group] = []
    for episode in episodes(lab, "random", game_seeds(lab.recipe.seed, "trial", GAMES)):
        state = episode.states[(len(episode.states) - 1) // 2]
        if legal := list(lab.game.legal(state)):
            replies = [reply_for(action) for action in [legal[0], *legal[:4]]] + [
                reply_for(legal[-1], "I choose this.")
            ]
            size = lab.recipe.train.num_generations
            # A whole group, as a function may count on its size.
            groups.append(Group(state, len(groups), (replies[-2:] + replies * size)[:size]))
    return groups
