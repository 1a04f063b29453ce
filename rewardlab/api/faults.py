"""Errors that name their place: a key of the recipe, a line of a file, or the method of a game that raised."""

from collections.abc import Iterator
from contextlib import contextmanager
from inspect import getargvalues
from traceback import walk_tb

from rewardlab.api.game import Game, game_fault
from rewardlab.base.errors import RewardlabError, UserError, describe, excerpt


@contextmanager
def at(place: str) -> Iterator[None]:
    """Put `place` before any user's fault found inside."""
    try:
        with game_faults():
            yield
    except UserError as error:
        raise type(error)(f"{place}: {error}") from error.__cause__


@contextmanager
def game_faults() -> Iterator[None]:
    """Turn whatever a game raises into a PluginError. Reading the traceback costs the game's calls nothing."""
    try:
        yield
    except RewardlabError:
        raise
    except Exception as error:
        for frame, _ in walk_tb(error.__traceback__):
            names, _, _, values = getargvalues(frame)
            if names and names[0] == "self" and isinstance(game := values.get("self"), Game):
                given = "".join(f"\n  {name}: {excerpt(values.get(name), 400)}" for name in names[1:])
                raise game_fault(game, f"`{frame.f_code.co_name}` raised {describe(error)}{given}") from error
        raise
