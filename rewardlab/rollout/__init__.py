"""Policies, and the one loop that steps games under them."""

from rewardlab.rollout.contest import contest, evaluation
from rewardlab.rollout.credit import credit, with_credit
from rewardlab.rollout.dependence import group_terms
from rewardlab.rollout.greedy import FOLLOWER
from rewardlab.rollout.loop import RULES, Illegal, Move, Pool, rollout
from rewardlab.rollout.match import Match, game_seeds, summarise
from rewardlab.rollout.players import episodes, has_bulk_play, named_policies, play_games
from rewardlab.rollout.policy import Answer, Policy, from_player, shown_blank

__all__ = [
    "FOLLOWER",
    "RULES",
    "Answer",
    "Illegal",
    "Match",
    "Move",
    "Policy",
    "Pool",
    "contest",
    "credit",
    "episodes",
    "evaluation",
    "from_player",
    "game_seeds",
    "group_terms",
    "has_bulk_play",
    "named_policies",
    "play_games",
    "rollout",
    "shown_blank",
    "summarise",
    "with_credit",
]
