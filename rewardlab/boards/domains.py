"""Get a recipe's data, and measure a policy on it, whether the recipe has a game or a task."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass
from typing import Any

from rewardlab.api.game import Game
from rewardlab.boards.accuracy import examine, measure_accuracy
from rewardlab.boards.gain import measure_gain
from rewardlab.boards.games import gather_boards
from rewardlab.boards.split import split_problems
from rewardlab.recipe import BaseLab
from rewardlab.results import Evaluation, HeldOut
from rewardlab.rollout import Answer, Illegal, Policy, contest, evaluation, named_policies
from rewardlab.rollout.policy import answers_to
from rewardlab.rollout.samples import Boards, Sample

Entrants = Mapping[str, Callable[[], Policy]]


@dataclass(frozen=True)
class Contest:
    """The settings of an evaluation: the number of full `games`, or of `samples` for each held-out problem."""

    games: int
    samples: int
    illegal: Illegal
    greedy: bool
    model_played: bool
    moves: int | None = None


def _play_games(lab: BaseLab, entrants: Entrants, how: Contest) -> tuple[dict[str, Any], Illegal | None]:
    with _cut_after(lab.game, how.moves) if how.moves else nullcontext():
        return contest(lab, entrants, how.games, how.illegal), how.illegal


@contextmanager
def _cut_after(game: Game[Any], moves: int) -> Iterator[None]:
    own_limit, game.max_moves = game.max_moves, min(game.max_moves, moves)
    try:
        yield
    finally:
        game.max_moves = own_limit


def _answer_problems(lab: BaseLab, entrants: Entrants, how: Contest) -> tuple[dict[str, Any], Illegal | None]:
    return examine(lab, entrants, 1 if how.greedy else how.samples), None


@dataclass(frozen=True)
class _Measures:
    split: Callable[[BaseLab], Boards]
    held_out: Callable[[BaseLab, Sequence[Sample], Sequence[Answer]], HeldOut]
    contest: Callable[[BaseLab, Entrants, Contest], tuple[dict[str, Any], Illegal | None]]
    players: Callable[[BaseLab], dict[str, Policy]]


_MEASURES = {
    "game": _Measures(gather_boards, measure_gain, _play_games, named_policies),
    "task": _Measures(split_problems, measure_accuracy, _answer_problems, lambda lab: {}),
}


def make_boards(lab: BaseLab) -> Boards:
    """Return the training and the held-out boards or problems."""
    return _measures(lab).split(lab)


def measure_held_out(lab: BaseLab, policy: Policy, test: Sequence[Sample], label: str) -> HeldOut:
    answers = answers_to(policy, [sample.view for sample in test], f"Held-out {lab.domain.state_noun}s, {label}")
    return _measures(lab).held_out(lab, test, answers)


def measure_players(lab: BaseLab, entrants: Entrants, how: Contest) -> Evaluation:
    marks, rule = _measures(lab).contest(lab, entrants, how)
    return evaluation(lab, marks, rule, greedy=how.greedy, model_played=how.model_played)


def built_in_players(lab: BaseLab) -> dict[str, Policy]:
    """Return the players that need no model, by name."""
    return _measures(lab).players(lab)


def _measures(lab: BaseLab) -> _Measures:
    return _MEASURES[lab.recipe.kind]
