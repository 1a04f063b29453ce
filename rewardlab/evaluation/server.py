"""A model behind an OpenAI-compatible server, as a policy."""

import base64
import io
from collections import Counter
from collections.abc import Sequence
from typing import Any

from PIL import Image

from rewardlab.api.faults import at
from rewardlab.api.replies import MAX_REPLY_CHARACTERS
from rewardlab.api.transcript import Message, whole_reply
from rewardlab.base.errors import RewardlabError
from rewardlab.base.terminal import warn
from rewardlab.models.chat_server import ChatServer, Response, ServerError
from rewardlab.models.tool_schemas import tool_schemas
from rewardlab.processes.pool import each
from rewardlab.recipe import BaseLab
from rewardlab.recipe.prompts import View, messages, render
from rewardlab.recipe.schema import Prompt
from rewardlab.recipe.wording import instruction
from rewardlab.rollout import Answer, Policy
from rewardlab.rollout.conversation import Request, converse

_FORMAT_WORDS = {"tags": "<answer>", "boxed": "boxed", "whole": ""}


class ServerPlayer:
    """Call it for its policy. A request that still fails after the retries stops the games: it is no move."""

    def __init__(self, lab: BaseLab, url: str, model: str, *, greedy: bool) -> None:
        with at("--player"):
            self._server = ChatServer(url, model, lab.recipe.eval.key_variable)
        self._lab, self._model, self._tools = lab, model, tool_schemas(lab)
        self._max_tokens = lab.recipe.train.max_completion_length
        self._temperature = 0 if greedy else lab.recipe.train.temperature
        self._counts, self._warned = Counter(replies=0, cut=0, refused=0, too_long=0), set[str]()

    def __call__(self) -> Policy:
        return self._answers

    def report(self) -> dict[str, Any]:
        """Count the server's replies that were cut, refused or too long, with a sentence that explains each count."""
        total, counted = self._counts["replies"], [cause for cause in self._causes if self._counts[cause]]
        notes = [f"{self._model}: {self._counts[each]:,} of {total:,} replies {self._causes[each]}" for each in counted]
        return {**self._counts, "unsupported": sorted(self._server.unsupported), "notes": notes}

    @property
    def _causes(self) -> dict[str, str]:
        return {
            "cut": f"were cut at train.max_completion_length={self._max_tokens}. Raise it to let the model finish.",
            "refused": "were refusals, or were withheld by the server's filter.",
            "too_long": f"passed the limit of {MAX_REPLY_CHARACTERS:,} characters. Their answer counts, but rewards "
            "and the format's check see only that much.",
        }

    def _answers(self, views: Sequence[View]) -> list[Answer]:
        return converse(self._lab, self._respond, views, [chat_for(self._lab, view) for view in views])

    def _respond(self, requests: Sequence[Request]) -> list[Message]:
        try:
            responses = list(each(self._ask, requests, threads=True, jobs=self._lab.recipe.eval.requests_at_once))
        except ServerError as error:
            raise RewardlabError(f"no game is scored, as {error}") from None
        for message, cut, refused in responses:
            too_long = len(whole_reply(message)) > MAX_REPLY_CHARACTERS
            self._counts.update(replies=1, cut=cut, refused=refused, too_long=too_long)
        self._warn_once()
        return [response.message for response in responses]

    def _ask(self, request: Request) -> Response:
        return self._server.ask(
            list(map(_with_image_urls, request.chat)),
            max_tokens=self._max_tokens,
            temperature=self._temperature,
            seed=request.seed % 2**31,
            tools=self._tools,
        )

    def _warn_once(self) -> None:
        """Warn of each problem as soon as it shows, so that a long evaluation with a wrong setting can be stopped."""
        warnings = [
            f"some replies of {self._model} {text}" for cause, text in self._causes.items() if self._counts[cause]
        ]
        if "temperature" in self._server.unsupported:
            warnings.append(f"{self._model} takes no temperature of {self._temperature:g}, so it samples at its own.")
        for text in (text for text in warnings if text not in self._warned):
            warn(text)
        self._warned.update(warnings)


def chat_for(lab: BaseLab, view: View) -> list[Message]:
    """Return the prompt for a model that was not trained on this recipe."""
    picture = render(lab, view)
    chat = messages(lab, view.state, picture, _asking_for_the_format(lab, view))
    if not isinstance(picture, str):
        parts = next(message["content"] for message in chat if {"type": "image"} in message["content"])
        parts[parts.index({"type": "image"})] = {"type": "image", "image": picture}
    return chat


def _asking_for_the_format(lab: BaseLab, view: View) -> Prompt:
    """Add a request for the reply format to a game's prompt, since a server's model was never taught it."""
    recipe, prompt = lab.recipe, lab.recipe.prompt
    if lab.domain.own_prompt(view.state) or _FORMAT_WORDS[recipe.reply.format] in f"{prompt.system}{prompt.user}":
        return prompt
    rules = None if "{rules}" in prompt.user else "{rules}"
    return prompt.model_copy(update={"system": " ".join(filter(None, (prompt.system, rules, instruction(recipe))))})


def _with_image_urls(message: Message) -> Message:
    """Convert a message's images to data URLs. Content that is neither text nor a list of parts is sent as text."""
    content = message["content"]
    if isinstance(content, list) and all(isinstance(part, dict) and "type" in part for part in content):
        return message | {"content": [_as_url(part["image"]) if "image" in part else part for part in content]}
    return message | {"content": str(content)}


def _as_url(picture: Image.Image) -> Message:
    picture.save(png := io.BytesIO(), "PNG")
    return {
        "type": "image_url",
        "image_url": {"url": f"data:image/png;base64,{base64.b64encode(png.getvalue()).decode()}"},
    }
