"""Each board's prompt, preprocessed once and, under a frozen tower, encoded once."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, replace
from operator import attrgetter
from pathlib import Path
from typing import Any

import numpy as np
import torch
from cachetools import LRUCache
from numpy.typing import NDArray
from torch import Tensor

from rewardlab.models import FEATURES_VARIABLE
from rewardlab.models.cells import CellTower
from rewardlab.models.codec import Codec
from rewardlab.models.feature_store import FeatureStore
from rewardlab.models.support import QWEN_VL_MODELS
from rewardlab.recipe.prompts import Picture, View

CACHE_BYTES = 2**30
IMAGE = -1  # Stands for an image's token, so that no reply can hold one.


@dataclass(frozen=True)
class Encoded:
    """A tokenized prompt, with its image in one cached form.

    `positions` has one row, or three for Qwen's rotary embedding.

    Under `model.tower_by_cell`, `features` has a piece for each cell, and `cells` has their keys.
    """

    tokens: list[int]
    positions: NDArray[np.int64]
    pixels: dict[str, Tensor]
    features: Sequence[Tensor] = ()
    cells: Sequence[int] = ()

    @property
    def size(self) -> int:
        features = len(self.features) * self.features[0].nbytes if self.features else 0
        return 64 * len(self.tokens) + features + sum(tensor.nbytes for tensor in self.pixels.values())


class PromptCache(LRUCache[View, Encoded]):
    """A cache of the most recently used prompts, limited to a number of bytes of main memory."""

    def __init__(self, codec: Codec, base: Any, limit: int = CACHE_BYTES) -> None:
        super().__init__(limit, attrgetter("size"))
        self._codec, self._base, settings = codec, base, codec.lab.recipe.model
        folder = os.getenv(FEATURES_VARIABLE) if settings.freeze_tower and not settings.tower_by_cell else None
        self._store = FeatureStore(Path(folder), base) if folder else None
        self._cells = CellTower(base) if settings.tower_by_cell else None
        self._any_board: Encoded | None = None

    def __missing__(self, view: View) -> Encoded:
        self[view] = prompt = self._encode(view, self._codec.picture(view))
        return prompt

    def features(self, prompt: Encoded) -> Sequence[Tensor]:
        """Return the image tokens' embeddings, in pieces. A tower in training computes them anew every time."""
        return [self._tower(prompt.pixels)] if prompt.pixels else prompt.features

    def _encode(self, view: View, picture: Picture) -> Encoded:
        if self._cells and not isinstance(picture, str):
            # The text is the same on every board, and the processor would cost more than all the rest.
            self._any_board = self._any_board or replace(self._preprocess(view, picture), pixels={})
            cells, tokens = self._cells.tokens(picture, lambda: self._preprocess(view, picture).pixels["pixel_values"])
            return Encoded(self._any_board.tokens, self._any_board.positions, {}, tokens, cells)
        prompt = self._preprocess(view, picture)
        if not prompt.pixels or not self._codec.lab.recipe.model.freeze_tower:
            return prompt

        def compute() -> Tensor:
            with torch.no_grad():
                return self._tower(prompt.pixels).cpu()

        features = self._store.fetch(prompt.pixels, compute) if self._store else compute()
        return replace(prompt, pixels={}, features=[features])

    def _preprocess(self, view: View, picture: Picture) -> Encoded:
        inputs = self._codec.encode([view], [picture])
        tokens = inputs["input_ids"]
        pixels = {
            key: inputs[key] for key in ("pixel_values", "pixel_attention_mask", "image_grid_thw") if key in inputs
        }
        positions = torch.arange(tokens.shape[1])[None]
        if pixels and self._codec.config.model_type in QWEN_VL_MODELS:
            grid = inputs["image_grid_thw"]
            positions = self._base.model.get_rope_index(tokens, inputs["mm_token_type_ids"], grid)[0][:, 0]
        images = tokens == getattr(self._codec.config, "image_token_id", IMAGE)
        return Encoded(tokens.masked_fill(images, IMAGE)[0].tolist(), positions.numpy(), pixels)

    def _tower(self, pixels: dict[str, Tensor]) -> Tensor:
        # One image a call: rounding then never depends on a batch's other images, so a resumed run is exact.
        inputs = {key: value.to(self._base.device) for key, value in pixels.items()}
        features: Tensor = self._base.get_image_features(**inputs, return_dict=True).pooler_output[0]
        return features
