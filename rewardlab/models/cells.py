"""A frozen SmolVLM tower, run on each image token's window alone.

The connector makes one token of each square of patches. Seen alone, with its own position embeddings, that window
gives a token that depends only on its pixels and its place. On a grid of tiles a few hundred such tokens cover every
board, so the tower soon costs nothing.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from cachetools import LRUCache
from PIL import Image
from torch import Tensor
from xxhash import xxh3_128_digest

CACHED_TOKENS = 100_000


class CellTower:
    def __init__(self, base: Any) -> None:
        self._tower, self._connector = base.model.vision_model, base.model.connector
        self._patches = base.config.scale_factor  # Along a window's side.
        self._window = self._patches * base.config.vision_config.patch_size
        self._tokens: LRUCache[tuple[int, bytes], Tensor] = LRUCache(CACHED_TOKENS)

    def tokens(self, picture: Image.Image, pixel_values: Callable[[], Tensor]) -> list[Tensor]:
        """One row for each window, in reading order. The picture is preprocessed only if a window is new."""
        count = picture.width // self._window
        pixels = np.frombuffer(picture.tobytes("raw", "RGBX"), np.uint32)
        windows = pixels.reshape(count, self._window, count, self._window).swapaxes(1, 2).copy()
        keys = [(place, xxh3_128_digest(window.data)) for place, window in enumerate(windows.reshape(count**2, -1))]
        found = {key: self._tokens.get(key) for key in keys}
        if missing := [key for key, token in found.items() if token is None]:
            with torch.no_grad():
                patches = self._patches_by_window(pixel_values(), count)
                # One window a call: rounding then never depends on what else was new, so a resumed run is exact.
                for key in missing:
                    hidden = self._tower.encoder(inputs_embeds=patches[key[0], None]).last_hidden_state
                    found[key] = self._tokens[key] = self._connector(self._tower.post_layernorm(hidden))[0].cpu()
        return [token for token in found.values() if token is not None]

    def _patches_by_window(self, pixel_values: Tensor, count: int) -> Tensor:
        image, side = pixel_values[0].to(self._tower.device, self._tower.dtype), count * self._patches
        patches: Tensor = self._tower.embeddings(image, image.new_ones((1, side, side), dtype=torch.bool))
        grid = patches.view(count, self._patches, count, self._patches, -1)
        return grid.transpose(1, 2).reshape(count**2, self._patches**2, -1)
