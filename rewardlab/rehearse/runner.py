"""Several learners in parallel, and what they agree on."""

from contextlib import nullcontext
from statistics import fmean
from typing import Any

from rewardlab.api.faults import at
from rewardlab.errors import UserError
from rewardlab.parallel import each, workers
from rewardlab.recipe import BaseLab, Recipe, build
from rewardlab.rehearse.learner import learn
from rewardlab.results import Rehearsal
from rewardlab.rollout import RULES, game_seeds, play_games, summarise
from rewardlab.stats import ci95
from rewardlab.terminal import silence

FORMAT = 1
MOST_REPLIES_A_STEP = 2**22
CAVEAT = (
    "A table policy reads the board exactly and trains on far more groups than a run does. "
    "Its figures say what this reward can teach, and do not predict a language model's."
)


def rehearse(recipe: Recipe) -> Rehearsal:
    """Train a learner for each of the seeds `seed`, `seed + 1` and so on, each on its own boards."""
    count, boards, size = recipe.rehearse.seeds, recipe.rehearse.boards_per_step, recipe.train.num_generations
    if boards * size > MOST_REPLIES_A_STEP:
        raise UserError(
            f"{recipe.name}: rehearse.boards_per_step: {boards:,} groups of {size:,} are more than the limit of "
            f"{MOST_REPLIES_A_STEP:,} replies a step. Set it to {MOST_REPLIES_A_STEP // size} or less."
        )
    labs = [build(recipe.model_copy(update={"seed": (recipe.seed + index) % 2**32})) for index in range(count)]
    # Three learners sharing two cores finish sooner than two and then one.
    jobs = count if count < 2 * workers() else workers()
    with at(recipe.name):
        seeds = list(each(_learn, [(lab, index % jobs == 0) for index, lab in enumerate(labs)], jobs=jobs))
    gains = [seed["gain"] for seed in seeds if seed["gain"] is not None]
    scores = [seed["mean_score"] for seed in seeds]
    return Rehearsal(
        format=FORMAT,
        kind="rehearse",
        name=recipe.name,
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
    )


def _learn(task: tuple[BaseLab, bool]) -> dict[str, Any]:
    """Of the learners that run at once, one shows its progress for all."""
    lab, shown = task
    with nullcontext() if shown else silence():
        return learn(lab)
