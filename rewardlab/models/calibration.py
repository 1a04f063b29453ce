"""What `model.standardise` subtracts and divides by. It is measured before training, and saved with the adapter."""

from dataclasses import dataclass
from pathlib import Path
from typing import Self

from safetensors.torch import load_file, save_file
from torch import Tensor

from rewardlab.errors import UserError
from rewardlab.prompts import View
from rewardlab.recipe import BaseLab
from rewardlab.rollout import episodes, game_seeds

FILE = "calibration.safetensors"
BOARDS = 32


@dataclass(frozen=True)
class Calibration:
    token_mean: Tensor
    token_spread: Tensor
    action_logits: Tensor

    @classmethod
    def load(cls, folder: Path) -> Self:
        if not (folder / FILE).is_file():
            raise UserError(f"model.standardise: {folder} has no {FILE}, so it was trained without this option.")
        return cls(**load_file(folder / FILE))

    def save(self, folder: Path) -> None:
        save_file(vars(self), folder / FILE)

    def standardised(self, tokens: Tensor) -> Tensor:
        return (tokens.float() - self.token_mean.to(tokens.device)) / self.token_spread.item()


def calibration_views(lab: BaseLab) -> list[View]:
    """A board from each of some random games of their own."""
    seeds = game_seeds(lab.recipe.seed, "standardise", BOARDS)
    games = episodes(lab, "random", seeds)
    return [View(game.states[seed % len(game.states)], seed) for seed, game in zip(seeds, games, strict=True)]
