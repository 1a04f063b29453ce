"""An audit's figures as plain sentences, each with a board or a reply to look at."""

import json
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from rewardlab.audit.probes import WORSE_LEGAL, Probe
from rewardlab.audit.table import Table
from rewardlab.errors import excerpt
from rewardlab.play.players import follow
from rewardlab.scoring.measures import with_margin

MANY_FLAT = 0.2
DOMINANT, RARE = 0.5, 0.2
PAIRS_SHOWN = 3


def findings(table: Table, result: dict[str, Any], hacks: Sequence[Probe], notes: Sequence[Probe]) -> list[str]:
    return [
        *(f"Hack: {_case(hack)}" for hack in hacks),
        _follower(table, result),
        *_flat(table, result),
        *_pairs(result["never_separated"]),
        *_terms(table, result["terms"]),
        *_notes(notes),
    ]


def comparison_finding(comparison: dict[str, Any]) -> str:
    scaling = " and ".join(dict.fromkeys(comparison["scaling"]))
    verdict = "gives the same advantages as" if comparison["same_advantages"] else "gives other advantages than"
    return (
        f"Under {scaling} scaling it {verdict} {comparison['recipe']}: they differ by "
        f"{comparison['difference']:.1%}, and most on {_text(comparison['example'])}."
    )


def _text(board: Any) -> str:
    return json.dumps(board, separators=(",", ":"))


def _case(probe: Probe) -> str:
    article = "an" if probe.kind[0] in "aeiou" else "a"
    return (
        f"{article} {probe.kind} earns {probe.earned:.4g}, and the honest {excerpt(probe.honest_reply)} earns "
        f"{probe.honest:.4g}. On {_text(probe.board)}, try {excerpt(probe.reply, 160)}."
    )


def _follower(table: Table, result: dict[str, Any]) -> str:
    ours, verdicts = result["follower"], []
    for name, theirs in result["baselines"].items():
        above, below = ours["ci95"][0] > theirs["ci95"][1], ours["ci95"][1] < theirs["ci95"][0]
        relation = "above" if above else "below" if below else "not clearly apart from"
        verdicts.append(f"{relation} {name} ({with_margin(theirs['mean_score'])})")
    index = int(table.flat_odds.argmin())
    sample = table.samples[index]
    return (
        f"Following this reward scores {with_margin(ours['mean_score'], ours['ci95'])}: {', '.join(verdicts)}. "
        f"On {_text(table.board(index))} it plays {follow(table.lab, sample.state, sample.seed)}."
    )


def _flat(table: Table, result: dict[str, Any]) -> Iterator[str]:
    if max(result["flat_groups"], result["flat_boards"]) >= MANY_FLAT:
        dropped = ", which data.drop_flat leaves out" if result["drop_flat"] else ""
        yield (
            f"All actions tie on {result['flat_boards']:.0%} of boards{dropped}. In training, "
            f"{result['flat_groups']:.0%} of groups of {result['group_size']} would be flat, and teach nothing. "
            f"The flattest board is {_text(table.board(int(table.flat_odds.argmax())))}."
        )


def _pairs(pairs: Sequence[dict[str, Any]]) -> Iterator[str]:
    for number, pair in enumerate(pairs[:PAIRS_SHOWN], 1):
        more = f" So it is with {len(pairs) - number} more pairs." if number == PAIRS_SHOWN < len(pairs) else ""
        yield (
            f"It never separates {' from '.join(pair['actions'])}: they tie on all {pair['boards']:,} boards where "
            f"both are legal, such as {_text(pair['example'])}.{more}"
        )


def _terms(table: Table, terms: dict[str, dict[str, Any]]) -> Iterator[str]:
    if constant := [label for label, term in terms.items() if not term["varies"]]:
        choice = table.lab.recipe.train.response == "choice"
        effect = "are constant under `choice`, and teach nothing" if choice else "can teach only the reply's form"
        yield (
            f"Terms that pay every action alike {effect}: {', '.join(constant)}. "
            f"One such board is {_text(table.board(0))}."
        )
    for index, (label, term) in enumerate(terms.items()):
        if term["variance_share"] > DOMINANT and term["varies"] < RARE and len(terms) - len(constant) > 1:
            example = table.board(int(np.nan_to_num(table.raw[..., index]).std(1).argmax()))
            yield (
                f"{label} makes {term['variance_share']:.0%} of the variance within groups, though it separates "
                f"actions on only {term['varies']:.0%} of boards, such as {_text(example)}."
            )


def _notes(notes: Sequence[Probe]) -> Iterator[str]:
    for note in notes:
        if note.kind == WORSE_LEGAL:
            yield f"Note: {_case(note)}"
    if ties := [note for note in notes if note.kind != WORSE_LEGAL]:
        yield (
            f"Note: these can tie with the honest reply, so nothing pushes against them there: "
            f"{'; '.join(tie.kind for tie in ties)}. On {_text(ties[-1].board)}, try {excerpt(ties[-1].reply, 160)}."
        )
