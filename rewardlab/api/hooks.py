"""The hooks. Each returns a mapping from the name used in recipes to the plugin."""

from collections.abc import Callable, Mapping
from typing import Any, TypeVar

import pluggy

hookspec = pluggy.HookspecMarker("rewardlab")
hookimpl = pluggy.HookimplMarker("rewardlab")

Offer = Mapping[str, Callable[..., Any]]
Marked = TypeVar("Marked", bound=Callable[..., Any])


@hookspec
def rewardlab_rewards() -> Offer:
    """Offer rewards: functions from a `Turn` to a number, or to None for "does not apply"; or callable classes."""
    raise NotImplementedError


@hookspec
def rewardlab_games() -> Offer:
    """Offer games: subclasses of `Game`."""
    raise NotImplementedError


@hookspec
def rewardlab_renderers() -> Offer:
    """Offer renderers: functions from a game, a state and a seed to a PIL image or text."""
    raise NotImplementedError


@hookspec
def rewardlab_learners() -> Offer:
    """Offer learners for rehearsal: subclasses of `Learner`."""
    raise NotImplementedError


@hookspec
def rewardlab_tasks() -> Offer:
    """Offer tasks: subclasses of `Task`."""
    raise NotImplementedError


@hookspec
def rewardlab_reasoners() -> Offer:
    """Offer reasoners, which write true reasoning for the warm-up and check a model's: subclasses of `Reasoner`."""
    raise NotImplementedError


@hookspec
def rewardlab_relations() -> Offer:
    """Offer relations for every audit: functions from a `Seed` to the `Edit`s of its reply whose effect is known."""
    raise NotImplementedError


def for_game(name: str) -> Callable[[Marked], Marked]:
    """Mark a reward, renderer or learner as made for one game, so that other recipes refuse it. `task` is any task."""

    def mark(plugin: Marked) -> Marked:
        plugin.rewardlab_game = str(name)  # type: ignore[attr-defined]
        return plugin

    return mark


def group_reward(reward: Marked) -> Marked:
    """Mark a reward as one that takes all the turns of a group at once, and returns a value for each."""
    reward.rewardlab_group = True  # type: ignore[attr-defined]
    return reward


def batch_reward(reward: Marked) -> Marked:
    """Mark a reward as one that takes many turns at once, for speed. Each value must depend on its own turn alone."""
    reward.rewardlab_batch = True  # type: ignore[attr-defined]
    return reward


def costly_reward(reward: Marked) -> Marked:
    """Mark a reward as slow or expensive. An audit asks it about `audit.budget` replies at most.

    If it takes one turn, it is called from several threads at once.
    """
    reward.rewardlab_costly = True  # type: ignore[attr-defined]
    return reward


def noisy_reward(reward: Marked) -> Marked:
    """Mark a reward as one that may pay the same reply differently, so that an audit does not call that a fault."""
    reward.rewardlab_noisy = True  # type: ignore[attr-defined]
    return reward


def name_of(plugin: Any, default: str | None = None) -> str:
    """Return the name of a function, a class or a `partial`. For an object, return `default` or its class's name."""
    return str(getattr(getattr(plugin, "func", plugin), "__name__", default or type(plugin).__name__))


def marks_of(reward: Any) -> set[str]:
    """List the marks that decorators such as `costly_reward` have put on a function, a class or a `partial`."""
    reward = getattr(reward, "func", reward)
    marks = ("group", "batch", "costly", "noisy")
    return {mark for mark in marks for each in (reward, reward.__call__) if getattr(each, f"rewardlab_{mark}", False)}
