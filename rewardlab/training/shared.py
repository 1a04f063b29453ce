"""The same results as `Plain`, with each image, prompt and common start of replies computed once."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import ceil
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import pad
from torch.nn.utils.rnn import pad_sequence
from transformers import TopKLogitsWarper, TopPLogitsWarper

from rewardlab.parallel import chunked
from rewardlab.prompts import View
from rewardlab.training.codec import QWEN_VL_MODELS, SMOL_MODELS, Codec
from rewardlab.training.plain import Tokens
from rewardlab.training.prompt_cache import PromptCache
from rewardlab.training.tree import ROOT, Tree

# Models with causal attention throughout, that take embeddings, positions and a mask as given.
SHARED_MODELS = (*SMOL_MODELS, *QWEN_VL_MODELS, "llama", "qwen2", "qwen3")
# Attention costs the square of a tree's size, so boards are spread over trees of about this many tokens.
TREE_TOKENS = 512


@dataclass(frozen=True)
class _Packed:
    tree: Tree
    embeddings: Tensor
    positions: Tensor
    predictors: dict[int, list[int]]  # For each row of the batch, the node that predicts each token.


class Shared:
    def __init__(self, codec: Codec, model: Any) -> None:
        self.model, self.base = model, model.get_base_model()
        self.cache = PromptCache(codec, self.base)
        self._image_token = getattr(codec.config, "image_token_id", -1)

    def logits(self, module: Any, views: Sequence[View], replies: Sequence[Tokens]) -> tuple[Tensor, list[list[int]]]:
        groups: dict[View, dict[int, Tokens]] = {}
        for row, (view, reply) in enumerate(zip(views, replies, strict=True)):
            groups.setdefault(view, {})[row] = reply[:-1]
        tokens = sum(len(self.cache[view].tokens) + sum(map(len, rows.values())) for view, rows in groups.items())
        boards_a_tree = ceil(len(groups) / ceil(tokens / TREE_TOKENS))
        packs = [self._pack(boards) for boards in chunked(list(groups.items()), boards_a_tree)]
        size = max(len(pack.tree) for pack in packs)
        wanted: dict[int, int] = {}
        rows = {
            row: [wanted.setdefault(number * size + node, len(wanted)) for node in nodes]
            for number, pack in enumerate(packs)
            for row, nodes in pack.predictors.items()
        }
        embeddings = pad_sequence([pack.embeddings for pack in packs], batch_first=True)
        positions = torch.stack([pad(pack.positions, (0, size - len(pack.tree))) for pack in packs], 1)
        visible = torch.from_numpy(np.stack([pack.tree.visibility(size) for pack in packs])).to(embeddings.device)
        mask = embeddings.new_zeros(visible.shape).masked_fill_(~visible, torch.finfo(embeddings.dtype).min)
        # The head is as wide as the vocabulary, so it is given only the nodes that predict something.
        head = self.base.get_output_embeddings()
        with head.register_forward_pre_hook(lambda _, inputs: inputs[0].flatten(0, 1)[None, list(wanted)]):
            output = module(
                inputs_embeds=embeddings,
                position_ids=self._position_ids(positions),
                attention_mask=mask[:, None],
                use_cache=False,
            )
        return output.logits[0], [rows[row] for row in range(len(views))]

    def generate(self, views: Sequence[View], config: Any) -> list[list[int]]:
        """Sample replies. Those that agree so far share a row of the batch, and finished ones leave it."""
        distinct = list(dict.fromkeys(views))
        embeddings = [self._embed_prompt(view) for view in distinct]
        inputs = pad_sequence(embeddings, batch_first=True, padding_side="left")
        mask = pad_sequence([torch.ones(len(each)) for each in embeddings], True, padding_side="left").bool()
        places = [self.cache[view].positions.T for view in distinct]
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
            inputs = self._embed(tokens)[:, None]
            mask = pad(mask[parents], (0, 1), value=True)
            positions = (positions[:, parents].amax((0, 2)) + 1)[None, :, None].expand(len(positions), -1, -1)
        return replies

    def _pack(self, boards: Sequence[tuple[View, dict[int, Tokens]]]) -> _Packed:
        tree, embeddings, positions, predictors = Tree(), [], [], {}

        def grow(node: int, keys: Sequence[Any], vectors: Tensor, places: Tensor) -> list[int]:
            size, path = len(tree), tree.extend(node, keys)
            first_new = len(path) - (len(tree) - size)
            embeddings.append(vectors[first_new:])
            positions.append(places[:, first_new:])
            return path

        for view, replies in boards:
            prompt = self.cache[view]
            keys = [view if token == self._image_token else token for token in prompt.tokens]
            end = grow(ROOT, keys, self._embed_prompt(view), prompt.positions)[-1]
            for row, reply in replies.items():
                predictors[row] = [end]
                if reply:
                    places = prompt.positions.max() + 1 + torch.arange(len(reply))
                    predictors[row] += grow(end, reply, self._embed(reply), places.expand(len(prompt.positions), -1))
        return _Packed(tree, torch.cat(embeddings), torch.cat(positions, 1), predictors)

    def _embed(self, tokens: Tokens) -> Tensor:
        vectors: Tensor = self.base.get_input_embeddings()(torch.tensor(tokens, device=self.base.device))
        return vectors

    def _embed_prompt(self, view: View) -> Tensor:
        prompt = self.cache[view]
        vectors, features = self._embed(prompt.tokens), self.cache.features(prompt)
        if features is None:
            return vectors
        is_image = torch.tensor(prompt.tokens, device=vectors.device) == self._image_token
        return vectors.masked_scatter(is_image[:, None], features.to(vectors.dtype))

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
