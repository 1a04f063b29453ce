"""A recipe's rewards as verl's custom reward function."""

from collections.abc import Sequence
from typing import Any

from rewardlab.adapters._common import as_numbers, lab_for, score_batch
from rewardlab.api.transcript import Message, as_reply
from rewardlab.base.errors import UserError
from rewardlab.rollout import group_terms


def compute_score(
    data_source: str,
    solution_str: str | Sequence[Message],
    ground_truth: str,
    extra_info: Any = None,
    *,
    recipe: str | None = None,
    overrides: Sequence[str] = (),
    prefill: str = "",
    **_: Any,
) -> dict[str, float]:
    """Score one reply. Return its weighted total as `score`, beside each raw term.

    The recipe is `recipe`, or else `data_source`. `prefill` is what the chat template already wrote
    of the reply, such as `<think>`. The reply may also be a list of messages.
    """
    lab = lab_for(recipe or data_source, overrides)
    if terms := group_terms(lab):
        raise UserError(f"rewards.{terms[0]}: it depends on the rest of its group, and verl passes one reply a call.")
    return as_numbers(lab, score_batch(lab, [ground_truth], [as_reply(solution_str, prefill)]), "score")[0]
