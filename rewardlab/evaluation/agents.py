"""Wrap a user's function from messages to a reply as a policy that may call tools."""

import inspect
from collections.abc import Callable, Mapping, Sequence
from copy import deepcopy
from typing import Any

from rewardlab.api.transcript import Message
from rewardlab.base.awaiting import awaited
from rewardlab.base.errors import PluginError, describe, excerpt
from rewardlab.evaluation.server import chat_for
from rewardlab.models.tool_schemas import tool_schemas
from rewardlab.recipe import BaseLab
from rewardlab.rollout import Policy, from_player
from rewardlab.rollout.conversation import Request, converse


def function_policy(lab: BaseLab, function: Callable[..., Any], name: str) -> Policy:
    """Make a policy from a user's function.

    If its first parameter is `messages`, it writes the next message of a chat.
    """
    parameters = list(inspect.signature(function).parameters)
    if parameters[:1] != ["messages"]:
        return from_player(lab.game, function, name)
    schemas = tool_schemas(lab) if "tools" in parameters else None

    def respond(request: Request) -> Message:
        offered = {key: value for key, value in {"tools": schemas, "seed": request.seed}.items() if key in parameters}
        try:
            said = awaited(function(deepcopy(request.chat), **offered))
        except (Exception, SystemExit) as error:
            raise PluginError(f"player {name} raised {describe(error)}") from error
        message = {"content": said} if isinstance(said, str) else said
        if not (isinstance(message, Mapping) and _are_calls(message.get("tool_calls") or [])):
            raise PluginError(f"player {name} returned {excerpt(said)}, not text or a message with `tool_calls`.")
        return {**message, "role": "assistant", "content": message.get("content") or ""}

    def agent(requests: Sequence[Request]) -> list[Message]:
        return list(map(respond, requests))

    return lambda views: converse(lab, agent, views, [chat_for(lab, view) for view in views])


def _are_calls(calls: Any) -> bool:
    return isinstance(calls, list) and all(
        isinstance(call, Mapping) and isinstance(call.get("function"), Mapping) for call in calls
    )
