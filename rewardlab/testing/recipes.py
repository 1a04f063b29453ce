"""The checks of all that a recipe uses."""

from typing import Any

from rewardlab.base.terminal import progress
from rewardlab.recipe import Recipe, build
from rewardlab.recipe.schema import Claims, Rehearse
from rewardlab.results.findings import Finding
from rewardlab.testing.check import Check
from rewardlab.testing.games import game_checks, renderer_checks
from rewardlab.testing.learners import learner_checks
from rewardlab.testing.rewards import reward_checks, term_as_reward
from rewardlab.testing.tasks import task_checks

_NOT_FOR_NOISY = ("-deterministic", "-independent_of_batch")


def recipe_checks(recipe: Recipe) -> list[Check]:
    """Return the checks of the game, the renderer, each reward with the claims of `check`, and any chosen learner."""
    lab = build(recipe)
    if lab.recipe.task:
        checks = task_checks(lab.problem_set.task, name=lab.plugins[0].name)
    else:
        checks = game_checks(lab.game, name=lab.plugins[0].name)
        checks += renderer_checks(
            lambda _, state, seed: lab.renderer(state, seed), lab.game, name=lab.recipe.renderer.use
        )
    for term, label in enumerate(lab.labels):
        claims = dict(recipe.check.get(label, Claims()))
        own, reward = reward_checks(term_as_reward(lab, term), lab.game, name=label, **claims), lab.rewards[term]
        own = [check for check in own if not (reward.noisy and str(check).endswith(_NOT_FOR_NOISY))]
        checks += [check.for_a_costly_reward() for check in own] if reward.costly else own
    if lab.recipe.rehearse.learner.use != Rehearse().learner.use:
        checks += learner_checks(recipe)
    return checks


def check_recipe(recipe: Recipe) -> list[dict[str, Any]]:
    """Run `recipe_checks`. Each result has the `check`'s id, and its `failure` and `finding` or None."""
    checks, results = recipe_checks(recipe), []
    with progress("Checking", len(checks)) as advance:
        for check in checks:
            failure = check.failure()
            finding = Finding("failed_check", str(check), failure) if failure else None
            results.append({"check": str(check), "failure": failure, "finding": finding})
            advance(status=str(check))
    return results
