"""Tell whether a recipe's rewards depend on the group or on chance, since some measures are wrong if they do."""

from collections.abc import Sequence
from functools import lru_cache, partial
from typing import Any

import numpy as np

from rewardlab.api.replies import format_of
from rewardlab.recipe import BaseLab
from rewardlab.rollout.loop import rollout
from rewardlab.rollout.match import Match, game_seeds
from rewardlab.rollout.policy import no_answer
from rewardlab.scoring import Group, score
from rewardlab.scoring.advantages import Floats
from rewardlab.scoring.dependence import depends_on_group, differs_beyond_noise

GAMES = 6


@lru_cache(maxsize=4)
def group_terms(lab: BaseLab) -> list[str]:
    """List the terms that pay a reply according to the rest of its group. A term that does not say is tried."""
    dependent = np.array([reward.group is True for reward in lab.rewards])
    if (unknown := np.array([reward.group is None for reward in lab.rewards])).any():
        dependent |= unknown & depends_on_group(partial(_raw, lab), _trial_groups(lab))
    return [label for label, depends in zip(lab.labels, dependent, strict=True) if depends]


def changes_with_progress(lab: BaseLab) -> bool:
    """Tell whether the recipe has a schedule, or a reward that is seen to read the progress."""
    groups = _trial_groups(lab)
    at_end = [group._replace(progress=1.0) for group in groups]
    return lab.recipe.has_schedule or bool(differs_beyond_noise(partial(_raw, lab), groups, _raw(lab, at_end, 0)).any())


def _raw(lab: BaseLab, groups: Sequence[Group], repeat: int) -> Floats:
    return score(lab, groups).raw


def trial_states(lab: BaseLab, count: int = GAMES) -> list[Any]:
    """Return a few states to try rewards on: a task's first problems, or boards from the middle of random games."""
    if listed := lab.domain.listed_states():
        return list(listed[:count])
    games = (list(rollout([Match(lab.game, seed)], no_answer)) for seed in game_seeds(lab.recipe.seed, "trial", count))
    return [moves[len(moves) // 2].view.state for moves in games if moves]


def _trial_groups(lab: BaseLab) -> list[Group]:
    groups, write, states = list[Group](), format_of(lab.game).write, trial_states(lab)
    for state in states:
        answers = lab.domain.example_answers(state)
        replies = [*map(write, [answers[0], *answers[:4]]), write(answers[-1], "I choose this.")]
        size = lab.recipe.train.num_generations
        # A whole group, as a function may count on its size.
        groups.append(Group(state, len(groups), (replies[-2:] + replies * size)[:size]))
    return groups
