"""Continual backpropagation (Dohare et al., 2024): now and then, a layer's least useful unit starts afresh."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import torch
from torch import Tensor, nn


class Renewal(nn.Module):
    """Continual backpropagation: reinitialise the least useful units.

    The units lie between each given pair of linear layers.
    """

    def __init__(self, pairs: Sequence[tuple[nn.Linear, nn.Linear]], settings: Mapping[str, float]) -> None:
        super().__init__()
        self._rate = settings["rate"]
        self.layers = nn.ModuleList(_Units(incoming, outgoing, settings) for incoming, outgoing in pairs)

    def step(self, optimizers: Sequence[Any], seed: int, pooled: Callable[[Tensor], Tensor] = lambda own: own) -> None:
        """Call it after the optimizers' step. `pooled` averages a tensor over the processes."""
        generator = torch.Generator().manual_seed(seed)
        for units in self.layers if self._rate else ():
            assert isinstance(units, _Units)
            units.step(optimizers, generator, pooled)


class _Units(nn.Module):
    utility: Tensor
    age: Tensor
    due: Tensor

    def __init__(self, incoming: nn.Linear, outgoing: nn.Linear, settings: Mapping[str, float]) -> None:
        super().__init__()
        self._pair, self._settings, self._activity = (incoming, outgoing), settings, list[Tensor]()
        for name, shape in (("utility", [incoming.out_features]), ("age", [incoming.out_features]), ("due", [])):
            self.register_buffer(name, torch.zeros(shape, device=incoming.weight.device))
        if settings["rate"]:
            outgoing.register_forward_pre_hook(self._observe)

    def _observe(self, _: nn.Module, inputs: tuple[Tensor, ...]) -> None:
        if torch.is_grad_enabled():
            self._activity.append(inputs[0].detach().reshape(-1, len(self.age)).abs().mean(0).float())

    @torch.no_grad()
    def step(self, optimizers: Sequence[Any], generator: torch.Generator, pooled: Callable[[Tensor], Tensor]) -> None:
        (incoming, outgoing), settings, count = self._pair, self._settings, len(self.age)
        activity = pooled(torch.stack(self._activity or [torch.zeros_like(self.age)]).mean(0))
        self._activity.clear()
        self.utility.lerp_(activity * outgoing.weight.view(-1, count).abs().sum(0), 1 - settings["decay"])
        self.age += 1
        mature = self.age > settings["maturity"]
        self.due += settings["rate"] * mature.sum()
        if not (number := int(self.due)):
            return
        self.due -= number
        # A running mean that began at 0 is too low while a unit is young.
        utility = self.utility / (1 - settings["decay"] ** self.age)
        units = utility.masked_fill(~mature, torch.inf).topk(number, largest=False).indices
        self.utility[units] = self.age[units] = 0
        for weight, by_unit in ((incoming.weight, _rows), (incoming.bias, _rows), (outgoing.weight, _columns)):
            states = [state for optimizer in optimizers for state in optimizer.state.get(weight, {}).values()]
            for values in [] if weight is None else [weight, *states]:
                if torch.is_tensor(values) and values.shape == weight.shape:
                    by_unit(values, count)[units] = 0
        fresh = torch.rand(number, incoming.in_features, generator=generator) * 2 - 1  # As `nn.Linear` and LoRA begin.
        incoming.weight[units] = (fresh / incoming.in_features**0.5).to(incoming.weight)


def _rows(values: Tensor, count: int) -> Tensor:
    return values.view(count, -1)


def _columns(values: Tensor, count: int) -> Tensor:
    return values.view(-1, count).T
