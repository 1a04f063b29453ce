"""Design GRPO rewards, and learn what they teach before the GPU is spent.

This module holds what a plugin needs. Each command is a function of its own sub-package.
"""

from rewardlab.api.game import Episode, Game, Player
from rewardlab.api.hooks import for_game, hookimpl
from rewardlab.api.luck import luck
from rewardlab.api.replies import is_well_formed, reply_for
from rewardlab.api.turn import Turn
from rewardlab.errors import PluginError, RewardlabError, UserError

__all__ = [
    "Episode",
    "Game",
    "Player",
    "PluginError",
    "RewardlabError",
    "Turn",
    "UserError",
    "for_game",
    "hookimpl",
    "is_well_formed",
    "luck",
    "reply_for",
]
