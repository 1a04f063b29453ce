"""Rewards that need no stored answer: a judge, a reward model, unit tests, and an environment's own."""

from collections.abc import Callable
from typing import Any

from rewardlab import hookimpl
from rewardlab_plugins.graders.environment import environment_reward
from rewardlab_plugins.graders.judge import Judge
from rewardlab_plugins.graders.reward_model import RewardModel
from rewardlab_plugins.graders.unit_tests import UnitTests


@hookimpl
def rewardlab_rewards() -> dict[str, Callable[..., Any]]:
    return {
        "judge": Judge,
        "reward_model": RewardModel,
        "unit_tests": UnitTests,
        "environment_reward": environment_reward,
    }
