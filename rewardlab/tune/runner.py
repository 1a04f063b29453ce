"""Tune a recipe's reward, measure the result on games that the search did not see, and write it as a recipe."""

import os
from collections.abc import Collection, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from statistics import fmean
from typing import Any

import numpy as np

from rewardlab.api.faults import at
from rewardlab.base.errors import RewardFault, UserError
from rewardlab.base.files import check_new_file, write_text
from rewardlab.base.stats import ci95
from rewardlab.base.terminal import progress, warn
from rewardlab.processes.guard import in_guarded_process
from rewardlab.recipe import BaseLab, Recipe, build
from rewardlab.recipe.paths import with_files
from rewardlab.recipe.shown import without_defaults
from rewardlab.recipe.yaml_text import dump_yaml
from rewardlab.results import FORMAT, Tuning
from rewardlab.results.ranking import side_of_zero
from rewardlab.results.tuning import conclusion
from rewardlab.rollout import game_seeds, summarise
from rewardlab.rollout.greedy import greedy_games, with_weights, without_term
from rewardlab.rollout.hidden import warn_of_hidden_state
from rewardlab.rollout.layouts import with_paid_layout
from rewardlab.rollout.match import Outcome
from rewardlab.scoring import weights_at
from rewardlab.scoring.actions import Mask
from rewardlab.scoring.advantages import Floats
from rewardlab.tune.candidates import Candidate, example_boards, spreads, unusable, with_candidates
from rewardlab.tune.search import Search


def tune(
    recipe: Recipe, candidates: Sequence[Candidate] = (), *, out: str | Path | None = None, force: bool = False
) -> Tuning:
    """Search for better terms and weights. If they clearly score more than the recipe's, write them to `out`.

    A candidate is a reward plugin's name, `file.py:function` in a trainer's convention, or a function of a `Turn`.
    """
    if out:
        check_new_file(Path(out), ".yaml", force=force)
        if any(map(callable, candidates)) or any(term.in_memory for term in recipe.rewards.values()):
            raise UserError("a recipe's file cannot name a reward in memory. Make it a plugin, or do not give `out`.")
    result, tuned = in_guarded_process(partial(_tune, recipe, candidates, Path(out or "tuned.yaml")))
    if out and result.better:
        write_text(Path(out), f"# Written by `rewardlab tune` from {recipe.name!r}.\n{dump_yaml(tuned)}")
        result["file"] = str(out)
    return result


def _tune(recipe: Recipe, candidates: Sequence[Candidate], out: Path) -> tuple[Tuning, dict[str, Any]]:
    with at(recipe.name):
        lab = build(with_candidates(recipe, candidates))
        boards = example_boards(lab)
        left_out = unusable(lab, boards)
        while True:
            for label, reason in left_out.items():
                if label in lab.labels:
                    warn(f"`{label}` is left out, as {reason}.")
            usable = _only(lab.recipe, [label for label in lab.labels if label not in left_out])
            try:
                lab = with_paid_layout(build(usable))
                spread = spreads(lab, boards)
                weights = _search(lab, spread)
                result = _measured(lab, recipe, weights, spread > 0, left_out)
                return result, _as_file(_tuned(lab.recipe, recipe, weights, spread > 0), out)
            except RewardFault as fault:  # On a board that the trial did not reach.
                left_out[fault.label] = f"it {fault.what.removesuffix('.')}"


def _search(lab: BaseLab, spread: Floats) -> Floats:
    """Return the best weights found. A term that pays all legal moves alike, as a format term does, keeps its own."""
    given, searched = weights_at(lab.recipe, 0.0), spread > 0
    if not searched.any():
        raise UserError("no term pays one legal move more than another. Name candidates that do, with --with.")
    units = np.where(given + weights_at(lab.recipe, 1.0) < 0, -1, 1) * np.divide(
        1, spread, where=searched, out=np.zeros_like(spread)
    )
    with progress("Tuning", lab.recipe.tune.rounds + int(searched.sum())) as advance:
        search = Search(lab, np.where(searched, 0, given), units, advance)
        strengths = search.pruned(search.best_strengths())
    # The moves' pay varies as much as it did, so that the format terms keep their share.
    size = float(np.linalg.norm(given * spread)) or 1.0
    weights = search.weights(strengths * size / (float(np.linalg.norm(strengths)) or 1.0))
    return np.where(searched, [float(f"{weight:.2g}") for weight in weights], given)


def _measured(lab: BaseLab, given: Recipe, weights: Floats, searched: Mask, left_out: dict[str, str]) -> Tuning:
    """Play the same new games with the recipe's weights, with the tuned ones, and with those less each term."""
    was, seeds = weights_at(lab.recipe, 0.0), game_seeds(given.seed, "games", given.tune.test_games)
    used = np.flatnonzero(searched & (weights != 0)).tolist()
    shorter = [without_term(weights, term) for term in used]
    before, after, *without = greedy_games(lab, [was, weights, *shorter], seeds)
    adds = {term: _lead(after, games) for term, games in zip(used, without, strict=True)}
    lead, interval = _lead(after, before)
    result = Tuning(
        format=FORMAT,
        kind="tune",
        name=given.name,
        recipe=given.to_data(),
        conclusion="",
        better=side_of_zero(interval) > 0,
        before=summarise(before),
        after=summarise(after),
        lead=lead,
        lead_ci95=interval,
        terms={
            label: {"was": float(was[term]), "weight": float(weights[term])}
            | dict(zip(("adds", "adds_ci95"), adds.get(term, (None, None)), strict=True))
            for term, label in enumerate(lab.labels)
        },
        left_out=left_out,
        hidden_state=warn_of_hidden_state(replace(lab, recipe=with_weights(lab.recipe, weights)), "The greedy player"),
        file=None,
    )
    result["conclusion"] = conclusion(result)
    return result


def _tuned(recipe: Recipe, given: Recipe, weights: Floats, searched: Mask) -> Recipe:
    """Keep the searched terms that have a weight, and the recipe's other terms as they were, schedules included."""
    terms = zip(with_weights(recipe, weights).rewards.items(), searched, strict=True)
    rewards = {
        label: term if is_searched else recipe.rewards[label]
        for (label, term), is_searched in terms
        if (term.weight if is_searched else label in given.rewards)
    }
    # Normalising each term first would undo the weights.
    train = recipe.train.model_copy(update={"multi_objective_aggregation": "sum_then_normalize"})
    return _only(recipe.model_copy(update={"rewards": rewards, "train": train}), rewards)


def _lead(ours: Sequence[Outcome], theirs: Sequence[Outcome]) -> tuple[float, list[float] | None]:
    leads = [one.score - other.score for one, other in zip(ours, theirs, strict=True)]
    return fmean(leads), ci95(leads)


def _only(recipe: Recipe, labels: Collection[str]) -> Recipe:
    if not labels:
        raise UserError("every term is left out, so there is nothing to tune.")
    rewards = {label: term for label, term in recipe.rewards.items() if label in labels}
    claims = {label: claims for label, claims in recipe.check.items() if label in labels}
    return recipe.model_copy(update={"rewards": rewards, "check": claims})


def _as_file(recipe: Recipe, out: Path) -> dict[str, Any]:
    """Return a whole recipe without its defaults, and with paths that start from the folder of `out`."""
    data = with_files(recipe, lambda path: Path(os.path.relpath(path, out.parent)).as_posix())
    for label, term in data["rewards"].items():
        data["rewards"][label] = {key: value for key, value in term.items() if (key, value) != ("use", label)}
    return without_defaults(data)
