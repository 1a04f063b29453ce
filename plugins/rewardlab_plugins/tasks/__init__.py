"""The built-in tasks and their rewards. They load by entry point, as any other would."""

from collections.abc import Callable
from typing import Any

from rewardlab import hookimpl
from rewardlab_plugins.tasks.choices import choice_match
from rewardlab_plugins.tasks.gym import ReasoningGym
from rewardlab_plugins.tasks.matching import exact_match, math_match, task_score
from rewardlab_plugins.tasks.numbers import number_match
from rewardlab_plugins.tasks.structures import box_iou, json_match
from rewardlab_plugins.tasks.table import Table


@hookimpl
def rewardlab_tasks() -> dict[str, Callable[..., Any]]:
    return {"table": Table, "reasoning_gym": ReasoningGym}


@hookimpl
def rewardlab_rewards() -> dict[str, Callable[..., Any]]:
    rewards = (exact_match, number_match, choice_match, math_match, json_match, box_iou, task_score)
    return {reward.__name__: reward for reward in rewards}
