"""A Llama-like decoder's forward pass over a layout, through the model's own projections and norms."""

from collections.abc import Sequence
from functools import partial
from operator import call
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import scaled_dot_product_attention
from torch.utils.checkpoint import checkpoint

from rewardlab.models.layout import NONE, Block, Layout
from rewardlab.models.tape import Project

# On a CPU, attention over up to this many keys is faster written out. Beyond it, the scores take too much memory.
FEW_KEYS = 512


class KeyValueCache:
    """The keys and values of every node so far, in each layer."""

    def __init__(self) -> None:
        self.nodes, self._layers = 0, dict[int, Tensor]()

    def extended(self, layer: int, new: Tensor) -> Tensor:
        kept, end = self._layers.get(layer, new[:0]), self.nodes + len(new)
        if end > len(kept):
            self._layers[layer] = kept = torch.cat([kept[: self.nodes], new.new_empty(end, *new.shape[1:])])
        kept[self.nodes : end] = new
        return kept


def decode(
    decoder: Any, hidden: Tensor, layout: Layout, project: Project = call, cache: KeyValueCache | None = None
) -> Tensor:
    """Return the final states of the layout's outputs, from the embeddings of its nodes.

    `project` applies a linear layer.
    """
    positions = torch.from_numpy(layout.positions).to(hidden.device)
    cos, sin = decoder.rotary_emb(hidden, positions if len(positions) == 1 else positions[:, None])
    half = sin.shape[-1] // 2
    turn = cos[0, :, None], torch.cat([-sin[0, :, None, :half], sin[0, :, None, half:]], -1)
    blocks = [_Attention(block, hidden) for block in layout.blocks]
    for number, layer in enumerate(decoder.layers):
        # No layer follows the last, so there the nodes that predict nothing give only their keys and values.
        attending = blocks if layer is not decoder.layers[-1] else [_Attention(layout.outputs, hidden)]
        step = partial(_layer, layer, project, attending, turn, partial(cache.extended, number) if cache else None)
        if layer.training and layer.gradient_checkpointing and torch.is_grad_enabled():
            step = partial(checkpoint, step, use_reentrant=False)
        hidden = step(hidden)
    if cache:
        cache.nodes += len(layout.tokens)
    states: Tensor = decoder.norm(hidden)
    return states


class _Attention:
    """A block, on the model's device."""

    def __init__(self, block: Block, like: Tensor) -> None:
        def placed(values: Any) -> Tensor:
            return torch.from_numpy(np.ascontiguousarray(values)).to(like.device)

        real = block.queries.ravel() != NONE
        self.nodes, self._keys = placed(block.queries.ravel()[real]), placed(block.keys.clip(0).ravel())
        self._slots = None if real.all() else placed(np.flatnonzero(real))
        self._visible = placed(block.visible[:, None])
        self._mask = like.new_zeros(self._visible.shape).masked_fill_(~self._visible, torch.finfo(like.dtype).min)

    def __call__(self, queries: Tensor, keys_and_values: Tensor, scale: float) -> Tensor:
        """Compute attention, with a result of shape (nodes, heads, width).

        `keys_and_values` has the key heads first.
        """
        (rows, _, size, _), (_, heads, width) = self._mask.shape, queries.shape
        if self._slots is not None:
            queries = queries.new_zeros(rows * size, heads, width).index_copy(0, self._slots, queries)
        queries = queries.view(rows, size, heads, width).transpose(1, 2)
        gathered = torch.unflatten(keys_and_values.index_select(0, self._keys), 0, (rows, -1))
        keys, values = gathered.transpose(1, 2).chunk(2, 1)
        if queries.is_cpu and keys.shape[2] <= FEW_KEYS:
            stacked = rows, keys.shape[1], -1  # Heads that share their keys are stacked, and the keys never repeated.
            scores = (queries.reshape(*stacked, width) @ keys.mT).view(rows, heads, size, -1)
            weights = torch.add(self._mask, scores, alpha=scale).softmax(-1).to(values.dtype)
            mixed = (weights.view(*stacked, keys.shape[2]) @ values).view(queries.shape)
        else:
            keys, values = (each.repeat_interleave(heads // each.shape[1], 1) for each in (keys, values))
            mixed = scaled_dot_product_attention(queries, keys, values, self._visible, scale=scale)
        mixed = mixed.transpose(1, 2).reshape(rows * size, -1)
        return mixed if self._slots is None else mixed.index_select(0, self._slots)


def _layer(
    layer: Any, project: Project, blocks: Sequence[_Attention], turn: tuple[Tensor, Tensor], keep: Any, hidden: Tensor
) -> Tensor:
    attention, normed = layer.self_attn, layer.input_layernorm(hidden)
    keys = _rotated(_heads(attention, "k", project, normed), *turn)
    keys_and_values = torch.cat([keys, _heads(attention, "v", project, normed).to(keys.dtype)], 1)
    if keep:
        keys_and_values = keep(keys_and_values)
    sizes = [len(block.nodes) for block in blocks]
    if sum(sizes) < len(hidden):
        hidden, normed, cos, sin = (each.index_select(0, blocks[0].nodes) for each in (hidden, normed, *turn))
        turn = cos, sin
    queries = torch.split(_rotated(_heads(attention, "q", project, normed), *turn), sizes)
    mixed = [block(own, keys_and_values, attention.scaling) for block, own in zip(blocks, queries, strict=True)]
    hidden = hidden + project(attention.o_proj, torch.cat(mixed))
    mlp, normed = layer.mlp, layer.post_attention_layernorm(hidden)
    return hidden + project(mlp.down_proj, mlp.act_fn(project(mlp.gate_proj, normed)) * project(mlp.up_proj, normed))


def _heads(attention: Any, kind: str, project: Project, normed: Tensor) -> Tensor:
    """Project to the queries, keys or values, split by head. Qwen3 also normalises each head."""
    heads = project(getattr(attention, f"{kind}_proj"), normed).view(len(normed), -1, attention.head_dim)
    norm = attention._modules.get(f"{kind}_norm")
    return norm(heads) if norm else heads


def _rotated(heads: Tensor, cos: Tensor, signed_sin: Tensor) -> Tensor:
    return torch.addcmul(heads * cos, heads.roll(heads.shape[-1] // 2, -1), signed_sin)
