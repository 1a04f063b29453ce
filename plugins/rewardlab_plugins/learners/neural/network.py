"""What the neural learners share: standardised windows in, logits out, and a step of Muon."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from itertools import pairwise
from typing import Any

import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from rewardlab import Lesson, Muon, Renewal, Setup, device, luck
from rewardlab_plugins.learners.neural.windows import Encoded, Windows

ADAM_SHARE = 0.3  # Of the learning rate, for the biases and the layers at either end.


class Network(nn.Module, ABC):
    centre: Tensor
    spread: Tensor

    def __init__(self, setup: Setup, windows: Windows, width: int) -> None:
        super().__init__()
        self._setup, self._windows, self._steps = setup, windows, 0
        features = windows(setup.examples).features
        self.register_buffer("centre", features.mean(0))
        self.register_buffer("spread", (features - self.centre).square().mean().sqrt().clamp(min=1e-3))
        with torch.random.fork_rng([]):
            torch.default_generator.manual_seed(setup.seed)
            chains = self.build(features.shape[1], windows.grid, width, setup.actions)
        self.to(device())
        hidden = [layer.weight for chain in chains for layer in chain[1:-1]]
        others = [weight for weight in self.parameters() if all(weight is not each for each in hidden)]
        self._optimizers = Muon(hidden, 0), torch.optim.Adam(others, betas=(0.9, 0.99), fused=True)
        # Saved with the weights, so that a unit's age and utility carry over `start_from`.
        self.renewal = Renewal([pair for chain in chains for pair in pairwise(chain)], setup.continual)

    @abstractmethod
    def build(self, features: int, grid: int, width: int, actions: int) -> list[list[nn.Linear]]:
        """Make the layers, and return them in chains. Each layer's units feed the next layer alone."""

    @abstractmethod
    def forward(self, encoded: Encoded) -> Tensor:
        """Return the logits of the actions for each board."""

    def losses(self, lesson: Lesson) -> Tensor:
        return self.policy_loss(self(self.encode(lesson.seen)), lesson)

    def policy_loss(self, logits: Tensor, lesson: Lesson) -> Tensor:
        slope = torch.from_numpy(lesson.slope(logits.detach().cpu().numpy())).to(logits)
        return -(logits * slope).sum(1).mean()

    def encode(self, images: Sequence[Any]) -> Encoded:
        features, rows = (part.to(self.centre.device) for part in self._windows(images))
        return Encoded((features - self.centre) / self.spread, rows)

    @torch.no_grad()
    def logits(self, images: Sequence[Any]) -> NDArray[Any]:
        logits: Tensor = self(self.encode(images))
        return logits.cpu().numpy()

    def learn(self, lesson: Lesson) -> None:
        """Take one optimizer step. The learning rate falls linearly to nearly zero over the rehearsal."""
        torch.autograd.backward(self.losses(lesson))
        rate = self._setup.learning_rate * (1 - 0.99 * lesson.progress)
        for optimizer, share in zip(self._optimizers, (1, ADAM_SHARE), strict=True):
            optimizer.param_groups[0]["lr"] = rate * share
            optimizer.step()
            optimizer.zero_grad()
        self._steps += 1
        self.renewal.step(self._optimizers, luck(self._setup.seed, self._steps))

    def weights(self) -> Mapping[str, NDArray[Any]]:
        return {name: values.cpu().numpy() for name, values in self.state_dict().items()}

    def restore(self, weights: Mapping[str, NDArray[Any]]) -> None:
        self.load_state_dict({name: torch.tensor(values) for name, values in weights.items()})


def squares(grid: Tensor) -> Tensor:
    """Concatenate the channels of each 2×2 square, so that a linear layer acts as a quick convolution."""
    return torch.cat([grid[:, :-1, :-1], grid[:, :-1, 1:], grid[:, 1:, :-1], grid[:, 1:, 1:]], -1)
