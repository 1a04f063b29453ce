"""Give the same results as `Plain`, while computing each image, prompt and shared prefix of replies only once."""

from collections.abc import Sequence
from functools import partial
from operator import call
from typing import Any

import numpy as np
import torch
from torch import Tensor
from transformers import TopKLogitsWarper, TopPLogitsWarper

from rewardlab.models.calibration import Calibration
from rewardlab.models.codec import Codec
from rewardlab.models.decoder import KeyValueCache, decode
from rewardlab.models.layout import NONE, Layout, lay_out, next_tokens
from rewardlab.models.lora import fuse_adapters
from rewardlab.models.plain import Tokens, logits_among
from rewardlab.models.prompt_cache import IMAGE, Encoded, PromptCache
from rewardlab.models.tape import Project, Tape
from rewardlab.models.vocabulary import SmallVocabulary, Vocabulary
from rewardlab.recipe.prompts import View

SHAPE_UNITS = {"cuda": 128}  # cuDNN's attention builds a plan for each new shape.


class Shared:
    def __init__(self, codec: Codec, model: Any) -> None:
        self.model, self.base = model, model.get_base_model()
        self.cache = PromptCache(codec, self.base)
        self.calibration: Calibration | None = None
        self.vocabulary = (
            SmallVocabulary(self.base, codec.phrases, codec.tokenizer, codec.end_of_turn, codec.prompts_last_token())
            if codec.phrases
            else Vocabulary(self.base)
        )
        self._tape: Tape | None = None
        self._cells_apart = codec.lab.recipe.model.cells_apart
        if not codec.lab.recipe.continual.rate:  # Renewal watches what passes between LoRA's two layers.
            fuse_adapters(model)
        # As the model's `forward`, it gets the trainer's autocast, and its gradients are shared among processes.
        model.forward = partial(decode, self.base.get_decoder())

    def action_logits(self, module: Any, views: Sequence[View], among: list[int]) -> Tensor:
        layout, embeddings = self._laid_out(views, [()] * len(views))
        return logits_among(self.vocabulary.head, module(embeddings, layout), among)

    def states(
        self, module: Any, views: Sequence[View], replies: Sequence[Tokens]
    ) -> tuple[Tensor, list[list[int]], Any]:
        """Return the final hidden states for the replies' tokens.

        The head is applied later, as all logits would fill a GPU.
        """
        by_view: dict[View, list[Tokens]] = {}
        for view, reply in zip(views, replies, strict=True):
            by_view.setdefault(view, []).append(reply)
        layout, embeddings = self._laid_out(list(by_view), list(by_view.values()))
        rows = dict(zip(by_view, map(iter, layout.predictors), strict=True))
        project: Project = call
        if self._tape and torch.is_grad_enabled():
            tape, self._tape = self._tape, None
            project = tape.replay(layout, by_view) if tape.covers(by_view) else call
        return module(embeddings, layout, project), [next(rows[view]) for view in views], self.vocabulary

    def image_tokens(self, prompts: Sequence[Encoded]) -> Tensor | None:
        pieces = [piece for prompt in prompts for piece in self.cache.features(prompt)]
        return self._standardised(pieces) if pieces else None

    def generate(self, views: Sequence[View], config: Any, *, to_train_on: bool) -> list[list[int]]:
        """Sample replies. Those that agree so far share a row of the batch, and finished ones leave it."""
        distinct = {view: row for row, view in enumerate(dict.fromkeys(views))}
        layout, embeddings = self._laid_out(list(distinct), [()] * len(distinct))
        positions = np.tile([self.cache[view].positions.max() for view in distinct], (len(layout.positions), 1))
        replies, cache = [list[int]() for _ in views], KeyValueCache()
        row_of = {reply: distinct[view] for reply, view in enumerate(views)}
        tape, outputs, predictors = Tape(), 0, [list[int]() for _ in views]
        for _ in range(config.max_new_tokens):
            logits = self.vocabulary.logits(self.model(embeddings, layout, tape.record if to_train_on else call, cache))
            drawn = dict(zip(row_of, self.vocabulary.tokens(_draw(logits, list(row_of.values()), config)), strict=True))
            for reply, token in drawn.items():
                replies[reply].append(token)
                predictors[reply].append(outputs + row_of[reply])
            outputs += len(logits)
            branches: dict[tuple[int, int], int] = {}
            row_of = {
                reply: branches.setdefault((row_of[reply], token), len(branches))
                for reply, token in drawn.items()
                if token not in config.eos_token_id
            }
            if not row_of:
                break
            parents, tokens = map(list, zip(*branches, strict=True))
            seen = np.where(layout.outputs.visible[parents, 0], layout.outputs.keys[parents], NONE)
            positions = positions[:, parents] + self.vocabulary.stride
            layout = next_tokens(tokens, positions, seen, cache.nodes)
            embeddings = self.vocabulary.embed(torch.tensor(tokens, device=self.base.device))
        if to_train_on:
            self._tape = tape
            for view, tokens, own in zip(views, replies, predictors, strict=True):
                tape.predictors[view][tuple(tokens)] = own
        return replies

    def _laid_out(self, views: Sequence[View], replies: Sequence[Sequence[Tokens]]) -> tuple[Layout, Tensor]:
        """Lay out the prompts and replies as prefix trees, and return the layout with each node's embedding."""
        prompts, unit = [self.cache[view] for view in views], SHAPE_UNITS.get(self.base.device.type, 1)
        layout = lay_out(prompts, replies, cells_apart=self._cells_apart, stride=self.vocabulary.stride, unit=unit)
        tokens = torch.from_numpy(layout.tokens).to(self.base.device)
        embeddings = self.vocabulary.embed(tokens.clamp(min=0))
        if self._cells_apart:
            pieces = {key: piece for each in prompts for key, piece in zip(each.cells, each.features, strict=True)}
            features: Tensor | None = self._standardised([pieces[key] for key in layout.cells])
        else:
            features = self.image_tokens(prompts)
        if features is not None:
            embeddings = embeddings.index_put((tokens == IMAGE,), features.to(embeddings.dtype))
        return layout, embeddings

    def _standardised(self, pieces: list[Tensor]) -> Tensor:
        tokens = torch.cat(pieces).to(self.base.device)
        return self.calibration.standardised(tokens).to(tokens.dtype) if self.calibration else tokens


def _draw(logits: Tensor, rows: list[int], config: Any) -> list[int]:
    """Sample a token for each entry of `rows`, from that row of the logits."""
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
