"""A recipe's rewards as EasyR1's batch reward function."""

from collections.abc import Mapping, Sequence
from typing import Any

from rewardlab.adapters._common import as_numbers, lab_for, score_batch
from rewardlab.api.transcript import as_reply


def compute_score(
    reward_inputs: Sequence[Mapping[str, Any]],
    *,
    recipe: str,
    overrides: Sequence[str] = (),
    prefill: str = "",
    **_: Any,
) -> list[dict[str, float]]:
    """Score each input. Return its weighted total as `overall`, beside each raw term.

    `prefill` is what the chat template already wrote of the reply, such as `<think>`. A `response` may also be a
    list of messages.
    """
    lab = lab_for(recipe, overrides)
    truths, replies = (
        [item["ground_truth"] for item in reward_inputs],
        [as_reply(item["response"], prefill) for item in reward_inputs],
    )
    return as_numbers(lab, score_batch(lab, truths, replies), "overall")
