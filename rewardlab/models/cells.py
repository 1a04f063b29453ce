"""Run SmolVLM's frozen vision tower on each image token's window separately, so that equal windows are encoded once.

The connector makes one token of each square of patches. Seen alone, with its own position embeddings, that window
gives a token that depends only on its pixels and its place. On a grid of tiles a few hundred such tokens cover every
board, so the tower soon costs nothing.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from PIL import Image
from torch import Tensor
from xxhash import xxh3_128_intdigest

CACHED_TOKENS = 100_000


class CellTower:
    def __init__(self, base: Any) -> None:
        self._tower, self._connector = base.model.vision_model, base.model.connector
        self._patches = base.config.scale_factor  # Along a window's side.
        self._window = self._patches * base.config.vision_config.patch_size
        self._tokens: dict[int, Tensor] = {}

    def tokens(self, picture: Image.Image, pixel_values: Callable[[], Tensor]) -> tuple[list[int], list[Tensor]]:
        """Return a cache key and an image token for each window of a picture.

        Only new windows go through the vision tower.
        """
        count = picture.width // self._window
        lines = np.frombuffer(picture.tobytes("raw", "RGBX"), f"V{4 * self._window}")
        windows = lines.reshape(count, self._window, count).swapaxes(1, 2).copy().reshape(count**2, -1)
        keys = [xxh3_128_intdigest(window.data, seed=place) for place, window in enumerate(windows.view(np.uint8))]
        try:
            return keys, [self._tokens[key] for key in keys]
        except KeyError:
            self._encode(keys, self._patches_by_window(pixel_values(), count))
            return keys, [self._tokens[key] for key in keys]

    @torch.no_grad()
    def _encode(self, keys: list[int], patches: Tensor) -> None:
        if len(self._tokens) > CACHED_TOKENS:
            self._tokens.clear()
        # One window a call: rounding then never depends on what else was new, so a resumed run is exact.
        for key, window in zip(keys, patches, strict=True):
            if key not in self._tokens:
                hidden = self._tower.encoder(inputs_embeds=window[None]).last_hidden_state
                self._tokens[key] = self._connector(self._tower.post_layernorm(hidden))[0].cpu()

    @torch.no_grad()
    def _patches_by_window(self, pixel_values: Tensor, count: int) -> Tensor:
        image, side = pixel_values[0].to(self._tower.device, self._tower.dtype), count * self._patches
        patches: Tensor = self._tower.embeddings(image, image.new_ones((1, side, side), dtype=torch.bool))
        grid = patches.view(count, self._patches, count, self._patches, -1)
        return grid.transpose(1, 2).reshape(count**2, self._patches**2, -1)
