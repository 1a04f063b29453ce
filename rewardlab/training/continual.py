"""Continual backpropagation on an adapter, whose units are the components of its rank."""

from functools import partial
from pathlib import Path
from typing import Any

from safetensors.torch import load_file, save_file
from transformers import TrainerCallback

from rewardlab.api.luck import luck
from rewardlab.models.lora import components
from rewardlab.models.model import LanguageModel
from rewardlab.models.renewal import Renewal

FILE = "renewal.safetensors"


class LoraRenewal(TrainerCallback):  # type: ignore[misc]
    def __init__(self, model: LanguageModel, accelerator: Any) -> None:
        self._seed, self._pooled = model.lab.recipe.seed, partial(accelerator.reduce, reduction="mean")
        self._renewal = Renewal(components(model.network), model.lab.recipe.continual.model_dump())

    def on_optimizer_step(self, _: Any, state: Any, *__: Any, optimizer: Any, **___: Any) -> None:
        self._renewal.step([optimizer], luck(self._seed, "renewal", state.global_step), self._pooled)

    def save(self, checkpoint: Path) -> None:
        save_file(self._renewal.state_dict(), checkpoint / FILE)

    def restore(self, checkpoint: Path) -> None:
        self._renewal.load_state_dict(load_file(checkpoint / FILE))
