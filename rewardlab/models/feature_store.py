"""A frozen tower's outputs on disk, so that runs on the same boards encode them once between them."""

import os
from collections.abc import Callable, Iterable
from contextlib import suppress
from hashlib import sha256
from pathlib import Path
from typing import Any

import torch
from safetensors import SafetensorError
from safetensors.torch import load_file, save_file
from torch import Tensor

from rewardlab.base.files import make_folder

STORE_BYTES = 4 * 2**30


class FeatureStore:
    """A disk cache of a vision tower's outputs.

    Its keys hash the tower's weights and the pixels, so no entry can be stale.
    """

    def __init__(self, folder: Path, base: Any) -> None:
        make_folder(folder)
        language = {*base.get_decoder().parameters(), *base.get_output_embeddings().parameters()}
        tower = _digest(weight for weight in base.parameters() if weight not in language)
        self._folder, self._prefix = folder, f"{base.device.type}-{tower[:16]}"
        self._room = STORE_BYTES - sum(path.stat().st_size for path in folder.glob("*.safetensors"))

    def fetch(self, pixels: dict[str, Tensor], compute: Callable[[], Tensor]) -> Tensor:
        path = self._folder / f"{self._prefix}-{_digest(pixels.values())[:32]}.safetensors"
        with suppress(OSError, SafetensorError):
            return load_file(path)["features"].clone()
        features = compute()
        self._room -= features.nbytes
        if self._room > 0:
            with suppress(OSError, SafetensorError):  # A full disk loses only the saving of time.
                draft = path.with_suffix(f".{os.getpid()}")
                save_file({"features": features.contiguous()}, draft)
                draft.replace(path)
        return features


def _digest(tensors: Iterable[Tensor]) -> str:
    digest = sha256()
    for tensor in tensors:
        digest.update(tensor.detach().cpu().contiguous().view(torch.uint8).numpy().data)
    return digest.hexdigest()
