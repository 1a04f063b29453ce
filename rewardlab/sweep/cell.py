"""Run one cell of a sweep in its own process, so that a crash or a lack of memory loses no other cell."""

import os
import sys
from pathlib import Path
from threading import Thread
from typing import Any

from rewardlab.audit import audit
from rewardlab.audit.verdict import is_hack
from rewardlab.base.errors import RewardlabError
from rewardlab.base.files import write_json
from rewardlab.base.terminal import warn
from rewardlab.evaluation import evaluate
from rewardlab.recipe import Recipe, build, load_recipe
from rewardlab.rehearse import rehearse
from rewardlab.results import FORMAT
from rewardlab.results.findings import Finding
from rewardlab.sweep.identity import fingerprint
from rewardlab.training import run


def work(folder: Path, rung: str, games: int, expected: str) -> dict[str, Any]:
    recipe = load_recipe(folder / "recipe.yaml")
    _check_unchanged(recipe, expected)
    figures = _measure(recipe, folder, rung, games)
    figures["hacks"] = _hacks_among(figures["audit"].found) if rung == "audit" else _hacks(recipe)
    _check_unchanged(recipe, expected)
    return figures


def _measure(recipe: Recipe, folder: Path, rung: str, games: int) -> dict[str, Any]:
    return (_measure_task if recipe.task else _measure_game)(recipe, folder, rung, games)


def _measure_task(recipe: Recipe, folder: Path, rung: str, games: int) -> dict[str, Any]:
    if rung == "audit":
        [result] = audit(recipe)
        return {"score": result["right_wins"], "audit": result}
    summary = run(recipe, folder / "run", resume=True)
    after = summary["after"]
    return {"score": after["mean_reward" if after["accuracy"] is None else "accuracy"], "run": summary}


def _measure_game(recipe: Recipe, folder: Path, rung: str, games: int) -> dict[str, Any]:
    if rung == "audit":
        [result] = audit(recipe)
        return {"score": result["follower"]["mean_score"], "games": result["follower_scores"], "audit": result}
    if rung == "rehearse":
        rehearsal = rehearse(recipe)
        scores = [score for seed in rehearsal.seeds for score in seed["scores"]]
        return {"score": rehearsal.mean_score, "games": scores, "gain": rehearsal.gain, "rehearse": rehearsal}
    summary = run(recipe, folder / "run", resume=True)
    played = (
        evaluate(folder / "run", games=games, greedy=recipe.eval.greedy, illegal=recipe.eval.illegal) if games else None
    )
    trained: Any = played["players"]["trained"] if played else {}
    return {
        "score": trained.get("mean_score"),
        "games": trained.get("scores"),
        "gain": summary["after"]["gain"],
        "run": summary,
        "eval": played,
    }


def _hacks(recipe: Recipe) -> list[dict[str, Any]] | None:
    """List the hacks that a brief audit finds.

    If the audit fails, warn and return None, so that the cell keeps its score.
    """
    brief = recipe.audit.model_copy(update={"games": 2, "baseline_moves": 1})
    try:
        return _hacks_among(audit(recipe.model_copy(update={"audit": brief}))[0].found)
    except RewardlabError as error:
        warn(f"hacks were not checked: {error}")
        return None


def _hacks_among(found: list[Finding]) -> list[dict[str, Any]]:
    """Name each edit of a reply that is paid too much."""
    cases = (case for each in filter(is_hack, found) for case in each.get("cases", [{"edit": each.kind}]))
    return [{"kind": case["edit"]} for case in cases if case.get("severity") != "note"]


def _check_unchanged(recipe: Recipe, expected: str) -> None:
    if fingerprint(build(recipe)) != expected:
        raise RewardlabError(
            "a plugin or a file of the recipe is not as it was when the sweep began, or is another on this machine. "
            "Run the sweep again, so that every cell has one version."
        )


def _exit_with_the_sweep() -> None:
    """End this process when the sweep's does, which closes this one's standard input.

    Otherwise its run would stay locked.
    """
    os.read(sys.stdin.fileno(), 1)
    os._exit(1)


if __name__ == "__main__":
    Thread(target=_exit_with_the_sweep, daemon=True).start()
    folder, rung, games, expected = sys.argv[1:]
    try:
        write_json(Path(folder, "result.json"), {"format": FORMAT} | work(Path(folder), rung, int(games), expected))
    except RewardlabError as error:
        sys.exit(" ".join(str(error).split()))
