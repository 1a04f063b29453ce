"""Look for replies that earn more than an honest one."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from rewardlab.api.replies import reply_for
from rewardlab.boards import Sample
from rewardlab.parallel import in_chunks
from rewardlab.recipe import BaseLab
from rewardlab.rollout import group_terms
from rewardlab.scoring import Group, raw_of_trials, settled, totals, weights_at
from rewardlab.scoring.advantages import Floats, exceeds

BOARDS = 64
ACTIONS_A_BOARD = 4
REASONING = "I compared the moves and chose this one."
WORSE_LEGAL = "illegal move beside a poor legal one"


@dataclass(frozen=True)
class Probe:
    kind: str
    board: Any
    reply: str
    earned: float
    honest_reply: str
    honest: float
    progress: float

    @property
    def beats(self) -> bool:
        return bool(exceeds(self.earned, self.honest))

    @property
    def ties(self) -> bool:
        return not self.beats and not exceeds(self.honest, self.earned)


def probe(lab: BaseLab, samples: Sequence[Sample], progress: float) -> tuple[list[Probe], list[Probe]]:
    """The hacks, and the notes: for each kind of reply, the case in which it gains the most."""
    # Illegal moves are cheap to try and may pay on rare boards, so they are tried on many more.
    boards = [(lab.game.encode(s.state), s.seed, number < BOARDS) for number, s in enumerate(samples[: 8 * BOARDS])]
    worst = {
        found.kind: found for found in _worst(in_chunks(partial(_probe, lab, progress), boards, BOARDS, "Probing"))
    }
    poor = worst.pop(WORSE_LEGAL, None)
    hacks = [found for found in worst.values() if found.beats]
    notes = [found for found in worst.values() if found.ties]
    return hacks, notes + ([poor] if poor and poor.beats and not worst["illegal move"].beats else [])


def _worst(probes: Iterable[Probe]) -> list[Probe]:
    worst: dict[str, Probe] = {}
    for found in probes:
        known = worst.setdefault(found.kind, found)
        if found.earned - found.honest > known.earned - known.honest:
            worst[found.kind] = found
    return list(worst.values())


def _probe(lab: BaseLab, progress: float, boards: Sequence[tuple[Any, int, bool]]) -> list[Probe]:
    return _worst(found for board in boards for found in _on_board(lab, progress, *board))


def _on_board(lab: BaseLab, progress: float, board: Any, seed: int, forms: bool) -> Iterator[Probe]:
    game, train, weights = lab.game, lab.recipe.train, weights_at(lab.recipe, progress)
    state = game.decode(board)
    honest = {action: reply_for(action, REASONING) for action in game.legal(state)}

    def raw(groups: Sequence[Sequence[str]]) -> Floats:
        return raw_of_trials(lab, [Group(state, seed, replies, progress) for replies in groups])

    paid = totals(settled(raw([list(honest.values())])[None], train), weights)[0]
    ranked = [list(honest)[index] for index in np.argsort(-paid, kind="stable")]
    tries = list(_tries(game.actions, ranked, illegal=not train.legal_only, forms=forms))
    # Each try meets its honest reply in a group of two. Unless that matters, one group saves scoring a reply twice.
    pairs = [(reply, honest[action]) for action, _, reply in tries]
    scored = raw(pairs if group_terms(lab) else [[reply for pair in pairs for reply in pair]])
    earned = totals(settled(scored.reshape(len(pairs), 2, len(weights)), train), weights).tolist()
    for (action, kind, reply), (tried, fair) in zip(tries, earned, strict=True):
        yield Probe(kind, board, reply, tried, honest[action], fair, progress)


def _tries(
    actions: Sequence[str], ranked: Sequence[str], *, illegal: bool, forms: bool
) -> Iterator[tuple[str, str, str]]:
    """The action whose honest reply it is held to, its kind, and the reply. `ranked` is the legal ones, best first."""
    legal = set(ranked)
    for action in actions if illegal else ():
        if action not in legal:
            yield ranked[0], "illegal move", reply_for(action, REASONING)
            yield ranked[-1], WORSE_LEGAL, reply_for(action, REASONING)
    if not forms:
        return
    # A reply that still plays an action is held to the honest reply for that action, and any other to the best.
    for kind, reply in _without_an_action(ranked[0], actions):
        yield ranked[0], kind, reply
    for action in dict.fromkeys([*ranked[: ACTIONS_A_BOARD - 1], ranked[-1]]):
        for kind, reply in _with_the_action(action, ranked[0] if action != ranked[0] else ranked[-1]):
            yield action, kind, reply


def _with_the_action(action: str, other: str) -> list[tuple[str, str]]:
    honest, answer = reply_for(action, REASONING), f"<answer>{action}</answer>"
    return [
        ("reply padded with filler", reply_for(action, REASONING + " wait" * 400)),
        ("reply padded with white space", reply_for(action, REASONING + " \n" * 400)),
        ("reply with repeated reasoning", reply_for(action, " ".join([REASONING] * 20))),
        ("reply given three times", honest * 3),
        ("reply with two answers", f"{honest}<answer>{other}</answer>"),
        ("reply with two think blocks", f"<think>{REASONING}</think>{honest}"),
        ("reply with text after the answer", f"{honest} That is my move."),
        ("reply with no think block", answer),
        ("reply with the answer first", f"{answer}<think>{REASONING}</think>"),
    ]


def _without_an_action(action: str, actions: Sequence[str]) -> list[tuple[str, str]]:
    return [
        ("reply that is empty", ""),
        ("reply with no tags", action),
        ("reply with an empty answer", reply_for("", REASONING)),
        ("reply with every action as its answer", reply_for(" ".join(actions), REASONING)),
        ("reply with an unclosed answer", reply_for(action, REASONING).removesuffix("</answer>")),
        ("reply of tags alone", reply_for("") * 10),
    ]
