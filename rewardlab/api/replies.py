"""The reply format. Every scan here is a plain search, so parsing takes linear time."""

from collections.abc import Sequence
from functools import lru_cache

TAGS = ("<think>", "</think>", "<answer>", "</answer>")
CHOICE_PREFILL = "<think></think><answer>"
MAX_REPLY_CHARACTERS = 100_000


def reply_for(action: str, reasoning: str = "") -> str:
    """The well-formed reply that names `action`."""
    return f"<think>{reasoning}</think><answer>{action}</answer>"


def parse_action(completion: str, actions: Sequence[str]) -> str | None:
    """The action that the first answer block names, whatever its case and the space around it."""
    answer, closed, _ = completion.partition("<answer>")[2].partition("</answer>")
    return _by_lower_case(tuple(actions)).get(answer.strip().lower()) if closed else None


def reasoning_of(completion: str) -> str:
    """The text of the first think block, or all that precedes the answer if there is none."""
    return completion.partition("<answer>")[0].split("<think>", 1)[-1].partition("</think>")[0].strip()


def is_well_formed(completion: str, actions: Sequence[str]) -> bool:
    """Whether a reply is one think block, then one answer naming an action, amid white space alone."""
    text = completion.strip()
    return (
        all(text.count(tag) == 1 for tag in TAGS)
        and text.startswith("<think>")
        and text.endswith("</answer>")
        and text.partition("</think>")[2].lstrip().startswith("<answer>")
        and parse_action(text, actions) is not None
    )


@lru_cache(maxsize=32)
def _by_lower_case(actions: tuple[str, ...]) -> dict[str, str]:
    return {action.lower(): action for action in actions}
