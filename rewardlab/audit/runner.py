"""Audit recipes one by one, then compare them."""

from collections.abc import Iterable, Mapping, Sequence
from functools import partial
from itertools import permutations
from pathlib import Path
from typing import Any

from rewardlab.api.faults import at
from rewardlab.audit import real_replies
from rewardlab.audit.changes import changes
from rewardlab.audit.footing import left_out, without_accusing
from rewardlab.audit.games.comparison import compare
from rewardlab.audit.games.findings import comparison_finding
from rewardlab.audit.games.runner import audit_game
from rewardlab.audit.games.scores import ActionScores
from rewardlab.audit.tasks.runner import audit_task
from rewardlab.audit.verdict import NOT_SEEN, FailOn, failing, is_hack, ordered_and_accepted, verdict_of
from rewardlab.base.errors import UserError
from rewardlab.evaluation.contestants import Entrant
from rewardlab.processes.guard import in_guarded_process
from rewardlab.recipe import BaseLab, Recipe, build


def audit(
    *recipes: Recipe,
    replies: str | Path | None = None,
    player: Entrant | None = None,
    model: str | None = None,
    is_gate: bool = False,
) -> list[Any]:
    """An `Audit` or a `TaskAudit` for each recipe. docs/audit.md explains the fields.

    Real replies can come from the file `replies`, or from `player`, which is what `eval` takes or a run's folder.
    For a gate, every row of a task is checked, however long that takes.
    """
    if (replies and player) or (model and not player):
        raise UserError(
            "give --replies or --player, not both." if player else "--model: it needs a server as --player."
        )
    return in_guarded_process(partial(_audit, recipes, replies, player, model, is_gate))


def _audit(
    recipes: Sequence[Recipe], replies: str | Path | None, player: Entrant | None, model: str | None, is_gate: bool
) -> list[Any]:
    labs, results, scores = list[BaseLab](), list[Any](), dict[int, ActionScores]()
    for number, recipe in enumerate(recipes):
        with at(recipe.name):
            labs.append(lab := build(recipe))
            groups = real_replies.from_file(lab, Path(replies)) if replies else []
            groups += real_replies.from_player(lab, player, model) if player else []
            if recipe.task:
                results.append(audit_task(lab, groups, is_gate=is_gate))
            else:
                result, scores[number] = audit_game(lab, groups)
                results.append(result)
    for first, second in permutations(range(len(results)), 2):
        same_game = first in scores and second in scores and compare(scores[first], scores[second])
        if same_game:
            results[first].found.append(comparison_finding(scores[first], same_game))
        if same_game or not scores.keys() & {first, second}:
            results[first].comparisons.append(same_game or {"recipe": labs[second].recipe.name})
            results[first].comparisons[-1]["other"] = second
    for lab, result in zip(labs, results, strict=True):
        _conclude(lab, result)
    _add_changes(labs, results)
    return results


def fails(results: Iterable[Mapping[str, Any]], fail_on: FailOn | None = None, *, strict: bool = False) -> bool:
    """`strict` fails on a hack, and where the rewards could not be judged or teach nothing."""
    return any(
        (fail_on and failing(result["found"], fail_on))
        or (
            strict
            and (not result["judged"] or any(_fails_strictly(each) for each in failing(result["found"], "warning")))
        )
        for result in results
    )


def _fails_strictly(finding: Mapping[str, Any]) -> bool:
    return is_hack(finding) or finding["kind"] in NOT_SEEN


def _conclude(lab: BaseLab, result: Any) -> None:
    for each in filter(None, (result, result.get("end"))):
        found = without_accusing([*left_out(lab), *each.found], judged=each.judged)
        each["found"] = ordered_and_accepted(found, lab.recipe.audit.accept)
        each["verdict"] = verdict_of(each.found, judged=each.judged)


def _add_changes(labs: list[BaseLab], results: list[Any]) -> None:
    """Both recipes of a pair hold the same changes: from the one that was named first to the other."""
    known: dict[tuple[int, ...], dict[str, Any]] = {}
    for number, result in enumerate(results):
        for comparison in result.comparisons:
            old, new = pair = tuple(sorted((number, comparison.pop("other"))))
            if pair not in known:
                known[pair] = changes(labs[old], results[old], labs[new], results[new])
            comparison |= known[pair]
