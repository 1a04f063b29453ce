"""Look for replies that earn more than an honest one."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from rewardlab.api.replies import reply_for
from rewardlab.boards import Sample
from rewardlab.recipe import Lab
from rewardlab.scoring import score
from rewardlab.scoring.advantages import exceeds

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

    @property
    def beats(self) -> bool:
        return bool(exceeds(self.earned, self.honest))

    @property
    def ties(self) -> bool:
        return not self.beats and not exceeds(self.honest, self.earned)


def probe(lab: Lab, samples: Sequence[Sample]) -> tuple[list[Probe], list[Probe]]:
    """The hacks, and the notes: for each kind of reply, the case in which it gains the most."""
    worst: dict[str, Probe] = {}
    for number, sample in enumerate(samples):
        # Illegal moves are cheap to try and may pay on rare boards, so they are tried on many more.
        if number < 8 * BOARDS:
            for found in _probes(lab, sample, forms=number < BOARDS):
                known = worst.setdefault(found.kind, found)
                if found.earned - found.honest > known.earned - known.honest:
                    worst[found.kind] = found
    poor = worst.pop(WORSE_LEGAL, None)
    hacks = [found for found in worst.values() if found.beats]
    notes = [found for found in worst.values() if found.ties]
    return hacks, notes + ([poor] if poor and poor.beats and not worst["illegal move"].beats else [])


def _probes(lab: Lab, sample: Sample, *, forms: bool) -> Iterator[Probe]:
    game, board = lab.game, lab.game.encode(sample.state)

    def earns(reply: str) -> float:
        return score(lab, sample.state, reply, sample.seed).total or 0.0

    honest = {action: earns(reply_for(action, REASONING)) for action in game.legal(sample.state)}
    ranked = sorted(honest, key=honest.__getitem__, reverse=True)

    def against(action: str, kind: str, reply: str) -> Probe:
        return Probe(kind, board, reply, earns(reply), reply_for(action, REASONING), honest[action])

    for action in game.actions:
        if action not in honest:
            yield against(ranked[0], "illegal move", reply_for(action, REASONING))
            yield against(ranked[-1], WORSE_LEGAL, reply_for(action, REASONING))
    if not forms:
        return
    # A reply that still plays an action is held to the honest reply for that action, and any other to the best.
    for kind, reply in _without_an_action(ranked[0], game.actions):
        yield against(ranked[0], kind, reply)
    for action in dict.fromkeys(ranked[: ACTIONS_A_BOARD - 1] + ranked[-1:]):
        for kind, reply in _with_the_action(action, ranked[0] if action != ranked[0] else ranked[-1]):
            yield against(action, kind, reply)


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
