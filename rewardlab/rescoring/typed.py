"""Score replies that a user has typed, term by term."""

from collections.abc import Sequence
from typing import Any

from rewardlab.api.faults import at
from rewardlab.base.errors import UserError
from rewardlab.boards import make_boards
from rewardlab.recipe import BaseLab, Recipe, build
from rewardlab.rollout.samples import board_seed, state_text
from rewardlab.scoring import Group, score


def score_typed(recipe: Recipe, replies: Sequence[str], problem: int = 0) -> dict[str, Any]:
    """Score the replies as one group, on a task's problem or a game's training board, counted from 0."""
    with at(recipe.name):
        lab = build(recipe)
        state, seed = _board(lab, problem)
        group = list(replies) if replies[1:] else [*replies] * 2  # GRPO has no groups of one.
        scores = score(lab, [Group(state, seed, group)]).rows(0, len(replies))
    return {
        "problem": problem,
        "state": lab.domain.encode(state),
        "text": lab.domain.text(state),
        "weights": dict(zip(lab.labels, scores.weights[0].tolist(), strict=True)),
        "replies": [
            {"reply": turn.completion, "action": turn.action, "legal": turn.after is not None}
            | {"rewards": rewards, "total": total}
            for turn, rewards, total in scores.plain(lab.labels)
        ],
    }


def _board(lab: BaseLab, number: int) -> tuple[Any, int]:
    states = lab.domain.listed_states() or [sample.state for sample in make_boards(lab).train]
    if not 0 <= number < len(states):
        raise UserError(f"--problem: there are {len(states):,} {lab.domain.state_noun}s, numbered from 0.")
    return states[number], board_seed(lab, state_text(lab.domain, states[number]))
