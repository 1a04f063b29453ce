"""Train one learner for each seed in parallel, and summarise their results."""

from contextlib import ExitStack, nullcontext
from pathlib import Path
from statistics import fmean
from tempfile import TemporaryDirectory
from typing import Any

from rewardlab.api.faults import at
from rewardlab.base.errors import UserError, excerpt
from rewardlab.base.files import write_json
from rewardlab.base.stats import ci95
from rewardlab.base.terminal import silence
from rewardlab.boards import make_boards
from rewardlab.models.student import Student, check_learner
from rewardlab.processes.pool import each, workers
from rewardlab.recipe import BaseLab, Recipe, build
from rewardlab.recipe.sources import written_out
from rewardlab.recipe.stored import store_recipe
from rewardlab.rehearse.loop import train
from rewardlab.rehearse.measures import measure
from rewardlab.results import FORMAT, Rehearsal
from rewardlab.rollout import RULES, game_seeds, play_games, summarise
from rewardlab.rollout.hidden import warn_of_hidden_state
from rewardlab.rollout.layouts import with_paid_layout
from rewardlab.runlog.rehearsals import RehearsalFolder

MOST_REPLIES_A_STEP = 2**22
CAVEAT = (
    "A small learner trains on far more groups than a run does. "
    "Its figures say what this reward can teach, and do not predict a language model's."
)


def rehearse(recipe: Recipe, out: str | Path | None = None) -> Rehearsal:
    """Train a learner for each of the seeds `seed`, `seed + 1` and so on, and save them in the empty folder `out`."""
    with at(recipe.name), ExitStack() as held:
        recipe = checked(recipe)
        if out is None:
            return _rehearse(recipe, None)
        recipe = written_out(recipe, Path(held.enter_context(TemporaryDirectory())))
        held.enter_context((folder := RehearsalFolder(Path(out))).filling())
        store_recipe(recipe, folder.path)
        write_json(folder.result_file, result := _rehearse(recipe, folder))
        return result


def checked(recipe: Recipe) -> Recipe:
    """Return the recipe with its defaults filled in. Raise UserError if it cannot be rehearsed."""
    lab = build(recipe)
    lab.needs_a_game("`rehearse`")
    boards, size = recipe.rehearse.boards_per_step, recipe.train.num_generations
    if boards * size > MOST_REPLIES_A_STEP:
        raise UserError(
            f"rehearse.boards_per_step: {boards:,} groups of {size:,} are more than the limit of "
            f"{MOST_REPLIES_A_STEP:,} replies a step. Set it to {MOST_REPLIES_A_STEP // size} or less."
        )
    check_learner(lab)
    _start_of(lab)
    return with_paid_layout(lab).recipe


def _start_of(lab: BaseLab) -> Path | None:
    if lab.recipe.start_from is None:
        return None
    with at("start_from"):
        folder, ours = (
            RehearsalFolder.existing(lab.recipe.start_from),
            lab.recipe.rehearse.learner.model_dump(mode="json"),
        )
        theirs = folder.result()["learner"]
        for key in (key for key in ours if key in theirs and ours[key] != theirs[key]):
            raise UserError(
                f"rehearse.learner.{key} is {excerpt(theirs[key])} in {folder.path}, and {excerpt(ours[key])} here."
            )
        return folder.saved_for(lab)


def _rehearse(recipe: Recipe, folder: RehearsalFolder | None) -> Rehearsal:
    count = recipe.rehearse.seeds
    labs = [build(recipe.model_copy(update={"seed": (recipe.seed + index) % 2**32})) for index in range(count)]
    # Three learners sharing two cores finish sooner than two and then one.
    jobs = count if count < 2 * workers() else workers()
    # A worker keeps the working folder that it started in.
    folder = folder and RehearsalFolder(folder.path.resolve())
    seeds = list(each(_learn, [(lab, folder, index % jobs == 0) for index, lab in enumerate(labs)], jobs=jobs))
    gains = [seed["gain"] for seed in seeds if seed["gain"] is not None]
    scores = [seed["mean_score"] for seed in seeds]
    sees_images = labs[0].learner.func.sees == "images"  # type: ignore[attr-defined]
    return Rehearsal(
        format=FORMAT,
        kind="rehearse",
        name=recipe.name,
        recipe=recipe.to_data(),
        learner=recipe.rehearse.learner.model_dump(mode="json"),
        actions=list(labs[0].game.actions),
        scaling=recipe.train.scaling,
        seeds=seeds,
        gain=fmean(gains) if gains else None,
        gain_ci95=ci95(gains),
        mean_score=fmean(scores),
        ci95=ci95(scores),
        illegal="next",
        rule=RULES["next"],
        illegal_rate=fmean(seed["illegal_rate"] for seed in seeds),
        random=summarise(play_games(labs[0], "random", game_seeds(recipe.seed, "games", recipe.rehearse.games))),
        caveat=CAVEAT,
        hidden_state=None if sees_images else warn_of_hidden_state(labs[0], "This learner"),
    )


def _learn(task: tuple[BaseLab, RehearsalFolder | None, bool]) -> dict[str, Any]:
    """Train the learner of one seed. When several train at once, only one shows a progress bar."""
    lab, folder, shown = task
    with nullcontext() if shown else silence():
        boards, student = make_boards(lab), Student(lab, _start_of(lab))
        training = train(student, boards)
        if folder:
            student.save(folder.learner(lab.recipe.seed))
        return {"seed": lab.recipe.seed, **measure(student, boards.test), **training}
