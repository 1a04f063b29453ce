"""The head's hand-written gradient against autograd's."""

import torch
from hypothesis import example, given
from hypothesis import strategies as st

from rewardlab.models.devices import device
from rewardlab.models.log_probs import ThroughHead, log_probs_and_entropies

WORDS, WIDTH = 50, 32


@given(st.integers(0, 1000), st.floats(0.05, 0.999), st.sampled_from([0, 1]), st.sampled_from([0, 1]))
@example(0, 0.999, 0, 0)
def test_loss_and_gradient_equal_autograds_in_bfloat16(seed, probability, token, output):
    """Token 0 has the given probability, which a bias sets. Output 0 is the log-probability, and 1 the entropy."""
    generator = torch.Generator().manual_seed(seed)
    weight, state = (
        torch.randn(rows, WIDTH, generator=generator).to(device(), torch.bfloat16) / 4 for rows in (WORDS, 1)
    )
    logits, bias = (state @ weight.T)[0].float(), torch.zeros(WORDS, dtype=torch.bfloat16, device=device())
    bias[0] = torch.logit(torch.tensor(probability)) + logits[1:].logsumexp(0) - logits[0]
    places = torch.tensor([0], device=device()), torch.tensor([token], device=device())

    def loss_and_gradient(log_probs_of):
        leaf = state.clone().requires_grad_()
        loss = -log_probs_of(leaf)[output].sum()
        return loss.detach(), torch.autograd.grad(loss, leaf)[0].float()

    loss, gradient = loss_and_gradient(lambda leaf: ThroughHead.apply(leaf, (weight, bias), places, 1.0, True))
    expected_loss, expected = loss_and_gradient(
        lambda leaf: log_probs_and_entropies(torch.nn.functional.linear(leaf, weight, bias).float(), *places)
    )
    torch.testing.assert_close(loss, expected_loss)
    assert (gradient - expected).norm() < 0.04 * expected.norm()
