"""The model as a distribution over replies. Sampling, training and evaluation all go through it."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Self

import torch
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence
from torch.utils.checkpoint import checkpoint
from transformers import GenerationConfig

from rewardlab.parallel import chunked
from rewardlab.prompts import View
from rewardlab.recipe import Lab
from rewardlab.training.codec import Codec
from rewardlab.training.loading import load_config, load_model
from rewardlab.training.plain import Plain, Tokens
from rewardlab.training.settings import stock_only_settings
from rewardlab.training.shared import SHARED_MODELS, Shared

BOARDS_A_BATCH = 32
# Softmaxes over more logits than this are taken in pieces and recomputed for the backward pass.
LOGITS_A_PIECE = 2**25


def seed_sampling(seed: int) -> None:
    torch.manual_seed(seed)


class Policy:
    def __init__(self, codec: Codec, model: Any) -> None:
        self.codec, self.model, self.train = codec, model, codec.lab.recipe.train
        self.stock_reason = _stock_reason(codec)
        self.backend = Plain(codec, model) if self.stock_reason else Shared(codec, model)

    @classmethod
    def load(cls, lab: Lab, adapter: Path | None = None, views: Iterable[View] = ()) -> Self:
        """Load the weights last, once the tokenizer has accepted the actions and the prompts of `views`."""
        config = load_config(lab.recipe.model)
        codec = Codec(lab, config)
        codec.check_lengths(views)
        torch.manual_seed(lab.recipe.seed)
        return cls(codec, load_model(lab.recipe.model, config, adapter))

    def action_log_probs(self, module: Any, views: Sequence[View]) -> Tensor:
        """Under `choice`, the distribution over the game's actions on each board."""
        logits, rows = self.backend.logits(module, views, [[0]] * len(views))
        chosen = logits[:, self.codec.action_tokens][[row[0] for row in rows]]
        return (chosen.float() / self.train.temperature).log_softmax(-1)

    def token_log_probs(self, module: Any, views: Sequence[View], replies: Sequence[Tokens]) -> tuple[Tensor, Tensor]:
        """Under `think`, the log-probability of each token of the replies and the entropy there, zero-padded."""
        logits, rows = self.backend.logits(module, views, replies)
        pieces = torch.split(logits, max(1, LOGITS_A_PIECE // logits.shape[1]))
        parts = [
            checkpoint(self._spread, piece, use_reentrant=False) if len(pieces) > 1 else self._spread(piece)
            for piece in pieces
        ]
        normaliser, entropy = (torch.cat(part) for part in zip(*parts, strict=True))
        at = [row for reply_rows in rows for row in reply_rows]
        tokens = [token for reply in replies for token in reply]
        log_probs = logits[at, tokens].float() / self.train.temperature - normaliser[at]
        lengths = [len(reply) for reply in replies]
        return _padded(log_probs, lengths), _padded(entropy[at], lengths)

    def action_probabilities(self, views: Sequence[View]) -> Tensor:
        with self._inference():
            batches = chunked(views, BOARDS_A_BATCH)
            return torch.cat([self.action_log_probs(self.model, batch) for batch in batches]).exp().cpu()

    def generate(self, views: Sequence[View], *, greedy: bool = False) -> list[list[int]]:
        with self._inference():
            return self.backend.generate(views, self._generation_config(greedy))

    def replies(self, views: Sequence[View], *, greedy: bool = False) -> list[str]:
        """A reply to each board, drawn as in training or, if `greedy`, the likeliest token by token."""
        if self.codec.choice:
            odds = self.action_probabilities(views)
            picks = odds.argmax(1) if greedy else torch.multinomial(odds, 1)[:, 0]
            drawn = [[self.codec.action_tokens[pick]] for pick in picks.tolist()]
        else:
            drawn = [reply for batch in chunked(views, BOARDS_A_BATCH) for reply in self.generate(batch, greedy=greedy)]
        return [self.codec.decode(reply) for reply in drawn]

    def _spread(self, logits: Tensor) -> tuple[Tensor, Tensor]:
        """Each row's log-normaliser and entropy."""
        scaled = logits.float() / self.train.temperature
        normaliser = scaled.logsumexp(-1)
        needs_gradient = bool(self.train.entropy_coef or self.train.trl.get("use_adaptive_entropy"))
        with torch.set_grad_enabled(needs_gradient and torch.is_grad_enabled()):
            return normaliser, normaliser - (scaled.softmax(-1) * scaled).sum(-1)

    def _generation_config(self, greedy: bool) -> Any:
        train, own = self.train, self.model.generation_config.eos_token_id
        ends = {
            self.codec.end_of_turn,
            self.codec.tokenizer.eos_token_id,
            *(own if isinstance(own, list) else [own]),
        }
        image_token = getattr(self.codec.config, "image_token_id", None)
        sampling = {"temperature": train.temperature, "top_k": train.top_k, "top_p": train.top_p}
        return GenerationConfig(
            max_new_tokens=train.max_completion_length,
            do_sample=not greedy,
            eos_token_id=sorted(ends - {None}),
            pad_token_id=self.codec.tokenizer.pad_token_id,
            suppress_tokens=None if image_token is None else [image_token],
            repetition_penalty=train.trl.get("repetition_penalty", 1.0),
            **({} if greedy else sampling | {"min_p": train.trl.get("min_p")}),
        )

    @contextmanager
    def _inference(self) -> Iterator[None]:
        """In training mode, activation checkpointing would switch the key-value cache off."""
        training = self.model.training
        try:
            with torch.no_grad():
                self.model.eval()
                yield
        finally:
            self.model.train(training)


def _padded(values: Tensor, lengths: list[int]) -> Tensor:
    return pad_sequence(list(torch.split(values, lengths)), batch_first=True)


def _stock_reason(codec: Codec) -> str | None:
    """Why the work cannot be shared, if it cannot."""
    recipe, config = codec.lab.recipe, codec.config
    if not recipe.train.share_work:
        return "train.share_work is off"
    if settings := stock_only_settings(recipe):
        return f"train.trl.{settings[0]} is set"
    if config.model_type not in SHARED_MODELS:
        return f"sharing is not known to suit {config.model_type} models"
    if "sliding_attention" in (getattr(config.get_text_config(), "layer_types", None) or ()):
        return "the model has sliding-window attention"
    return None
