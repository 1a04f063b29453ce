"""The log-probabilities of a reply's tokens, without keeping the logits of a whole vocabulary."""

from typing import Any

import torch
from torch import Tensor

LOGITS_A_PIECE = 2**23


def log_probs_and_entropies(logits: Tensor, rows: Tensor, columns: Tensor) -> tuple[Tensor, Tensor]:
    """Return each token's log-probability, found at its row and column of `logits`, and the entropy of its row."""
    log_probs = logits.log_softmax(-1)
    return log_probs[rows, columns], -(log_probs.exp() * log_probs).sum(-1)[rows]


class ThroughHead(torch.autograd.Function):
    """Compute log-probabilities and entropies through a frozen output head, without holding all the logits at once.

    A log-probability's gradient is its token's row of the head, less the mean row under the distribution. For a
    confident policy the two nearly cancel, so the subtraction has to come before any rounding to bfloat16. The forward
    pass therefore keeps the gradient for each row's likeliest token. Any other token's gradient differs from that one
    by the difference of two rows of the head, so the backward pass needs no logits.
    """

    @staticmethod
    def forward(
        context: Any,
        states: Tensor,
        head: tuple[Tensor, Tensor | None],
        tokens: tuple[Tensor, Tensor],
        temperature: float,
        entropy_has_gradient: bool,
    ) -> tuple[Tensor, Tensor]:
        (weight, bias), (rows, columns) = head, tokens
        log_probs, entropies = torch.zeros_like(rows, dtype=torch.float32), []
        likeliest, slopes, entropy_slopes = [], [], []
        size = max(1, LOGITS_A_PIECE // len(weight))
        for first in range(0, len(states), size):
            piece = (states[first : first + size] / temperature).to(weight.dtype)
            table = torch.nn.functional.linear(piece, weight, bias if bias is None else bias / temperature)
            table = table.log_softmax(-1, dtype=torch.float32)
            own = (rows >= first) & (rows < first + size)
            log_probs[own] = table[rows[own] - first, columns[own]]
            chances = table.exp()
            terms = table.mul_(chances)
            entropies.append(entropy := -terms.sum(-1))
            if context.needs_input_grad[0]:
                if entropy_has_gradient:
                    entropy_slopes.append(-(terms.addcmul_(chances, entropy[:, None]).to(weight.dtype) @ weight))
                likeliest.append(chances.argmax(-1))
                chances[torch.arange(len(chances), device=chances.device), likeliest[-1]] -= 1
                slopes.append(-(chances.to(weight.dtype) @ weight).float())
        context.kept = weight, rows, columns, likeliest, slopes, entropy_slopes, temperature
        return log_probs, torch.cat(entropies)[rows]

    @staticmethod
    def backward(context: Any, by_log_prob: Tensor, by_entropy: Tensor) -> tuple[Tensor | None, ...]:
        weight, rows, columns, likeliest, pieces, entropy_slopes, temperature = context.kept
        slopes, offsets = torch.cat(pieces), weight[columns].float() - weight[torch.cat(likeliest)[rows]].float()
        by_token = by_log_prob[:, None] * (slopes[rows] + offsets)
        if entropy_slopes:
            by_token += by_entropy[:, None] * torch.cat(entropy_slopes)[rows]
        return torch.zeros_like(slopes).index_add_(0, rows, by_token / temperature), None, None, None, None
