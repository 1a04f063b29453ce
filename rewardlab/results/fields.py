"""The parts that several results share."""

from typing import Any, NotRequired, TypedDict

Interval = list[float] | None


class Spread(TypedDict):
    mean: float
    shares: dict[str, float]


class Games(TypedDict):
    games: int
    mean_score: float
    ci95: Interval
    mean_moves: float
    cut_games: int
    stats: dict[str, Spread]


class PlayerGames(Games):
    scores: list[float]
    illegal_rate: float
    malformed_rate: float
    unparsed_rate: float
    near_misses: int
    server: NotRequired[dict[str, Any]]
    near_miss: str | None
    action_mix: dict[str, float]
    true_claims: NotRequired[float]
    over_random: NotRequired[float]
    over_random_ci95: NotRequired[Interval]


class HeldOut(TypedDict):
    """A model's figures on held-out data. If `gain` is missing, `no_gain` says why. A task has an accuracy instead."""

    accuracy: NotRequired[float | None]
    accuracy_ci95: NotRequired[Interval]
    gain: float | None
    gain_ci95: Interval
    no_gain: str | None
    mean_reward: float | None
    mean_reward_ci95: NotRequired[Interval]
    legal_rate: float
    well_formed_rate: float
    true_claims: NotRequired[float]
    action_mix: dict[str, float]
