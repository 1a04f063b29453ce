"""Display a result with `games` or with `tasks`, according to its recipe."""

from typing import Any

from rewardlab.results import games, tasks
from rewardlab.results.parts import Data


def domain_of(result: Data) -> Any:
    """Return the module that shows this result or recipe: `tasks` or `games`."""
    return tasks if result.get("recipe", result).get("task") or "accuracy" in result.get("after", ()) else games
