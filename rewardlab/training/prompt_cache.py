"""Each board's prompt, preprocessed once and, under a frozen tower, encoded once."""

import os
from collections import OrderedDict
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from rewardlab.prompts import View
from rewardlab.training.codec import QWEN_VL_MODELS, Codec
from rewardlab.training.entry import FEATURES_VARIABLE
from rewardlab.training.feature_store import FeatureStore

CACHE_BYTES = 2**30


@dataclass(frozen=True)
class Encoded:
    """`positions` has one row, or three under Qwen's rotary scheme. Of the image, one form is kept."""

    tokens: list[int]
    positions: Tensor
    pixels: dict[str, Tensor]
    features: Tensor | None

    @property
    def size(self) -> int:
        tensors = [self.positions, *self.pixels.values(), self.features]
        return 40 * len(self.tokens) + sum(tensor.nbytes for tensor in tensors if tensor is not None)


class PromptCache:
    """Keeps the most recently used prompts, up to a number of bytes in main memory."""

    def __init__(self, codec: Codec, base: Any, limit: int = CACHE_BYTES) -> None:
        self._codec, self._base, self._limit = codec, base, limit
        self._entries: OrderedDict[View, Encoded] = OrderedDict()
        self.size = 0
        folder = os.getenv(FEATURES_VARIABLE) if codec.lab.recipe.model.freeze_tower else None
        self._store = FeatureStore(Path(folder), base) if folder else None

    def __getitem__(self, view: View) -> Encoded:
        if view not in self._entries:
            self._entries[view] = self._encode(view)
            self.size += self._entries[view].size
        self._entries.move_to_end(view)
        while self.size > self._limit and len(self._entries) > 1:
            self.size -= self._entries.popitem(last=False)[1].size
        return self._entries[view]

    def features(self, prompt: Encoded) -> Tensor | None:
        """The image tokens' embeddings. A tower in training computes them anew every time."""
        if prompt.pixels:
            return self._tower(prompt.pixels)
        return None if prompt.features is None else prompt.features.to(self._base.device)

    def _encode(self, view: View) -> Encoded:
        inputs = self._codec.encode([view])
        tokens = inputs["input_ids"]
        pixels = {
            key: inputs[key] for key in ("pixel_values", "pixel_attention_mask", "image_grid_thw") if key in inputs
        }
        positions = torch.arange(tokens.shape[1])[None]
        if pixels and self._codec.config.model_type in QWEN_VL_MODELS:
            grid = inputs["image_grid_thw"]
            positions = self._base.model.get_rope_index(tokens, inputs["mm_token_type_ids"], grid)[0][:, 0]
        if not pixels or not self._codec.lab.recipe.model.freeze_tower:
            return Encoded(tokens[0].tolist(), positions, pixels, None)

        def compute() -> Tensor:
            with torch.no_grad():
                return self._tower(pixels).cpu()

        return Encoded(
            tokens[0].tolist(),
            positions,
            {},
            self._store.fetch(pixels, compute) if self._store else compute(),
        )

    def _tower(self, pixels: dict[str, Tensor]) -> Tensor:
        # One image a call: rounding then never depends on a batch's other images, so a resumed run is exact.
        inputs = {key: value.to(self._base.device) for key, value in pixels.items()}
        features: Tensor = self._base.get_image_features(**inputs, return_dict=True).pooler_output[0]
        return features
