"""Slowly changing regression (Dohare et al., 2024), with and without renewal.

python tests/benchmarks/changing_regression.py [EXAMPLES [RUNS]]

The paper's task, learner and step size. To fit a CPU, a step takes the summed gradient of several examples in a row.
"""

import sys

import numpy as np
import torch
from torch import nn

from rewardlab.models.renewal import Renewal
from rewardlab.parallel import each
from rewardlab.stats import ci95, with_margin

BITS, SLOW_BITS, FLIP_EVERY, TARGET_UNITS, THRESHOLD = 20, 15, 10_000, 100, 0.7
HIDDEN, STEP_SIZE, BATCH, PARTS = 5, 0.01, 10, 5


def errors(task):
    """The mean squared error, before each update, in each part of the run."""
    seed, renewal_rate, examples = task
    torch.set_num_threads(1)
    torch.manual_seed(seed)
    signs, outputs = torch.randint(2, (BITS + 1, TARGET_UNITS)) * 2.0 - 1, torch.randint(2, (TARGET_UNITS, 1)) * 2.0 - 1
    thresholds = (BITS + 1) * THRESHOLD - (signs < 0).sum(0)
    slow, network = (
        torch.randint(2, (SLOW_BITS,)),
        nn.Sequential(nn.Linear(BITS, HIDDEN), nn.ReLU(), nn.Linear(HIDDEN, 1)),
    )
    settings = {"rate": renewal_rate * BATCH, "maturity": 100 // BATCH, "decay": 0.99**BATCH}
    renewal, seen = Renewal([(network[0], network[2])], settings), []
    weights = list(network.parameters())
    for _ in range(examples // FLIP_EVERY):
        slow[torch.randint(SLOW_BITS, ())] ^= 1
        inputs = torch.cat([slow.expand(FLIP_EVERY, -1), torch.randint(2, (FLIP_EVERY, BITS - SLOW_BITS))], 1).float()
        targets = (inputs @ signs[:-1] + signs[-1] > thresholds).float() @ outputs
        for some, wanted in zip(inputs.split(BATCH), targets.split(BATCH), strict=True):
            error = nn.functional.mse_loss(network(some), wanted)
            slopes = torch.autograd.grad(error, weights)
            with torch.no_grad():
                torch._foreach_sub_(weights, slopes, alpha=STEP_SIZE * BATCH)
            renewal.step([], seed * examples + len(seen))
            seen.append(error.item())
    return [np.mean(part) for part in np.array_split(seen, PARTS)]


if __name__ == "__main__":
    examples, runs = [*map(int, sys.argv[1:]), *(1_000_000, 6)[len(sys.argv) - 1 :]]
    results = {
        name: np.array(list(each(errors, [(seed, rate, examples) for seed in range(runs)])))
        for name, rate in (("plain", 0), ("continual", 1e-4))
    }
    for name, table in (results | {"plain less continual": results["plain"] - results["continual"]}).items():
        print(f"{name}: " + " | ".join(with_margin(part.mean(), ci95(part)) for part in table.T))
