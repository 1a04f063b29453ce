"""One cell, in a process of its own, so that even its running out of memory loses no other cell."""

import os
import sys
from pathlib import Path
from threading import Thread
from typing import Any

from rewardlab.audit import audit
from rewardlab.errors import RewardlabError
from rewardlab.evaluation import evaluate
from rewardlab.files import write_json
from rewardlab.recipe import load_recipe
from rewardlab.rehearse import rehearse
from rewardlab.training import run

FORMAT = 1


def work(folder: Path, rung: str, games: int) -> dict[str, Any]:
    recipe = load_recipe(folder / "recipe.yaml")
    if rung == "audit":
        [result] = audit(recipe)
        return {"score": result["follower"]["mean_score"], "audit": result}
    if rung == "rehearse":
        rehearsal = rehearse(recipe)
        return {"score": rehearsal.mean_score, "gain": rehearsal.gain, "rehearse": rehearsal}
    summary = run(recipe, folder / "run", resume=True)
    played = (
        evaluate(folder / "run", games=games, greedy=recipe.eval.greedy, illegal=recipe.eval.illegal) if games else None
    )
    score = played["players"]["trained"]["mean_score"] if played else None
    return {"score": score, "gain": summary["after"]["gain"], "run": summary, "eval": played}


def _exit_with_the_sweep() -> None:
    """The sweep holds our standard input open. If it is killed, we must not keep our run locked."""
    os.read(sys.stdin.fileno(), 1)
    os._exit(1)


if __name__ == "__main__":
    Thread(target=_exit_with_the_sweep, daemon=True).start()
    folder = Path(sys.argv[1])
    try:
        write_json(folder / "result.json", {"format": FORMAT} | work(folder, sys.argv[2], int(sys.argv[3])))
    except RewardlabError as error:
        sys.exit(" ".join(str(error).split()))
