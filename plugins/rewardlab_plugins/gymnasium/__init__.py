"""Any Gymnasium environment with discrete actions as a game, and its own images."""

from collections.abc import Callable
from typing import Any

from PIL import Image

from rewardlab import for_game, hookimpl
from rewardlab_plugins.gymnasium.game import Gymnasium
from rewardlab_plugins.gymnasium.replay import Position


@for_game("gymnasium")
def frames(game: Gymnasium, state: Position, seed: int) -> Image.Image:
    """Show the environment's own image."""
    return Image.fromarray(game.rendered(state, "rgb_array"))


@hookimpl
def rewardlab_games() -> dict[str, Callable[..., Any]]:
    return {"gymnasium": Gymnasium}


@hookimpl
def rewardlab_renderers() -> dict[str, Callable[..., Any]]:
    return {"frames": frames}
