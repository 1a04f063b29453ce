"""The same results as `Plain`, with each image, prompt and common start of replies computed once."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import accumulate
from math import ceil
from typing import Any
from unittest.mock import patch

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn.functional import pad
from torch.nn.utils.rnn import pad_sequence
from transformers import TopKLogitsWarper, TopPLogitsWarper

from rewardlab.models.attention import use_tree_attention
from rewardlab.models.calibration import Calibration
from rewardlab.models.codec import Codec
from rewardlab.models.lora import fuse_adapters
from rewardlab.models.narrowing import narrowed
from rewardlab.models.plain import Tokens
from rewardlab.models.prompt_cache import Encoded, PromptCache
from rewardlab.models.tree import ROOT, Tree
from rewardlab.parallel import chunked
from rewardlab.prompts import View

# Attention costs the square of a tree's size, and each tree repeats the prompts' common start. So boards are spread
# over trees of about so many times that start, within these bounds.
STARTS_A_TREE, LEAST_TREE_TOKENS, TREE_TOKENS = 24, 64, 512
SHAPE_UNITS = {"cuda": 128}  # cuDNN's attention builds a plan for each new shape.


@dataclass
class _Pack:
    """A tree, and for each node its token and its position. `predictors` has the nodes that predict each reply."""

    tree: Tree = field(default_factory=Tree)
    tokens: list[int] = field(default_factory=list)
    positions: list[NDArray[np.int64]] = field(default_factory=list)
    predictors: dict[int, list[int]] = field(default_factory=dict)

    def grow(self, node: int, keys: Tokens, tokens: Tokens, positions: NDArray[np.int64]) -> list[int]:
        size, path = len(self.tree), self.tree.extend(node, keys)
        first_new = len(path) - (len(self.tree) - size)
        self.tokens += tokens[first_new:]
        self.positions.append(positions[:, first_new:])
        return path


class Shared:
    def __init__(self, codec: Codec, model: Any) -> None:
        self.model, self.base = model, model.get_base_model()
        self.cache = PromptCache(codec, self.base)
        self.calibration: Calibration | None = None
        self._image_token = getattr(codec.config, "image_token_id", -1)
        self._padding = codec.tokenizer.pad_token_id
        if not codec.lab.recipe.continual.rate:  # Renewal watches what passes between LoRA's two layers.
            fuse_adapters(model)
        use_tree_attention(self.base.get_decoder())

    def logits(
        self, module: Any, views: Sequence[View], replies: Sequence[Tokens], among: list[int] | None = None
    ) -> tuple[Tensor, list[list[int]]]:
        by_view: dict[View, dict[int, Tokens]] = {}
        for row, (view, reply) in enumerate(zip(views, replies, strict=True)):
            by_view.setdefault(view, {})[row] = reply[:-1]
        boards = [(self.cache[view], fed) for view, fed in by_view.items()]
        packs = [self._pack(part) for part in chunked(boards, self._boards_a_tree(boards))]
        unit = SHAPE_UNITS.get(self.base.device.type, 1)
        size = ceil(max(len(pack.tree) for pack in packs) / unit) * unit
        wanted: dict[int, int] = {}
        rows = {
            row: [wanted.setdefault(number * size + node, len(wanted)) for node in nodes]
            for number, pack in enumerate(packs)
            for row, nodes in pack.predictors.items()
        }
        tokens = [pack.tokens + [self._padding] * (size - len(pack.tree)) for pack in packs]
        embeddings = self._embed(tokens, [prompt for prompt, _ in boards])
        positions = np.zeros((len(packs[0].positions[0]), len(packs), size), np.int64)
        for number, pack in enumerate(packs):
            positions[:, number, : len(pack.tree)] = np.hstack(pack.positions)
        visible = torch.from_numpy(np.stack([pack.tree.visibility(size) for pack in packs])).to(embeddings.device)
        mask = embeddings.new_zeros(visible.shape).masked_fill_(~visible, torch.finfo(embeddings.dtype).min)
        with narrowed(self.base, torch.tensor(list(wanted), device=embeddings.device), among):
            output = module(
                inputs_embeds=embeddings,
                position_ids=self._position_ids(torch.from_numpy(positions)),
                attention_mask=mask[:, None],
                use_cache=False,
            )
        return output.logits[0], [rows[row] for row in range(len(views))]

    def states(
        self, module: Any, views: Sequence[View], replies: Sequence[Tokens]
    ) -> tuple[Tensor, list[list[int]], Any]:
        """As `logits`, but before the head, which comes too. Those of a whole vocabulary would fill a GPU."""
        head = self.base.get_output_embeddings()
        with patch.object(head, "forward", torch.nn.Identity().forward):
            states, rows = self.logits(module, views, replies)
        return states.to(head.weight.dtype), rows, head

    def image_tokens(self, prompts: Sequence[Encoded]) -> Tensor | None:
        """A piece that comes more than once, as a cell's token does, is standardised once."""
        pieces = [piece for prompt in prompts for piece in self.cache.features(prompt)]
        if not pieces:
            return None
        distinct = list({id(piece): piece for piece in pieces}.values())
        tokens = torch.cat(distinct).to(self.base.device)
        if self.calibration:
            tokens = self.calibration.standardised(tokens).to(tokens.dtype)
        ends = accumulate(piece.shape[0] for piece in distinct)
        rows = {id(piece): range(end - piece.shape[0], end) for piece, end in zip(distinct, ends, strict=True)}
        return tokens[torch.from_numpy(np.array([row for piece in pieces for row in rows[id(piece)]]))]

    def generate(self, views: Sequence[View], config: Any) -> list[list[int]]:
        """Sample replies. Those that agree so far share a row of the batch, and finished ones leave it."""
        distinct = list(dict.fromkeys(views))
        prompts = [self.cache[view] for view in distinct]
        embeddings = [self._embed([prompt.tokens], [prompt])[0] for prompt in prompts]
        inputs = pad_sequence(embeddings, batch_first=True, padding_side="left")
        mask = pad_sequence([torch.ones(len(each)) for each in embeddings], True, padding_side="left").bool()
        places = [torch.from_numpy(prompt.positions.T) for prompt in prompts]
        positions = pad_sequence(places, batch_first=True, padding_side="left").permute(2, 0, 1)
        replies: list[list[int]] = [[] for _ in views]
        row_of = {reply: distinct.index(view) for reply, view in enumerate(views)}
        cache = None
        for _ in range(config.max_new_tokens):
            output = self.model(
                inputs_embeds=inputs,
                position_ids=self._position_ids(positions),
                attention_mask=mask.to(inputs.device),
                cache=cache,
                use_cache=True,
                logits_to_keep=1,
            )
            drawn = dict(zip(row_of, _draw(output.logits[:, -1], list(row_of.values()), config), strict=True))
            for reply, token in drawn.items():
                replies[reply].append(token)
            branches: dict[tuple[int, int], int] = {}
            row_of = {
                reply: branches.setdefault((row_of[reply], token), len(branches))
                for reply, token in drawn.items()
                if token not in config.eos_token_id
            }
            if not row_of:
                break
            parents, tokens = map(list, zip(*branches, strict=True))
            cache = output.cache
            if parents != list(range(len(mask))):
                cache.batch_select_indices(torch.tensor(parents, device=inputs.device))
            inputs = self._embed([[token] for token in tokens])
            mask = pad(mask[parents], (0, 1), value=True)
            positions = (positions[:, parents].amax((0, 2)) + 1)[None, :, None].expand(len(positions), -1, -1)
        return replies

    def _boards_a_tree(self, boards: Sequence[tuple[Encoded, dict[int, Tokens]]]) -> int:
        pairs = enumerate(zip(boards[0][0].tokens, boards[-1][0].tokens, strict=False))
        start = next((at for at, (ours, theirs) in pairs if ours != theirs or ours == self._image_token), 0)
        tokens = sum(len(prompt.tokens) - start + sum(map(len, fed.values())) for prompt, fed in boards)
        return ceil(len(boards) / ceil(tokens / min(TREE_TOKENS, max(LEAST_TREE_TOKENS, STARTS_A_TREE * start))))

    def _pack(self, boards: Sequence[tuple[Encoded, dict[int, Tokens]]]) -> _Pack:
        pack = _Pack()
        for number, (prompt, replies) in enumerate(boards):
            keys = [~number if token == self._image_token else token for token in prompt.tokens]
            end = pack.grow(ROOT, keys, prompt.tokens, prompt.positions)[-1]
            for row, reply in replies.items():
                pack.predictors[row] = [end]
                if reply:
                    places = np.tile(prompt.positions.max() + 1 + np.arange(len(reply)), (len(prompt.positions), 1))
                    # Marked, so that an image token which a reply holds is not taken for the prompt's.
                    pack.predictors[row] += pack.grow(end, reply, [~token for token in reply], places)
        return pack

    def _embed(self, tokens: Sequence[Tokens], prompts: Sequence[Encoded] = ()) -> Tensor:
        """With the prompts' images in place of the image tokens, in order. `~token` is never an image's."""
        ids = torch.tensor(tokens, device=self.base.device)
        vectors: Tensor = self.base.get_input_embeddings()(torch.where(ids < 0, ~ids, ids))
        if (features := self.image_tokens(prompts)) is None:
            return vectors
        return vectors.index_put((ids == self._image_token,), features.to(vectors.dtype))

    def _position_ids(self, positions: Tensor) -> Tensor:
        return (positions[0] if len(positions) == 1 else positions).to(self.base.device)


def _draw(logits: Tensor, rows: list[int], config: Any) -> list[int]:
    """A token for each entry of `rows`, from that row's logits."""
    scores = logits.float()
    scores[:, config.suppress_tokens or []] = -torch.inf
    if not config.do_sample:
        return scores.argmax(-1)[rows].tolist()
    scores = scores / config.temperature
    if config.top_k:
        scores = TopKLogitsWarper(config.top_k)(None, scores)
    if config.top_p < 1:
        scores = TopPLogitsWarper(config.top_p)(None, scores)
    # By the inverse CDF: torch.multinomial draws a random number for every word of the vocabulary.
    cumulative = scores.softmax(-1).cumsum(-1, dtype=torch.float64)[rows]
    draws = torch.rand(len(rows), 1, dtype=torch.float64, device=scores.device) * cumulative[:, -1:]
    return torch.searchsorted(cumulative, draws, right=True)[:, 0].tolist()
