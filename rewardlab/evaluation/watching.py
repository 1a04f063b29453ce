"""One game, move by move."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from textwrap import shorten

from rewardlab.api.replies import reasoning_of
from rewardlab.evaluation.contestants import Contestants
from rewardlab.evaluation.film import write_film
from rewardlab.files import check_new_file
from rewardlab.play import Match, Move, game_seeds, play_replies
from rewardlab.prompts import Picture, View, render
from rewardlab.recipe import Lab
from rewardlab.scoring.turns import score_turn

_REASONING_CHARACTERS = 240


@dataclass(frozen=True)
class Frame:
    """The board as the player saw it and as text, and the lines that go beside it."""

    picture: Picture
    board: str
    caption: list[str]


def play(
    run: str | Path,
    overrides: Sequence[str] = (),
    *,
    player: str | None = None,
    moves: int = 100,
    greedy: bool = False,
    out: str | Path | None = None,
    force: bool = False,
) -> Iterator[Frame]:
    """Yield the frames of `eval`'s first game. After the last one, write them to the GIF `out`."""
    contestants = Contestants.of(run, overrides)
    lab, name = contestants.lab, player or contestants.model
    if out:
        check_new_file(Path(out), ".gif", force=force)
    match, frames = Match(lab.game, game_seeds(lab.recipe.seed, "games", 1)[0]), []
    for move in islice(play_replies([match], contestants.responder(name, greedy=greedy)), moves):
        frames.append(_frame(lab, move.view, _caption(lab, name, move)))
        yield frames[-1]
    ending = f"{'Game over' if not match.legal else 'Stopped'} after {match.moves} moves"
    frames.append(_frame(lab, View(match.state, match.player_seed), [f"{name}, score {match.score:,g}", ending]))
    yield frames[-1]
    if out:
        write_film([(frame.picture, frame.caption) for frame in frames], Path(out))


def _frame(lab: Lab, view: View, caption: list[str]) -> Frame:
    return Frame(render(lab, view), lab.game.text(view.state), caption)


def _caption(lab: Lab, name: str, move: Move) -> list[str]:
    turn, scored = move.turn, score_turn(lab, move.turn)
    fault = "no action" if turn.action is None else f"{turn.action} is illegal"
    rewards = [*zip(lab.labels, scored.raw, strict=True), ("total", scored.total)]
    width = max(len(label) for label, _ in rewards)
    return [
        f"{name}, score {move.match.score:,g}",
        f"Move {move.match.moves}: {move.played}" + ("" if turn.after is not None else f" (random: {fault})"),
        "",
        *(f"{label:<{width}}  {'–' if value is None else f'{value:.2f}'}" for label, value in rewards),
        "",
        shorten(reasoning_of(turn.completion), _REASONING_CHARACTERS, placeholder="…"),
    ]
