"""Reward functions as people have them, in any trainer's convention."""

from rewardlab.scripts.functions.conventions import DROPPED, Problems, Settings
from rewardlab.scripts.functions.discovery import label_of, rewards_in
from rewardlab.scripts.functions.loading import Opened, open_function, open_in_memory

__all__ = ["DROPPED", "Opened", "Problems", "Settings", "label_of", "open_function", "open_in_memory", "rewards_in"]
