"""Run any model through its public forward pass and `generate`, with nothing cached."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import linear, pad

from rewardlab.models.codec import Codec
from rewardlab.recipe.prompts import View

Tokens = Sequence[int]


def logits_among(head: Any, states: Tensor, among: list[int]) -> Tensor:
    """Compute the logits of some tokens in float32, even under autocast. In bfloat16, close actions would tie."""
    with torch.autocast(states.device.type, enabled=False):
        bias = None if head.bias is None else head.bias[among].float()
        return linear(states.float(), head.weight[among].float(), bias)


class Plain:
    def __init__(self, codec: Codec, model: Any) -> None:
        self.codec, self.model = codec, model

    def action_logits(self, module: Any, views: Sequence[View], among: list[int]) -> Tensor:
        """Return the logits of the tokens `among` after each prompt, in float32."""

        def exact(head: Any, inputs: tuple[Tensor], logits: Tensor) -> Tensor:
            columns = torch.tensor(among, device=logits.device)
            return logits.float().index_copy(-1, columns, logits_among(head, inputs[0], among))

        with self.model.get_output_embeddings().register_forward_hook(exact):
            return torch.cat([self._logits(module, view, ()) for view in views])[:, among]

    def states(
        self, module: Any, views: Sequence[View], replies: Sequence[Tokens]
    ) -> tuple[Tensor, list[list[int]], Any]:
        """Run the model on the replies.

        Return the logits, the row of them that predicts each token, and None for the head.

        `module` is the model, or the wrapper that shares its gradients among processes.
        """
        blocks: list[Tensor] = []
        rows: dict[tuple[View, tuple[int, ...]], list[int]] = {}
        keys = [(view, tuple(reply[:-1])) for view, reply in zip(views, replies, strict=True)]
        for view, fed in dict.fromkeys(keys):
            start = sum(map(len, blocks))
            blocks.append(self._logits(module, view, fed))
            rows[view, fed] = list(range(start, start + len(fed) + 1))
        return torch.cat(blocks), [rows[key] for key in keys], None

    def generate(self, views: Sequence[View], config: Any, *, to_train_on: bool) -> list[list[int]]:
        return self.continued(self.codec.encode(views), config)

    def continued(self, prompts: Any, config: Any) -> list[list[int]]:
        """Generate a continuation of each encoded prompt."""
        inputs = self._placed(dict(prompts))
        output = self.model.generate(**inputs, generation_config=config)
        replies = output[:, inputs["input_ids"].shape[1] :].tolist()
        ends = [next((at + 1 for at, token in enumerate(row) if token in config.eos_token_id), None) for row in replies]
        return [reply[:end] for reply, end in zip(replies, ends, strict=True)]

    def _logits(self, module: Any, view: View, fed: Tokens) -> Tensor:
        """Return the logits after the prompt, and after each of the tokens in `fed`."""
        inputs = dict(self.codec.encode([view]))
        prompt = inputs.pop("input_ids")
        for key in inputs.keys() & {"attention_mask", "token_type_ids", "mm_token_type_ids"}:
            inputs[key] = pad(inputs[key], (0, len(fed)), value=int(key == "attention_mask"))
        inputs["input_ids"] = torch.cat([prompt, prompt.new_tensor([fed])], 1)
        logits: Tensor = module(**self._placed(inputs), use_cache=False).logits[0, -len(fed) - 1 :]
        return logits

    def _placed(self, inputs: dict[str, Tensor]) -> dict[str, Tensor]:
        model = self.model
        return {
            key: value.to(model.device, model.dtype if value.is_floating_point() else None)
            for key, value in inputs.items()
        }
