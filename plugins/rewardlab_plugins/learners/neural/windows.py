"""Images as a grid of windows. A batch of boards repeats few distinct windows, so each is encoded once."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from PIL import Image
from torch import Tensor


class Encoded(NamedTuple):
    """The features of the distinct windows of some images. `rows[image, y, x]` is a window's row in `features`."""

    features: Tensor
    rows: Tensor


class Windows(ABC):
    """An encoder with nothing to learn."""

    def __init__(self, grid: int, side: int) -> None:
        self.grid, self.side = grid, side

    def __call__(self, images: Sequence[Image.Image]) -> Encoded:
        grid, side = self.grid, self.side
        # With a window's line of pixels as one item, the copy is far quicker.
        lines = self.scaled(images).reshape(len(images), grid, side, grid * side * 3).view(f"V{side * 3}")
        windows = np.ascontiguousarray(lines.swapaxes(2, 3)).view(f"V{side * side * 3}").ravel().tolist()
        known: dict[bytes, int] = {}
        rows = np.array([known.setdefault(window, len(known)) for window in windows]).reshape(-1, grid, grid)
        return Encoded(self.features(list(known)), torch.from_numpy(rows))

    @abstractmethod
    def features(self, windows: list[bytes]) -> Tensor:
        """Return a row of features for each window, which is given as RGB bytes."""

    def scaled(self, images: Sequence[Image.Image]) -> np.ndarray:
        size = (self.grid * self.side,) * 2
        fitted = (image if image.size == size else image.resize(size, Image.Resampling.BOX) for image in images)
        return np.frombuffer(bytearray().join([image.tobytes() for image in fitted]), np.uint8).reshape(-1, *size, 3)


class Pixels(Windows):
    def features(self, windows: list[bytes]) -> Tensor:
        return torch.frombuffer(bytearray().join(windows), dtype=torch.uint8).view(len(windows), -1).float()
