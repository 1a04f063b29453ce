"""TRL's completions as the model generated them. Its parser drops white space, and loses where a reply was cut."""

from collections.abc import Mapping, Sequence
from typing import Any

from rewardlab.api.replies import TAGS
from rewardlab.api.transcript import Reply, Transcript, as_reply, whole_reply


def replies_of(completions: Sequence[Any], given: Mapping[str, Any], prefill: str) -> list[Reply]:
    """Recover the replies as the model wrote them, by decoding their tokens.

    Without a tokenizer, use TRL's messages.
    """
    nothing = [None] * len(completions)
    trainer = getattr(given.get("log_metric") or given.get("log_extra"), "__self__", None)
    processor = getattr(trainer, "processing_class", None)
    tokenizer: Any = getattr(processor, "tokenizer", processor)
    tokens = (given.get("completion_ids") if tokenizer else None) or nothing
    hidden = _hidden_tokens(tokenizer) if tokenizer else set()
    replies = list[Reply]()
    for completion, own, environment in zip(completions, tokens, given.get("environments") or nothing, strict=True):
        reply = as_reply(completion, prefill)
        if environment is not None:
            reply = Transcript.of(completion, prefill, environment)
        elif own is not None and isinstance(reply, str) and not isinstance(completion, str):
            reply = _opened(prefill + tokenizer.decode([token for token in own if token not in hidden]), completion[0])
        replies.append(reply)
    return replies


def _hidden_tokens(tokenizer: Any) -> set[int]:
    added = tokenizer.added_tokens_decoder
    return {number for number, token in added.items() if token.special and token.content not in TAGS}


def _opened(text: str, parsed: Mapping[str, Any]) -> str:
    """Put back the opening think tag, if the chat template wrote it and the model did not."""
    return f"<think>{text}" if whole_reply(parsed).startswith("<think>") and "<think>" not in text else text
