"""A forward pass that ends with only the nodes that predict something, and only the logits that are asked for."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any
from unittest.mock import patch

from torch import Tensor
from torch.nn.functional import linear


@contextmanager
def narrowed(base: Any, nodes: Tensor, among: list[int] | None) -> Iterator[None]:
    """`nodes` count through all the rows of the batch. The logits come as one row of them."""
    head, last = base.get_output_embeddings(), base.get_decoder().layers[-1]
    # A checkpointed layer runs again in the backward pass, and must then do the very same.
    whole = last.training and last.gradient_checkpointing
    with (
        patch.object(last, "forward", partial(_after, last.forward, nodes) if whole else partial(_layer, last, nodes)),
        patch.object(head, "forward", head.forward if among is None else partial(_head, head, among)),
    ):
        yield


def _layer(layer: Any, nodes: Tensor, hidden: Tensor, **options: Any) -> Any:
    """No layer follows, so the other nodes give only their keys and values."""
    attention = layer.self_attn
    with (
        patch.object(attention.q_proj, "forward", partial(_in_place, attention.q_proj.forward, nodes)),
        patch.object(attention.o_proj, "forward", partial(_before, attention.o_proj.forward, nodes)),
    ):
        rows = _rows(hidden, nodes) + attention(hidden_states=layer.input_layernorm(hidden), **options)[0]
    return rows + layer.mlp(layer.post_attention_layernorm(rows))


def _head(head: Any, among: list[int], rows: Tensor) -> Tensor:
    """In float32, where close actions do not tie."""
    return linear(rows.float(), head.weight[among].float(), None if head.bias is None else head.bias[among].float())


def _rows(hidden: Tensor, nodes: Tensor) -> Tensor:
    return hidden.flatten(0, 1).index_select(0, nodes)[None]


def _before(forward: Callable[..., Tensor], nodes: Tensor, hidden: Tensor) -> Tensor:
    return forward(_rows(hidden, nodes))


def _after(forward: Callable[..., Tensor], nodes: Tensor, *inputs: Any, **options: Any) -> Tensor:
    return _rows(forward(*inputs, **options), nodes)


def _in_place(forward: Callable[..., Tensor], nodes: Tensor, hidden: Tensor) -> Tensor:
    """Zero at the other nodes."""
    rows, (trees, size) = _before(forward, nodes, hidden)[0], hidden.shape[:2]
    return rows.new_zeros(trees * size, rows.shape[1]).index_copy_(0, nodes, rows).view(trees, size, -1)
