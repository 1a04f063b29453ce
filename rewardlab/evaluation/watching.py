"""Play one game, and record each move for display."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path
from textwrap import shorten

from rewardlab.api.faults import game_faults
from rewardlab.api.replies import reasoning_of
from rewardlab.base.files import check_new_file
from rewardlab.evaluation.contestants import Contestants, Entrant
from rewardlab.evaluation.film import Still, write_film
from rewardlab.recipe import BaseLab
from rewardlab.recipe.prompts import Picture, render
from rewardlab.rollout import Answer, Illegal, Match, Move, game_seeds, group_terms, rollout
from rewardlab.rollout.match import chance_seed
from rewardlab.rollout.policy import reply_of
from rewardlab.scoring import Group, score

_REASONING_CHARACTERS = 240


@dataclass(frozen=True)
class Frame:
    """The board as the player saw it and as text, the lines that go beside it, and each action's chance if known."""

    picture: Picture
    board: str
    caption: list[str]
    probabilities: dict[str, float] = field(default_factory=dict)


def play(
    run: str | Path,
    overrides: Sequence[str] = (),
    *,
    player: Entrant | None = None,
    moves: int = 100,
    greedy: bool = False,
    illegal: Illegal = "random",
    model: str | None = None,
    median_of: int = 1,
    out: str | Path | None = None,
    force: bool = False,
) -> Iterator[Frame]:
    """Yield the frames of `eval`'s first game, or of the median of its first `median_of`. Then write the GIF `out`."""
    with game_faults():
        contestants = Contestants.of(run, overrides)
        contestants.lab.needs_a_game("`play`")
        lab, entrants = (
            contestants.lab,
            contestants.entrants([player] if player else [], greedy=greedy, illegal=illegal, model=model),
        )
        [(name, load)] = entrants.items()
        if out:
            check_new_file(Path(out), ".gif", force=force)
        matches = [Match(lab.game, seed) for seed in game_seeds(lab.recipe.seed, "games", median_of)]
        played = ((move, move.match.score) for move in rollout(matches, load(), illegal))
        match, title = matches[0], name
        if median_of > 1:
            everything = list(played)
            match, title = (
                sorted(matches, key=lambda each: each.score)[(median_of - 1) // 2],
                f"{name}, median of {median_of} games",
            )
            played = (each for each in everything if each[0].match is match)
        stills, points = list[Still](), 0.0
        for number, (move, points) in enumerate(islice(played, moves), 1):
            legal = lab.game.legal(move.view.state)
            if lab.recipe.train.legal_only and illegal == "next":
                move = _among(legal, move, lab.game.actions)
            chances = dict(zip(lab.game.actions, move.answer.probabilities or (), strict=False))
            lines = _lines(lab, move, number)
            reasoning = shorten(reasoning_of(move.answer.reply or ""), _REASONING_CHARACTERS, placeholder="…")
            stills.append(Still(render(lab, move.view), title, points, lines, chances, move.played, legal, reasoning))
            yield Frame(stills[-1].picture, lab.game.text(move.view.state), _caption(stills[-1]), chances)
        following = next(played, None) if median_of > 1 else None
        view = following[0].view if following else match.view
        ending = f"{'Stopped' if lab.game.legal(view.state) else 'Game over'} after {len(stills):,} moves"
        stills.append(Still(render(lab, view), title, points, [ending]))
        yield Frame(stills[-1].picture, lab.game.text(view.state), _caption(stills[-1]))
    if out:
        write_film(stills, Path(out))


def _among(legal: Sequence[str], move: Move, actions: Sequence[str]) -> Move:
    """Rescale a model's probabilities to the legal moves, if it was trained on legal moves alone."""
    if move.answer.probabilities is None:
        return move
    kept = [
        max(chance, 1e-300) * (action in legal)
        for action, chance in zip(actions, move.answer.probabilities, strict=True)
    ]
    return move._replace(answer=Answer(move.played, None, [chance / sum(kept) for chance in kept]))


def _caption(still: Still) -> list[str]:
    chances = ", ".join(f"{action} {chance:.0%}" for action, chance in still.likeliest())
    heading = [f"{still.title}, score {still.score:,g}", *still.lines[:1]]
    return [*heading, *filter(None, [chances, still.reasoning]), *still.lines[1:]]


def _lines(lab: BaseLab, move: Move, number: int) -> list[str]:
    """Write a move's caption: what was played, and what the player's own answer earns."""
    answer = move.answer
    reply = reply_of(lab.game, answer)
    group = Group(move.view.state, chance_seed(move.match.seed, number - 1), [reply] * 2)
    _, raw, total = next(score(lab, [group]).plain(lab.labels))
    unknown = [*group_terms(lab), "total"] if group_terms(lab) else []  # The reply's copy is no real group.
    rewards = {label: None if label in unknown else value for label, value in [*raw.items(), ("total", total)]}
    fault = "no action" if answer.action is None else f"{answer.action} is illegal"
    width = max(map(len, rewards))
    return [
        f"Move {number:,}: {move.played}" + ("" if move.played == answer.action else f" ({fault})"),
        "",
        *(f"{label:<{width}}  {'–' if value is None else f'{value:,.2f}'}" for label, value in rewards.items()),
    ]
