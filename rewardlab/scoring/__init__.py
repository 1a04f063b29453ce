"""The one way from a reply to its reward, and from rewards to advantages."""

from rewardlab.scoring.advantages import advantages, flat, separates, totals
from rewardlab.scoring.turns import Scored, action_rewards, all_tie, score, score_actions

__all__ = [
    "Scored",
    "action_rewards",
    "advantages",
    "all_tie",
    "flat",
    "score",
    "score_actions",
    "separates",
    "totals",
]
