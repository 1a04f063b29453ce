"""Full games, or held-out problems, for the players that a user names."""

from collections.abc import Sequence
from pathlib import Path

from rewardlab.api.faults import game_faults
from rewardlab.base.errors import UserError
from rewardlab.base.terminal import warn
from rewardlab.boards.domains import Contest, measure_players
from rewardlab.evaluation.contestants import MODELS, Contestants, Entrant
from rewardlab.evaluation.server import ServerPlayer
from rewardlab.results import Evaluation
from rewardlab.rollout import Illegal
from rewardlab.runlog.rehearsals import RehearsalFolder


def evaluate(
    run: str | Path,
    overrides: Sequence[str] = (),
    *,
    players: Sequence[Entrant] = (),
    games: int = 16,
    greedy: bool = False,
    illegal: Illegal = "random",
    model: str | None = None,
    samples: int = 4,
    moves: int | None = None,
) -> Evaluation:
    """Let `players` (by default the run's model) play beside `random` and the game's baselines.

    A game is cut after `moves`. In a task, each player gives `samples` replies to each held-out problem instead, or
    one if `greedy`.
    """
    contestants = Contestants.of(run, overrides)
    return play_contest(
        contestants, players, games, greedy=greedy, illegal=illegal, model=model, samples=samples, moves=moves
    )


@game_faults()
def play_contest(
    contestants: Contestants,
    players: Sequence[Entrant],
    games: int,
    *,
    greedy: bool,
    illegal: Illegal,
    model: str | None,
    samples: int,
    moves: int | None,
) -> Evaluation:
    for name, count in (("games", games), ("samples", samples), ("moves", moves)):
        if count is not None and count < 1:
            raise UserError(f"{name}: must be at least 1, not {count}.")
    entrants = contestants.entrants(players, greedy=greedy, illegal=illegal, model=model)
    model_played = not isinstance(contestants.folder, RehearsalFolder) and bool(entrants.keys() & MODELS)
    result = measure_players(contestants.lab, entrants, Contest(games, samples, illegal, greedy, model_played, moves))
    for name, entrant in entrants.items():
        if isinstance(entrant, ServerPlayer):
            result["players"][name]["server"] = report = entrant.report()
            for text in report["notes"]:
                warn(text)
    return result
