"""Score each reply, and say how the new reward ranks a log's groups."""

from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import groupby, islice
from pathlib import Path
from typing import Any

import numpy as np

from rewardlab.api.faults import at
from rewardlab.base.terminal import note
from rewardlab.recipe import BaseLab, Recipe, build
from rewardlab.rescoring.sources import Line, read_lines
from rewardlab.scoring import Group
from rewardlab.scoring.advantages import exceeds
from rewardlab.scoring.scorer import Scorer, direct_scorer, without_failures

GROUPS_AHEAD = 128


def score_replies(recipe: Recipe, source: str | Path) -> Iterator[dict[str, Any]]:
    """Score each line of a JSON Lines file, or each reply in a run folder or in TRL's or verl's log.

    In a file, a group is a stretch of neighbouring lines with the same state and seed. A run's moves meet the luck and
    progress that they met. Another trainer's lines also have `step`, `group`, and the group's `best`: `same`,
    `changed`, or `tie` if a tie for the best is made or broken.
    """
    lab, verdicts = build(recipe), Counter[str]()
    stretches = groupby(read_lines(lab, Path(source)), lambda line: (line.logged_at, line.state, line.seed))
    for scorer, lines in _with_costly_terms_asked(lab, (list(stretch) for _, stretch in stretches)):
        scored = _scored(scorer, lines)
        if (logged_at := lines[0].logged_at) is None:
            yield from scored
            continue
        rows = list(scored)
        best = _verdict([line.logged for line in lines], [row["total"] for row in rows])
        verdicts[best] += 1
        where = {"step": logged_at[0], "group": logged_at[1], "best": best}
        yield from (row | where for row in rows) if lines[0].foreign else rows
    if verdicts:
        note(
            f"The best reply would change in {verdicts['changed']:,} of {verdicts.total():,} groups. "
            f"In {verdicts['tie']:,} more, a tie for the best is made or broken."
        )


def _with_costly_terms_asked(lab: BaseLab, groups: Iterator[list[Line]]) -> Iterator[tuple[Scorer, list[Line]]]:
    """Ask the costly terms about many groups at once. Each group comes with the scorer that knows its values."""
    costly = [term for term, reward in enumerate(lab.rewards) if reward.costly]
    while ahead := list(islice(groups, GROUPS_AHEAD if costly else 1)):
        scorer = direct_scorer(lab)
        if costly:
            scorer.score(list(map(_as_group, ahead)), terms=costly)
        yield from ((scorer, lines) for lines in ahead)


def _as_group(lines: Sequence[Line]) -> Group:
    return Group(lines[0].state, lines[0].seed, [line.reply for line in lines], lines[0].progress)


def _scored(scorer: Scorer, lines: Sequence[Line]) -> Iterator[dict[str, Any]]:
    lab = scorer.lab
    together = any(reward.takes != "turn" for reward in lab.rewards) or lines[0].foreign
    # One by one gives the same values, with each fault named by its own line.
    for group in [lines] if together else ([line] for line in lines):
        first = group[0]
        with at(first.place if len(group) == 1 else f"{first.place} and the {len(group) - 1} after it"):
            scores = without_failures(lab, scorer.score([_as_group(group)]))
        for turn, rewards, total in scores.plain(lab.labels):
            yield {
                "action": turn.action,
                "legal": turn.after is not None,
                "points": turn.points,
                "rewards": rewards,
                "total": total,
            }


def _verdict(logged: Sequence[float | None], totals: Sequence[float | None]) -> str:
    before, after = _best(logged), _best(totals)
    return "same" if before == after else "tie" if before & after else "changed"


def _best(values: Sequence[float | None]) -> set[int]:
    """Return the indices of the best replies, compared in float32 as trainers do. If no reply has a value, all tie."""
    numbers = np.array(values, np.float32).astype(np.float64)
    if np.isnan(numbers).all():
        return set(range(len(numbers)))
    return set(np.flatnonzero(~exceeds(np.nanmax(numbers), numbers) & ~np.isnan(numbers)).tolist())
