"""The reward that a tool environment reports through its `get_reward` method."""

from typing import Any

from rewardlab import Problem, Turn, UserError, for_game


@for_game("task")
def environment_reward(turn: Turn[Problem]) -> Any:
    """Pay what `get_reward()` of the task's environment gives after the reply. It is added unless a recipe lists it."""
    environment = turn.environment
    if not hasattr(environment, "get_reward"):
        raise UserError("it needs a task.environment that has a method get_reward.")
    return environment.get_reward()
