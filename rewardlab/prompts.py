"""The chat messages that show a board."""

import re
from typing import Any, NamedTuple

from PIL import Image

from rewardlab.errors import PluginError, describe, excerpt
from rewardlab.recipe import BaseLab
from rewardlab.recipe.schema import Prompt

Message = dict[str, Any]
Picture = Image.Image | str


class View(NamedTuple):
    """A board as it is shown: the seed picks its look, and a blank view is the control."""

    state: Any
    seed: int
    blank: bool = False


def render(lab: BaseLab, view: View) -> Picture:
    name = lab.recipe.renderer.use
    try:
        picture = lab.renderer(view.state, view.seed)
    except Exception as error:
        board = excerpt(lab.game.encode(view.state))
        raise PluginError(f"renderer {name} raised {describe(error)}\n  board: {board}") from error
    if isinstance(picture, str):
        return "" if view.blank else picture
    if not isinstance(picture, Image.Image):
        raise PluginError(f"renderer {name} returned {excerpt(picture)}, not a PIL image or text.")
    if view.blank:
        return Image.new("RGB", picture.size, "white")
    return picture if picture.mode == "RGB" else picture.convert("RGB")


def messages(lab: BaseLab, picture: Picture, prompt: Prompt | None = None) -> list[Message]:
    """With text, each content is a string. With an image, it is a list of parts, one its placeholder."""
    prompt = prompt or lab.recipe.prompt
    before, placed, after = prompt.user.partition("{board}")
    if not placed:
        before, after = "", f"\n{prompt.user}" if isinstance(picture, str) else prompt.user
    before, after = _fill(lab, before), _fill(lab, after)
    system = _fill(lab, prompt.system or "")
    contents: dict[str, Any]
    if isinstance(picture, str):
        contents = {"system": system, "user": before + picture + after}
    else:
        contents = {"system": _parts(system), "user": [*_parts(before), {"type": "image"}, *_parts(after)]}
    return [{"role": role, "content": content} for role, content in contents.items() if content]


def _parts(text: str) -> list[Message]:
    return [{"type": "text", "text": text}] if text else []


def _fill(lab: BaseLab, template: str) -> str:
    """Not `str.format`: other braces in a prompt are the user's own."""
    values = {"{rules}": lab.game.rules, "{actions}": ", ".join(lab.game.actions)}
    return re.sub(r"\{rules\}|\{actions\}", lambda match: values[match[0]], template)
