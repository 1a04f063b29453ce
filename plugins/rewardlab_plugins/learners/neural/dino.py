"""A frozen DINOv2 (Oquab et al., 2023) as the encoder of windows."""

from collections.abc import Sequence

import torch
from cachetools import LRUCache
from PIL import Image
from torch import Tensor

from rewardlab import UserError, device
from rewardlab_plugins.learners.neural.windows import Encoded, Windows

PATCH = 14
WINDOWS_CACHED, IMAGES_A_BATCH = 50_000, 256
MEAN, SPREAD = torch.tensor([[0.485, 0.456, 0.406], [0.229, 0.224, 0.225]]) * 255  # ImageNet's, as it was trained.


class Dino(Windows):
    def __init__(self, grid: int, name: str, by_window: bool) -> None:
        from transformers import AutoConfig, Dinov2Model  # Slow to import, and `jepa` may not need it.

        from rewardlab import fetching

        super().__init__(grid, 2 * PATCH if by_window else PATCH)
        with fetching(name, "rehearse.learner.model"):
            if (
                config := AutoConfig.from_pretrained(name, use_kernels=False)
            ).model_type != "dinov2" or config.patch_size != PATCH:
                raise UserError(f"rehearse.learner.model: {name} is no DINOv2 model with patches of {PATCH} pixels.")
            self._model = Dinov2Model.from_pretrained(name, use_kernels=False).to(device()).eval()
        self._by_window, self._cache = by_window, LRUCache[bytes, Tensor](WINDOWS_CACHED)

    def __call__(self, images: Sequence[Image.Image]) -> Encoded:
        if self._by_window:
            return super().__call__(images)
        patches = self._tokens(torch.from_numpy(self.scaled(images)))[:, 1:].flatten(0, 1)
        return Encoded(patches, torch.arange(len(patches)).view(-1, self.grid, self.grid))

    def features(self, windows: list[bytes]) -> Tensor:
        found = {window: self._cache[window] for window in windows if window in self._cache}
        if new := [window for window in windows if window not in found]:
            pixels = torch.frombuffer(bytearray().join(new), dtype=torch.uint8).view(-1, self.side, self.side, 3)
            found |= {window: tokens.mean(0) for window, tokens in zip(new, self._tokens(pixels), strict=True)}
            self._cache.update({window: found[window] for window in new})
        return torch.stack([found[window] for window in windows])

    @torch.no_grad()
    def _tokens(self, pixels: Tensor) -> Tensor:
        batches = ((pixels - MEAN) / SPREAD).permute(0, 3, 1, 2).split(IMAGES_A_BATCH)
        return torch.cat([self._model(batch.to(device())).last_hidden_state for batch in batches])
