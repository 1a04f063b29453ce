"""The package's public functions. Each makes its cheap checks before torch loads."""

from contextlib import ExitStack
from pathlib import Path
from typing import Any

from rewardlab.api.luck import luck
from rewardlab.boards import make_boards
from rewardlab.play import Responder
from rewardlab.recipe import Lab, Recipe, build
from rewardlab.recipe.schema import Train
from rewardlab.recipe.validation import at
from rewardlab.runlog import RunFolder
from rewardlab.terminal import note
from rewardlab.training.processes import on_main, process_count
from rewardlab.training.schedule import Schedule

# Names a folder in which runs share a frozen tower's outputs.
FEATURES_VARIABLE = "REWARDLAB_FEATURE_CACHE"


def validate(recipe: Recipe) -> dict[str, Any]:
    """Check what `run` would refuse before it needs boards or a model. Returns the resolved recipe."""
    with at(recipe.name):
        Schedule(recipe.train, process_count()).check()
        if recipe.train.trl or recipe.train.optim != Train().optim:
            from rewardlab.training.settings import trl_config

            trl_config(recipe, Path("unused"))
    return recipe.to_data()


def run(recipe: Recipe, out: str | Path | None = None, *, resume: bool = False) -> dict[str, Any]:
    """Train with GRPO in the folder `out` (by default under runs/). Returns the summary and its `folder`."""
    lab = build(recipe)
    validate(lab.recipe)
    with ExitStack() as held:

        def claim() -> tuple[RunFolder, dict[str, Any] | None]:
            folder = RunFolder(Path(out)) if out else RunFolder.default(recipe.name, resume=resume)
            held.enter_context(folder.claimed(lab.recipe, resume=resume))
            return folder, folder.summary()

        folder, summary = on_main(claim)
        if summary and summary["steps"] == recipe.train.steps:
            note(f"{folder.path}: this run has already finished.")
        else:
            with at(recipe.name):
                boards = make_boards(lab)
            from rewardlab.training.runner import train

            summary = train(lab, boards, folder, resume=resume)
    return summary | {"folder": str(folder.path)}


def load_player(lab: Lab, adapter: Path | None, *, greedy: bool = False) -> Responder:
    """The recipe's model as a player of full games, trained if there is an adapter."""
    from rewardlab.training.policy import Policy, seed_sampling

    policy = Policy.load(lab, adapter)
    seed_sampling(luck(lab.recipe.seed, "play"))
    return lambda views: policy.replies(views, greedy=greedy)
