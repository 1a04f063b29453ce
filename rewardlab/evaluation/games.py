"""Full games for the players that a user names."""

from collections.abc import Sequence
from pathlib import Path

from rewardlab.api.faults import game_faults
from rewardlab.errors import UserError
from rewardlab.evaluation.contestants import Contestants, Entrant
from rewardlab.results import Evaluation
from rewardlab.rollout import Illegal, contest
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
) -> Evaluation:
    """Let `players` (by default the run's model) play beside `random` and the game's baselines."""
    return play_contest(Contestants.of(run, overrides), players, games, greedy=greedy, illegal=illegal, model=model)


@game_faults()
def play_contest(
    contestants: Contestants,
    players: Sequence[Entrant],
    games: int,
    *,
    greedy: bool,
    illegal: Illegal,
    model: str | None,
) -> Evaluation:
    if games < 1:
        raise UserError(f"games: must be at least 1, not {games}.")
    entrants = contestants.entrants(players, greedy=greedy, illegal=illegal, model=model)
    result = contest(contestants.lab, entrants, games, greedy=greedy, illegal=illegal)
    if isinstance(contestants.folder, RehearsalFolder):
        result.update(model_cuts=[])  # They describe the recipe's language model, which did not play.
    return result
