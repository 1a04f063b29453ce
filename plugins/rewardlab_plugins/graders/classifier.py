"""A sequence classifier as a reward model."""

from collections.abc import Sequence
from threading import Lock
from typing import Any

import torch
from transformers import AutoModelForSequenceClassification, AutoTokenizer

from rewardlab import Message, Transcript, UserError, device, did_you_mean, fetching, warn

Chat = Sequence[Message]


class Classifier:
    def __init__(self, name: str, label: str | None, max_length: int | None, batch_size: int, join: str) -> None:
        with fetching(name, "name"):
            self._tokenizer = AutoTokenizer.from_pretrained(name)
            network, loaded = AutoModelForSequenceClassification.from_pretrained(
                name,
                dtype="auto" if device().type == "cuda" else torch.float32,
                use_kernels=False,
                output_loading_info=True,
            )
        if loaded["missing_keys"]:
            raise UserError(f"name: {name} is no trained classifier: it lacks {min(loaded['missing_keys'])}.")
        self._name, self._network, config = name, network.to(device()).eval(), network.config.get_text_config()
        self._output = _output_of(label, network.config.id2label)
        longest = min(self._tokenizer.model_max_length, getattr(config, "max_position_embeddings", None) or 2**20)
        self._max_length = min(max_length or longest, longest)
        # A decoder finds a padded row's last token by this id, so without one it takes a row at a time.
        padded = config.pad_token_id is not None and config.pad_token_id == self._tokenizer.pad_token_id
        self._batch_size, self._lock, self._has_cut = batch_size if padded else 1, Lock(), False
        self._tokenizer.padding_side, self._join = "right", join
        if join == "chat" and not self._tokenizer.chat_template:
            raise UserError(f"join: {name} has no chat template.")

    def scores(self, prompts: Sequence[str | Chat], replies: Sequence[Chat]) -> list[float]:
        """Score each prompt with its reply. Inputs of similar length are batched together."""
        with self._lock, torch.inference_mode():
            rows = list(map(self._encode, prompts, replies))
            order = sorted(range(len(rows)), key=lambda row: len(rows[row]["input_ids"]))
            scores = dict[int, float]()
            for start in range(0, len(order), self._batch_size):
                batch = order[start : start + self._batch_size]
                inputs = self._tokenizer.pad([rows[row] for row in batch], padding=len(batch) > 1, return_tensors="pt")
                logits = self._network(**inputs.to(device())).logits.float()
                scores.update(zip(batch, self._values(logits)[:, self._output].tolist(), strict=True))
        return [scores[row] for row in range(len(rows))]

    def _values(self, logits: torch.Tensor) -> torch.Tensor:
        kind = self._network.config.problem_type
        if kind == "multi_label_classification":
            return logits.sigmoid()
        return logits if kind == "regression" or logits.shape[1] == 1 else logits.softmax(1)

    def _encode(self, prompt: str | Chat, reply: Chat) -> Any:
        """Tokenize the prompt and the reply as one text, as a chat or as a pair. Only a pair gets special tokens."""
        chat = [{"role": "user", "content": prompt}] if isinstance(prompt, str) else list(map(dict, prompt))
        if self._join == "trl" and isinstance(prompt, str):
            is_one_text, texts = True, [prompt + Transcript.of(reply).text]
        elif is_one_text := bool(self._tokenizer.chat_template) and self._join != "pair":
            texts = [self._tokenizer.apply_chat_template([*chat, *reply], tokenize=False)]
        else:
            texts = ["\n".join(message["content"] for message in chat)] * bool(chat) + [Transcript.of(reply).text]
        # In lists, or an empty reply would count as no second text. Special tokens in a plain reply stay text.
        options = {"add_special_tokens": not is_one_text, "split_special_tokens": not is_one_text, "truncation": True}
        self._tokenizer.truncation_side = "left" if is_one_text else "right"
        rows = self._tokenizer(*([text] for text in texts), max_length=self._max_length, **options)
        if len(rows["input_ids"][0]) == self._max_length and not self._has_cut:
            self._has_cut = True
            warn(f"{self._name} reads at most {self._max_length:,} tokens, and a longer reply is scored as cut.")
        return {key: row for key, [row] in rows.items()}


def _output_of(label: str | None, labels: dict[int, str]) -> int:
    numbers = {name.casefold(): number for number, name in labels.items()}
    if label is not None and label.casefold() not in numbers:
        hint = did_you_mean(label, labels.values()) or f" It has: {', '.join(labels.values())}."
        raise UserError(f"label: the model has no label {label}.{hint}")
    return len(labels) - 1 if label is None else numbers[label.casefold()]
