"""Full games."""

from rewardlab.play.lockstep import RULE, Move, Responder, play_replies
from rewardlab.play.match import Match, Outcome, game_seeds, summarise
from rewardlab.play.players import FOLLOWER, episodes, has_bulk_play, play_by_moves, play_games, players

__all__ = [
    "FOLLOWER",
    "RULE",
    "Match",
    "Move",
    "Outcome",
    "Responder",
    "episodes",
    "game_seeds",
    "has_bulk_play",
    "play_by_moves",
    "play_games",
    "play_replies",
    "players",
    "summarise",
]
