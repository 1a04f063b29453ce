"""PEFT's LoRA layer in fewer operations. The weights, their names and the saved adapter stay PEFT's."""

from functools import partial
from typing import Any

import torch
from peft.tuners.lora import Linear, LoraLayer
from torch import Tensor
from torch.nn.functional import linear

FEW_ROWS = 32


def fuse_adapters(model: Any) -> None:
    """Give LoRA layers a faster forward pass than PEFT's, which copies each input to float32.

    Quantised layers keep PEFT's.
    """
    for layer in model.modules():
        if type(layer) is Linear:
            layer.forward = partial(_forward, layer, layer.base_layer)


def is_fused(layer: Any) -> bool:
    return getattr(layer.forward, "func", None) is _forward


def components(model: Any) -> list[tuple[Any, Any]]:
    """List the two linear layers of each LoRA adapter.

    The units between them are what continual backpropagation renews.
    """
    layers = (layer for layer in model.modules() if isinstance(layer, LoraLayer))
    return [(layer.lora_A["default"], layer.lora_B["default"]) for layer in layers]


def _product(rows: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
    """Compute `linear(rows, weight, bias)`.

    For a few rows on a CPU, putting the weights first is over twice as fast.
    """
    if bias is None and rows.is_cpu and rows.dtype == torch.float32 and 1 < len(rows) <= FEW_ROWS:
        return (weight @ rows.T).T.contiguous()
    return linear(rows, weight, bias)


def _forward(layer: Any, base: Any, inputs: Tensor, known: Tensor | None = None) -> Tensor:
    """Run a LoRA layer. If its outputs are `known` from generation, reuse them and only prepare their gradient."""
    if layer.disable_adapters:
        return linear(inputs, base.weight, base.bias)
    [name] = layer.active_adapters
    rows = inputs.flatten(0, -2).to(base.weight.dtype)
    adapter = layer.lora_A[name].weight, layer.lora_B[name].weight, base, layer.scaling[name], known
    outputs: Tensor = _Adapted.apply(rows, *adapter) if torch.is_grad_enabled() else _adapted(rows, *adapter)[0]
    return outputs if inputs.dim() == 2 else outputs.view(*inputs.shape[:-1], -1)


def _adapted(
    rows: Tensor, down: Tensor, up: Tensor, base: Any, scale: float, known: Tensor | None
) -> tuple[Tensor, Tensor]:
    """Return a LoRA layer's output, and the scaled values between the adapter's two layers."""
    narrow = linear(rows, down.to(rows.dtype)).mul_(scale)
    if known is not None:
        return known.detach(), narrow
    return _product(rows, base.weight, base.bias).addmm_(narrow, up.to(narrow.dtype).T), narrow


class _Adapted(torch.autograd.Function):
    """The adapter's weights stay in float32, and are multiplied in the frozen layer's precision."""

    @staticmethod
    def forward(
        context: Any, rows: Tensor, down: Tensor, up: Tensor, base: Any, scale: float, known: Tensor | None
    ) -> Tensor:
        outputs, narrow = _adapted(rows, down, up, base, scale, known)
        context.save_for_backward(rows, narrow, down, up)
        context.weight, context.scale = base.weight, scale
        return outputs

    @staticmethod
    def backward(context: Any, slope: Tensor) -> tuple[Tensor | None, ...]:
        rows, narrow, down, up = (each.to(slope.dtype) for each in context.saved_tensors)
        narrow_slope = (slope @ up).mul_(context.scale)
        row_slope = (slope @ context.weight).addmm_(narrow_slope, down) if context.needs_input_grad[0] else None
        return row_slope, narrow_slope.T @ rows, slope.T @ narrow, None, None, None
