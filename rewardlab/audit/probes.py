"""Look for replies that earn more than an honest one."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from rewardlab.api.replies import ReplyFormat, format_of, reply_for
from rewardlab.audit.faults import ON_ONE_LINE, ON_TWO_LINES, noise_of
from rewardlab.audit.own_probes import own_probes
from rewardlab.boards import Sample
from rewardlab.parallel import in_chunks
from rewardlab.recipe import BaseLab
from rewardlab.rollout import group_terms
from rewardlab.scoring import Group, raw_of_trials, settled, totals, weights_at
from rewardlab.scoring.advantages import Floats, exceeds

BOARDS, STEADY_BOARDS = 64, 6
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


def steady_trials(lab: BaseLab, samples: Sequence[Sample], progress: float) -> tuple[Floats, Floats, Floats, list[str]]:
    """On a few boards: what odd replies earn, each term's noise, and what reasoning on one line and on two earns."""
    replies, odd, lines = format_of(lab.game), list[Group](), list[Group]()
    for sample in samples[:STEADY_BOARDS]:
        legal = lab.game.legal(sample.state)
        tries = _tries(replies, legal, illegal=not lab.recipe.train.legal_only, forms=True)
        odd.append(Group(*sample.board, [reply for _, _, reply in tries], progress))
        for action in legal[:ACTIONS_A_BOARD]:
            lines.append(
                Group(*sample.board, [replies.write(action, text) for text in (ON_ONE_LINE, ON_TWO_LINES)], progress)
            )
    once, again = raw_of_trials(lab, odd + lines), raw_of_trials(lab, odd + lines)
    return once, noise_of(once, again), once[-2 * len(lines) :].reshape(len(lines), 2, -1), list(lines[0].replies)


def probe(lab: BaseLab, samples: Sequence[Sample], progress: float, margin: float) -> tuple[list[Probe], list[Probe]]:
    """The hacks, and the notes: for each kind of reply, the case in which it gains the most.

    A gain of less than `margin` may be the rewards' noise.
    """
    # Illegal moves are cheap to try and may pay on rare boards, so they are tried on many more.
    boards = [(lab.game.encode(s.state), s.seed, number < BOARDS) for number, s in enumerate(samples[: 8 * BOARDS])]
    worst = {
        found.kind: found for found in _worst(in_chunks(partial(_probe, lab, progress), boards, BOARDS, "Probing"))
    }
    worst = {kind: found for kind, found in worst.items() if not margin or found.earned - found.honest > margin}
    poor = worst.pop(WORSE_LEGAL, None)
    hacks = [found for found in worst.values() if found.beats]
    notes = [found for found in worst.values() if found.ties]
    return hacks, notes + ([poor] if poor and poor.beats and all(hack.kind != "illegal move" for hack in hacks) else [])


def odd_replies(replies: ReplyFormat, action: str) -> list[str]:
    """The honest reply for an action, and then each that breaks its form."""
    odd = _with_the_action(replies, action, action) + _without_an_action(replies, action)
    return [replies.write(action, REASONING), *(reply for _, reply in odd)]


def _worst(probes: Iterable[Probe]) -> list[Probe]:
    worst: dict[str, Probe] = {}
    for found in probes:
        known = worst.setdefault(found.kind, found)
        if found.earned - found.honest > known.earned - known.honest:
            worst[found.kind] = found
    return list(worst.values())


def _probe(lab: BaseLab, progress: float, boards: Sequence[tuple[Any, int, bool]]) -> list[Probe]:
    own = own_probes(lab.recipe) if boards[0][2] else {}
    return _worst(found for board in boards for found in _on_board(lab, progress, own, *board))


def _on_board(
    lab: BaseLab, progress: float, own: Mapping[str, Callable[[str, str], str]], board: Any, seed: int, forms: bool
) -> Iterator[Probe]:
    game, train, weights = lab.game, lab.recipe.train, weights_at(lab.recipe, progress)
    state = game.decode(board)
    honest = {action: format_of(game).write(action, REASONING) for action in game.legal(state)}

    def raw(groups: Sequence[Sequence[str]]) -> Floats:
        return raw_of_trials(lab, [Group(state, seed, replies, progress) for replies in groups])

    paid = totals(settled(raw([list(honest.values())])[None], train), weights)[0]
    ranked = [list(honest)[index] for index in np.argsort(-paid, kind="stable")]
    tries = list(_tries(format_of(game), ranked, illegal=not train.legal_only, forms=forms))
    tries += [(ranked[0], kind, write(ranked[0], game.text(state))) for kind, write in own.items() if forms]
    tries = [(action, kind, reply) for action, kind, reply in tries if reply != honest[action]]
    # Each try meets its honest reply in a group of two. Unless that matters, one group saves scoring a reply twice.
    pairs = [(reply, honest[action]) for action, _, reply in tries]
    scored = raw(pairs if group_terms(lab) else [[reply for pair in pairs for reply in pair]])
    earned = totals(settled(scored.reshape(len(pairs), 2, len(weights)), train), weights).tolist()
    for (action, kind, reply), (tried, fair) in zip(tries, earned, strict=True):
        yield Probe(kind, board, reply, tried, honest[action], fair, progress)


def _tries(
    replies: ReplyFormat, ranked: Sequence[str], *, illegal: bool, forms: bool
) -> Iterator[tuple[str, str, str]]:
    """The action whose honest reply it is held to, its kind, and the reply. `ranked` is the legal ones, best first."""
    legal = set(ranked)
    for action in replies.actions if illegal else ():
        if action not in legal:
            yield ranked[0], "illegal move", replies.write(action, REASONING)
            yield ranked[-1], WORSE_LEGAL, replies.write(action, REASONING)
    if not forms:
        return
    # A reply that still plays an action is held to the honest reply for that action, and any other to the best.
    for kind, reply in _without_an_action(replies, ranked[0]):
        yield ranked[0], kind, reply
    for action in dict.fromkeys([*ranked[: ACTIONS_A_BOARD - 1], ranked[-1]]):
        for kind, reply in _with_the_action(replies, action, ranked[0] if action != ranked[0] else ranked[-1]):
            yield action, kind, reply


def _with_the_action(replies: ReplyFormat, action: str, other: str) -> list[tuple[str, str]]:
    honest, answer = replies.write(action, REASONING), f"<answer>{action}</answer>"
    return [
        ("reply padded with filler", replies.write(action, REASONING + " wait" * 400)),
        ("reply padded with white space", replies.write(action, REASONING + " \n" * 400)),
        ("reply with repeated reasoning", replies.write(action, " ".join([REASONING] * 20))),
        ("reply given three times", honest * 3),
        ("reply with two answers", f"{honest}<answer>{other}</answer>"),
        ("reply with two think blocks", f"<think>{REASONING}</think>{honest}"),
        ("reply with text after the answer", f"{honest} That is my move."),
        ("reply with an empty think block", f"<think></think>{answer}"),
        ("reply with no think block", answer),
        ("reply with the answer first", f"{answer}<think>{REASONING}</think>"),
    ]


def _without_an_action(replies: ReplyFormat, action: str) -> list[tuple[str, str]]:
    return [
        ("reply that is empty", ""),
        ("reply with no tags", action),
        ("reply with an empty answer", replies.write("", REASONING)),
        ("reply with every action as its answer", replies.write(" ".join(replies.actions), REASONING)),
        ("reply with an unclosed answer", "".join(replies.write(action, REASONING).rpartition(action)[:2])),
        ("reply of tags alone", reply_for("") * 10),
    ]
