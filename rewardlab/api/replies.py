"""The reply format. Every scan here is a plain search, so parsing takes linear time."""

from collections.abc import Mapping, Sequence
from functools import lru_cache
from typing import Any

TAGS = ("<think>", "</think>", "<answer>", "</answer>")
CHOICE_PREFILL = "<think></think><answer>"
MAX_REPLY_CHARACTERS = 100_000


def reply_for(action: str, reasoning: str = "") -> str:
    """The well-formed reply that names `action`."""
    return f"<think>{reasoning}</think><answer>{action}</answer>"


def whole_reply(message: Mapping[str, Any], prefill: str = "") -> str:
    """A chat message as the model wrote it, with the reasoning that a parser took out put back in its tags."""
    parts = message.get("content") or ""
    content = parts if isinstance(parts, str) else "".join(part.get("text", "") for part in parts)
    for key in ("reasoning_content", "reasoning", "thinking"):
        if message.get(key) is not None:
            return f"<think>{message[key]}</think>{content}"
    return prefill + content


def parse_action(completion: str, actions: Sequence[str]) -> str | None:
    """The action that the first answer outside a closed think block names, whatever its case and spacing."""
    answer, closed, _ = completion[_answer_start(completion) :].partition("<answer>")[2].partition("</answer>")
    return _by_lower_case(tuple(actions)).get(answer.strip().lower()) if closed else None


def reasoning_of(completion: str) -> str:
    """The text of the first think block, or all that precedes the answer if there is none."""
    return completion[: _answer_start(completion)].split("<think>", 1)[-1].partition("</think>")[0].strip()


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


def _answer_start(completion: str) -> int:
    """Where the answer that counts begins, or the reply's end if there is none."""
    start, answer = 0, completion.find("<answer>")
    while answer >= 0 and (opened := completion.find("<think>", start, answer)) >= 0:
        if (start := completion.find("</think>", opened)) < 0:
            break
        if answer < start:
            answer = completion.find("<answer>", start)
    return answer if answer >= 0 else len(completion)


@lru_cache(maxsize=32)
def _by_lower_case(actions: tuple[str, ...]) -> dict[str, str]:
    return {action.lower(): action for action in actions}
