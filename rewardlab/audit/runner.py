"""Audit recipes one by one, then compare them."""

from itertools import permutations
from pathlib import Path
from typing import Any

from rewardlab.api.faults import at
from rewardlab.audit import drawn
from rewardlab.audit.comparison import compare
from rewardlab.audit.findings import comparison_finding
from rewardlab.audit.game import audit_game
from rewardlab.audit.scores import ActionScores
from rewardlab.audit.tasks.runner import audit_task
from rewardlab.errors import UserError
from rewardlab.evaluation.contestants import Entrant
from rewardlab.recipe import Recipe, build


def audit(
    *recipes: Recipe, replies: str | Path | None = None, player: Entrant | None = None, model: str | None = None
) -> list[Any]:
    """An `Audit` or a `TaskAudit` for each recipe. docs/audit.md and docs/tasks.md explain the fields.

    Real replies can come from the file `replies`, or from `player`, which is what `eval` takes or a run's folder.
    """
    if (replies and player) or (model and not player):
        raise UserError(
            "give --replies or --player, not both." if player else "--model: it needs a server as --player."
        )
    results, scores = list[Any](), dict[int, ActionScores]()
    for number, recipe in enumerate(recipes):
        with at(recipe.name):
            lab = build(recipe)
            groups = drawn.from_file(lab, Path(replies)) if replies else []
            groups += drawn.from_player(lab, player, model) if player else []
            if recipe.task:
                results.append(audit_task(lab))
            else:
                result, scores[number] = audit_game(lab)
                results.append(result)
            if groups:
                results[-1]["drawn"] = drawn.measure(lab, groups)
                results[-1].findings.insert(_first_note(results[-1].findings), drawn.finding(results[-1].drawn))
    for first, second in permutations(scores, 2):
        if comparison := compare(scores[first], scores[second]):
            results[first].comparisons.append(comparison)
            results[first].findings.append(comparison_finding(scores[first], comparison))
    return results


def _first_note(findings: list[str]) -> int:
    return next((number for number, text in enumerate(findings) if text.startswith("Note")), len(findings))
