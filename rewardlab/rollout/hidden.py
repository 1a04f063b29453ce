"""Find out whether the greedy player of a game uses something that the prompt does not show."""

from typing import Any

from xxhash import xxh3_128_intdigest

from rewardlab.base.errors import excerpt
from rewardlab.base.terminal import warn
from rewardlab.recipe import BaseLab
from rewardlab.recipe.prompts import View, render
from rewardlab.rollout.greedy import follow
from rewardlab.rollout.match import Match, game_seeds
from rewardlab.rollout.players import example_views

GAMES, MOST_PAIRS = 128, 64


def hidden_state(lab: BaseLab) -> str | None:
    """Describe two states that give one prompt and on which the greedy player moves differently, if it finds any."""
    starts = [Match(lab.game, seed).state for seed in game_seeds(lab.recipe.seed, "starts", GAMES)]
    states = dict.fromkeys([*starts, *(view.state for view in example_views(lab, "hidden state", GAMES))])
    first_with: dict[object, Any] = {}
    twins = [(first_with.setdefault(_look(lab, state), state), state) for state in states if lab.game.legal(state)]
    for one, other in [pair for pair in twins if pair[0] != pair[1]][:MOST_PAIRS]:
        first, second, again = (follow(lab, 0.0, [View(state, 0)])[0].action for state in (one, other, one))
        if first == again != second:  # A noisy reward also differs from itself.
            pair = " and ".join(excerpt(lab.game.encode(state)) for state in (one, other))
            return f"The states {pair} look the same, but their best-paid moves are {first} and {second}."
    return None


def warn_of_hidden_state(lab: BaseLab, player: str) -> str | None:
    """Warn if `player`, which is given whole states, may use what a model cannot see. Return the warning."""
    if not (example := hidden_state(lab)):
        return None
    warn(text := f"{player} sees more than the prompt shows, so a model may never reach its score. {example}")
    return text


def _look(lab: BaseLab, state: Any) -> object:
    picture = render(lab, View(state, 0))
    return picture if isinstance(picture, str) else xxh3_128_intdigest(picture.tobytes())
