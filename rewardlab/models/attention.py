"""Attention over a small tree, written out. On a CPU, PyTorch's fused kernel takes five times as long in bfloat16."""

from typing import Any

import torch
from torch import Tensor
from transformers import AttentionInterface, AttentionMaskInterface
from transformers.integrations.sdpa_attention import sdpa_attention_forward
from transformers.masking_utils import sdpa_mask

NAME = "rewardlab_tree"
MOST_TOKENS = 512  # Beyond this, the scores kept for the backward pass would cost too much memory.


def use_tree_attention(decoder: Any) -> None:
    AttentionInterface.register(NAME, _attend)
    AttentionMaskInterface.register(NAME, sdpa_mask)
    if decoder.device.type == "cpu":
        decoder.config._attn_implementation = NAME


def _attend(layer: Any, query: Tensor, key: Tensor, value: Tensor, mask: Tensor | None, **options: Any) -> Any:
    if mask is None or not mask.is_floating_point() or key.shape[2] > MOST_TOKENS or options.get("dropout"):
        return sdpa_attention_forward(layer, query, key, value, mask, **options)
    trees, heads, nodes, width = query.shape
    # Heads that share their keys are stacked, so that the keys are never repeated.
    stacked = trees, key.shape[1], -1
    scores = (query.reshape(*stacked, width) @ key.mT).view(trees, heads, nodes, -1)
    weights = torch.add(mask, scores, alpha=options["scaling"]).softmax(-1)
    return (weights.view(*stacked, key.shape[2]) @ value).view(query.shape).transpose(1, 2).contiguous(), None
