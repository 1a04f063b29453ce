"""Start a recipe's learner, show it boards, and use its answers as a policy."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from safetensors import SafetensorError
from safetensors.numpy import load_file, save

from rewardlab.api.faults import game_faults
from rewardlab.api.learner import Learner, Setup
from rewardlab.api.luck import luck, lucks
from rewardlab.base.errors import PluginError, RewardlabError, UserError, describe, excerpt
from rewardlab.base.files import replacing
from rewardlab.processes.pool import chunked
from rewardlab.recipe import BaseLab
from rewardlab.recipe.prompts import View, render
from rewardlab.rollout import Answer, Policy
from rewardlab.rollout.players import example_views
from rewardlab.scoring.actions import Mask
from rewardlab.scoring.advantages import Floats

WEIGHTS_FILE = "weights.safetensors"
BOARDS_A_BATCH = 1024
_RULED_OUT = -1e30  # Finite, so that its probability of 0 times it is 0.


def check_learner(lab: BaseLab) -> None:
    kind: Any = lab.learner.func
    name = lab.recipe.rehearse.learner.use
    if kind.sees == "images" and isinstance(render(lab, View(lab.game.initial(0), 0)), str):
        raise UserError(
            f"rehearse.learner: {name} learns from images, and the renderer {lab.recipe.renderer.use} gives text."
        )
    if lab.recipe.continual.rate and not kind.renews:
        raise UserError(f"continual.rate: the learner {name} has no units to renew. Use a neural one, such as conv.")


class Student:
    def __init__(self, lab: BaseLab, saved: Path | None = None) -> None:
        check_learner(lab)
        self.lab, recipe = lab, lab.recipe
        self.sees_images = lab.learner.func.sees == "images"  # type: ignore[attr-defined]
        assert recipe.rehearse.learning_rate
        setup = Setup(
            actions=len(lab.game.actions),
            seed=luck(recipe.seed, "learner"),
            learning_rate=recipe.rehearse.learning_rate,
            examples=self.shown(example_views(lab, "examples", 64)),
            game=None if self.sees_images else lab.game,
            continual=recipe.continual.model_dump(),
        )
        with self.faults():
            self.learner: Learner = lab.learner(setup)
        if saved:
            self._restore(saved / WEIGHTS_FILE)

    def shown(self, views: Sequence[View]) -> Sequence[Any]:
        return [render(self.lab, view) if self.sees_images else view.state for view in views]

    def seen(self, states: Sequence[Any], seeds: NDArray[np.int64]) -> Sequence[Any]:
        """Return what the learner sees of the states.

        Images are drawn with derived seeds, so they cannot reveal random events.
        """
        if not self.sees_images:
            return states
        return self.shown(list(map(View, states, lucks(seeds, np.ones_like(seeds)).tolist())))

    def checked(self, logits: Any, boards: int) -> Floats:
        shape = boards, len(self.lab.game.actions)
        if np.shape(logits) != shape:
            raise self.fault(f"gave logits of the shape {np.shape(logits)}, not {shape}: {excerpt(logits, 80)}")
        if not np.isfinite(values := np.asarray(logits, np.float64)).all():
            raise self.fault("gave logits that are not finite. Lower rehearse.learning_rate.")
        return values

    def policy(self, *, greedy: bool = True) -> Policy:
        def answer(views: Sequence[View]) -> list[Answer]:
            with self.faults():
                logits = self.checked(self.learner.logits(self.shown(views)), len(views))
            rng, log_probs = np.random.default_rng(views[0].seed), log_softmax(logits)
            picks = likeliest(log_probs + (0 if greedy else rng.gumbel(size=logits.shape)), rng).tolist()
            return [
                Answer(actions[pick], None, row) for pick, row in zip(picks, np.exp(log_probs).tolist(), strict=True)
            ]

        actions = self.lab.game.actions
        return lambda views: [each for batch in chunked(views, BOARDS_A_BATCH) for each in answer(batch)]

    def save(self, folder: Path) -> None:
        with self.faults():
            weights = {name: np.array(values, order="C") for name, values in self.learner.weights().items()}
        folder.mkdir()
        with replacing(folder / WEIGHTS_FILE) as draft:
            draft.write_bytes(save(weights))

    @contextmanager
    def faults(self) -> Iterator[None]:
        try:
            with game_faults():
                yield
        except RewardlabError:
            raise
        except Exception as error:
            raise self.fault(f"raised {describe(error)}") from error

    def fault(self, what: str) -> PluginError:
        return PluginError(f"learner {self.lab.recipe.rehearse.learner.use} {what}")

    def _restore(self, path: Path) -> None:
        try:
            weights = load_file(path)
        except (OSError, SafetensorError) as error:
            raise UserError(f"{path}: missing or damaged ({error}).") from None
        with self.faults():
            self.learner.restore(weights)


def log_softmax(logits: Floats, allowed: Mask | bool = True) -> Floats:
    shifted = np.asfortranarray(np.where(allowed, logits, _RULED_OUT))  # Sums along short rows are slow in C's order.
    shifted -= shifted.max(1, keepdims=True)
    result: Floats = shifted - np.log(np.exp(shifted).sum(1, keepdims=True))
    return result


def likeliest(log_probs: Floats, rng: np.random.Generator) -> NDArray[np.int64]:
    """Pick the likeliest action of each row.

    Ties are broken at random, since a fixed order would itself be a strategy.
    """
    jitter = rng.random(log_probs.shape)
    firsts: NDArray[np.int64] = np.where(log_probs == log_probs.max(1, keepdims=True), jitter, -1).argmax(1)
    return firsts
