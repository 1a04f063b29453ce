"""The chat messages that show a board or a problem."""

from typing import Any, NamedTuple

from PIL import Image

from rewardlab.api.replies import filled
from rewardlab.api.transcript import Message
from rewardlab.base.errors import PluginError, RewardlabError, describe, excerpt
from rewardlab.recipe import BaseLab
from rewardlab.recipe.schema import Prompt

Picture = Image.Image | str


class View(NamedTuple):
    """A state as it is shown: the seed picks its look, and a blank view is the control."""

    state: Any
    seed: int
    blank: bool = False


def render(lab: BaseLab, view: View) -> Picture:
    """Return the state's image or, where it has none, its text. A blank view hides that."""
    name = lab.recipe.renderer.use
    try:
        picture = lab.renderer(view.state, view.seed)
    except RewardlabError:
        raise
    except Exception as error:
        shown = excerpt(lab.domain.encode(view.state))
        raise PluginError(f"renderer {name} raised {describe(error)}\n  {lab.domain.state_noun}: {shown}") from error
    if isinstance(picture, str):
        return "" if view.blank else picture
    if not isinstance(picture, Image.Image):
        raise PluginError(f"renderer {name} returned {excerpt(picture)}, not a PIL image or text.")
    if view.blank:
        return Image.new("RGB", picture.size, "white")
    return picture if picture.mode == "RGB" else picture.convert("RGB")


def messages(lab: BaseLab, state: Any, picture: Picture, prompt: Prompt | None = None) -> list[Message]:
    """Build the chat messages that show a state's picture or text to the model.

    With text, each content is a string. With an image, it is a list of parts, one of them its placeholder.
    """
    prompt, shows_image, own = prompt or lab.recipe.prompt, not isinstance(picture, str), lab.domain.own_prompt(state)
    before, placed, after = prompt.user.replace("{problem}", "{board}").partition("{board}")
    if not placed:
        before, after = "", prompt.user if shows_image and own is None else f"\n{prompt.user}"
    before, after, system = (
        filled(text, rules=lab.domain.rules, actions=", ".join(lab.domain.actions))
        for text in (before, after, prompt.system or "")
    )
    if own is None or picture == "":
        own = "" if shows_image else picture
    chat: list[Message] = (
        [{"role": "user", "content": own}] if isinstance(own, str) else [dict(message) for message in own]
    )
    if system and chat[0]["role"] != "system":
        chat.insert(0, {"role": "system", "content": system})
    asking = [message for message in chat if message["role"] == "user"][-1]
    asked = asking["content"] + after
    if not shows_image:
        asking["content"] = before + asked
        return chat
    for message in chat:
        message["content"] = _parts(message["content"])
    asking["content"] = [*_parts(before), {"type": "image"}, *_parts(asked)]
    return chat


def text_messages(lab: BaseLab, state: Any) -> list[Message]:
    """Return the prompt with the board drawn as text, or the problem without its image."""
    return messages(lab, state, lab.domain.text(state))


def _parts(text: str) -> list[Message]:
    return [{"type": "text", "text": text}] if text else []
