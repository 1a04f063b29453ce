"""The tokens that a reply can hold: all of the model's own, or under `model.vocabulary` a few phrases."""

import re
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import linear

from rewardlab.base.errors import UserError, excerpt


class Phrases:
    """A vocabulary in which each phrase is one new token. The new tokens are numbered from `first`."""

    def __init__(self, texts: Sequence[str], first: int) -> None:
        self.texts, self.first = list(dict.fromkeys(texts)), first
        self._tokens = {text: first + number for number, text in enumerate(self.texts)}
        self._longest = re.compile("|".join([*map(re.escape, sorted(self.texts, key=len, reverse=True)), ".+"]), re.S)

    def encode(self, text: str) -> list[int]:
        phrases = self._longest.findall(text)
        if phrases and phrases[-1] not in self._tokens:
            raise UserError(f"model.vocabulary: no phrase begins {excerpt(phrases[-1])}, in {excerpt(text)}. Add one.")
        return [self._tokens[phrase] for phrase in phrases]

    def decode(self, tokens: Sequence[int]) -> str:
        return "".join(self.texts[token - self.first] for token in tokens if token >= self.first)


class Vocabulary:
    """The model's embeddings and head. A token's logit is in the column of its own number."""

    stride = 1  # From one token's position in a reply to the next's.

    def __init__(self, base: Any) -> None:
        self._embeddings, self.head = base.get_input_embeddings(), base.get_output_embeddings()

    def embed(self, tokens: Tensor) -> Tensor:
        vectors: Tensor = self._embeddings(tokens)
        return vectors

    def head_weights(self) -> tuple[Tensor, Tensor | None]:
        return self.head.weight, self.head.bias

    def logits(self, states: Tensor) -> Tensor:
        weight, bias = self.head_weights()
        return linear(states.to(weight.dtype), weight, bias)

    def columns(self, tokens: Tensor) -> Tensor:
        return tokens

    def tokens(self, columns: list[int]) -> list[int]:
        return columns


class SmallVocabulary(Vocabulary):
    """A column for each phrase, and a last one that ends the reply.

    Every phrase takes the position of the prompt's last token, and that token's embedding plus the mean of its own
    tokens'. So at each phrase a model can still compute what it learned to compute there under `choice`.
    """

    stride = 0

    def __init__(self, base: Any, phrases: Phrases, tokenizer: Any, end: int, prompts_last: int) -> None:
        super().__init__(base)
        self._first, self._tokens = phrases.first, [*range(phrases.first, phrases.first + len(phrases.texts)), end]
        spellings = [*(tokenizer.encode(text, add_special_tokens=False) for text in phrases.texts), [end]]
        table = self._embeddings.weight.detach()
        self._inputs = torch.stack([table[tokens].float().mean(0) for tokens in spellings]) + table[prompts_last]
        self._outputs = _head_rows(spellings, table.shape[1])

    def embed(self, tokens: Tensor) -> Tensor:
        is_phrase = tokens >= self._first
        own = super().embed(tokens.masked_fill(is_phrase, 0))
        return torch.where(is_phrase[:, None], self._inputs.to(own)[self.columns(tokens)], own)

    def head_weights(self) -> tuple[Tensor, Tensor | None]:
        return self._outputs.to(self.head.weight.device), None

    def columns(self, tokens: Tensor) -> Tensor:
        return torch.where(tokens >= self._first, tokens - self._first, len(self._tokens) - 1)

    def tokens(self, columns: list[int]) -> list[int]:
        return [self._tokens[column] for column in columns]


def _head_rows(spellings: list[list[int]], width: int) -> Tensor:
    """Make the output head's row for each phrase, as a sum of fixed random directions for its tokens.

    Similar phrases then share what is learned. The model's own rows are too alike to learn from quickly.
    """
    tokens = sorted({token for spelling in spellings for token in spelling})
    parts = np.unique([[token in spelling for token in tokens] for spelling in spellings], axis=1)
    # A saved adapter depends on these numbers, and NumPy promises never to change this generator's.
    directions = np.random.RandomState(0).standard_normal((parts.shape[1], width)) / width**0.5
    return torch.from_numpy(parts @ directions).float()
