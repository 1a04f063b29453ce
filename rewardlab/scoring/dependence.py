"""Find out by trial whether a term's pay for a reply depends on more than that reply."""

from collections.abc import Callable, Sequence

import numpy as np
from numpy.typing import NDArray

from rewardlab.scoring.advantages import Floats
from rewardlab.scoring.groups import Group

BEYOND_NOISE = 3
# It scores groups, and returns the raw values. Each number asks afresh.
Ask = Callable[[Sequence[Group], int], Floats]


def depends_on_group(ask: Ask, groups: Sequence[Group]) -> NDArray[np.bool_]:
    """For each term, tell whether it pays a reply differently in a mixed group than among the reply's own copies."""
    distinct = [(number, reply) for number, group in enumerate(groups) for reply in dict.fromkeys(group.replies)]
    size = len(groups[0].replies)
    copies = [groups[number]._replace(replies=[reply] * size) for number, reply in distinct]
    rows = [distinct.index((number, reply)) for number, group in enumerate(groups) for reply in group.replies]
    return differs_beyond_noise(ask, groups, ask(copies, 0)[::size][rows])


def differs_beyond_noise(ask: Ask, groups: Sequence[Group], other: Floats) -> NDArray[np.bool_]:
    """For each term, tell whether `other` is further from its pay for these groups than its own noise explains."""
    once, again = ask(groups, 0), ask(groups, 1)

    def distance(raw: Floats) -> Floats:
        is_same = np.isclose(once, raw, 1e-9, 0, equal_nan=True)
        return np.asarray(np.where(is_same, 0, np.nan_to_num(abs(once - raw), nan=1)).sum(0))

    return np.asarray(distance(other) > BEYOND_NOISE * distance(again))
