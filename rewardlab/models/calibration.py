"""Measure the mean and scale with which `model.standardise` normalises image features, and save them."""

from dataclasses import dataclass
from pathlib import Path
from typing import Self

import torch
from safetensors.torch import load_file, save_file
from torch import Tensor

from rewardlab.base.errors import UserError

FILE = "calibration.safetensors"
# Added to each direction's variance, as a share of the greatest, so that rare directions are not blown up.
VARIANCE_FLOOR = 1e-5


@dataclass(frozen=True)
class Calibration:
    token_mean: Tensor
    whitening: Tensor
    action_logits: Tensor

    @classmethod
    def of_tokens(cls, tokens: Tensor) -> Self:
        """Fit the transform that standardises image tokens.

        Without it, a few directions hold nearly all of their variance.
        """
        mean = tokens.double().mean(0)
        centred = tokens.double() - mean
        variances, directions = torch.linalg.eigh(centred.T.cov())
        whitening = directions * (variances + VARIANCE_FLOOR * variances.max() + 1e-12).rsqrt() @ directions.T
        spread = (centred @ whitening).std().clamp(min=1e-6)
        return cls(mean.float(), (whitening / spread).float().contiguous(), torch.zeros(()))

    @classmethod
    def load(cls, folder: Path) -> Self:
        if not (folder / FILE).is_file():
            raise UserError(f"model.standardise: {folder} has no {FILE}, so it was trained without this option.")
        return cls(**load_file(folder / FILE))

    def save(self, folder: Path) -> None:
        save_file(vars(self), folder / FILE)

    def standardised(self, tokens: Tensor) -> Tensor:
        return (tokens.float() - self.token_mean.to(tokens.device)) @ self.whitening.to(tokens.device)
