"""The chat messages that show a board or a problem."""

from typing import Any, NamedTuple, TypeVar

from PIL import Image

from rewardlab.api.replies import filled
from rewardlab.api.task import Problem
from rewardlab.api.task_game import TaskGame
from rewardlab.errors import PluginError, RewardlabError, describe, excerpt
from rewardlab.recipe import BaseLab
from rewardlab.recipe.schema import Prompt

Message = dict[str, Any]
Picture = Image.Image | str
_Shown = TypeVar("_Shown", Image.Image, "_Posed")
_PROMPT = "rewardlab_prompt"


class View(NamedTuple):
    """A board as it is shown: the seed picks its look, and a blank view is the control."""

    state: Any
    seed: int
    blank: bool = False


class _Posed(str):
    """A problem's text. Like a problem's image, it carries the whole prompt in `info`."""

    info: dict[str, Any]


def render(lab: BaseLab, view: View) -> Picture:
    if isinstance(lab.game, TaskGame):
        return _pose(lab.game, view)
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


def as_text(lab: BaseLab, state: Any) -> str:
    """The board as the game draws it in text, or the problem without any image."""
    return _carrying(state, _Posed(state.text)) if isinstance(state, Problem) else lab.game.text(state)


def messages(lab: BaseLab, picture: Picture, prompt: Prompt | None = None) -> list[Message]:
    """With text, each content is a string. With an image, it is a list of parts, one its placeholder."""
    prompt, shows_image = prompt or lab.recipe.prompt, not isinstance(picture, str)
    before, placed, after = prompt.user.replace("{problem}", "{board}").partition("{board}")
    if not placed:
        before, after = "", prompt.user if shows_image and not lab.recipe.task else f"\n{prompt.user}"
    before, after, system = (
        filled(text, rules=lab.game.rules, actions=", ".join(lab.game.actions))
        for text in (before, after, prompt.system or "")
    )
    own = getattr(picture, "info", {}).get(_PROMPT, "" if shows_image else picture)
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


def _pose(game: TaskGame, view: View) -> Picture:
    """A blank view hides the image or, where there is none, the problem itself."""
    try:
        image = game.task.image(view.state)
        image = None if image is None else image.convert("RGB")
    except RewardlabError:
        raise
    except Exception as error:
        raise PluginError(f"task: the image of problem {view.state.id} did not load: {describe(error)}") from error
    if image is None:
        return "" if view.blank else _carrying(view.state, _Posed(view.state.text))
    return _carrying(view.state, Image.new("RGB", image.size, "white") if view.blank else image)


def _carrying(problem: Problem, picture: _Shown) -> _Shown:
    picture.info = {_PROMPT: problem.prompt}
    return picture


def _parts(text: str) -> list[Message]:
    return [{"type": "text", "text": text}] if text else []
