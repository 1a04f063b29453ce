"""The recipe's model as a policy that calls tools. Its chat template writes them, and TRL's parser reads the calls."""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from typing import Any

from trl.chat_template_utils import add_response_schema, parse_response, supports_tool_calling
from trl.data_utils import prepare_multimodal_messages

from rewardlab.api.transcript import Message
from rewardlab.base.errors import UserError
from rewardlab.models.codec import Codec
from rewardlab.models.loading import has_vision
from rewardlab.models.plain import Plain
from rewardlab.models.tool_schemas import tool_schemas
from rewardlab.processes.pool import chunked
from rewardlab.rollout import Policy
from rewardlab.rollout.conversation import Request, converse

CHATS_A_BATCH = 16


def prepare_for_tools(codec: Codec) -> None:
    """Refuse a model that cannot call them, before its weights are loaded."""
    name, tokenizer = codec.lab.recipe.model.name, codec.tokenizer
    tool_schemas(codec.lab)
    if not supports_tool_calling(codec.processor):
        raise UserError(
            f"model.name: the chat template of {name} has no tools. Choose a model such as Qwen/Qwen3-0.6B."
        )
    if not (getattr(tokenizer, "response_template", None) or getattr(tokenizer, "response_schema", None)):
        try:
            add_response_schema(codec.processor)
        except ValueError:
            raise UserError(
                f"model.name: TRL cannot read the tool calls of {name}. Give its tokenizer a `response_template`."
            ) from None


def agent_policy(backend: Plain, config: Any, inference: Callable[[], AbstractContextManager[None]]) -> Policy:
    """Make a policy that lets the model call tools. The limit on tokens in `config` applies to each of its messages."""
    codec, lab = backend.codec, backend.codec.lab
    tools, options = tool_schemas(lab) or None, lab.recipe.train.trl.get("chat_template_kwargs") or {}

    def next_messages(chats: Sequence[list[Message]]) -> list[Message]:
        inputs = codec.processor.apply_chat_template(
            [prepare_multimodal_messages(chat) if has_vision(codec.config) else chat for chat in chats],
            tools=tools,
            add_generation_prompt=True,
            tokenize=True,
            padding=True,
            return_dict=True,
            return_tensors="pt",
            **options,
        )
        with inference():
            replies = backend.continued(inputs, config)
        prompts = (
            row[mask.bool()].tolist() for row, mask in zip(inputs["input_ids"], inputs["attention_mask"], strict=True)
        )
        return [
            parse_response(codec.tokenizer, reply, prefix=prompt, tools=tools)
            for prompt, reply in zip(prompts, replies, strict=True)
        ]

    def agent(requests: Sequence[Request]) -> list[Message]:
        batches = chunked([request.chat for request in requests], CHATS_A_BATCH)
        return [message for batch in batches for message in next_messages(batch)]

    return lambda views: converse(lab, agent, views, list(map(codec.chat, views)))
