"""Slowly changing regression (Dohare et al., 2024), with and without renewal.

python tests/benchmarks/changing_regression.py

The paper's task and learner, with a step of 0.01 after each example. Those steps are compiled, and `Renewal` is called
once for each hundred of them.
"""

import numba
import numpy as np
import torch
from torch import nn

from rewardlab.base.stats import ci95, with_margin
from rewardlab.models.renewal import Renewal
from rewardlab.processes.pool import each

BITS, SLOW_BITS, FLIP_EVERY, TARGET_UNITS, THRESHOLD = 20, 15, 10_000, 100, 0.7
HIDDEN, STEP_SIZE, RATE, STRETCH = 5, 0.01, 1e-4, 100
FLIPS, RUNS = 200, 12
PARTS = {"first 50,000": slice(0, 5), "to 500,000": slice(5, 50), "to 1 M": slice(50, 100), "to 2 M": slice(100, 200)}


@numba.njit
def descend(first, first_bias, second, second_bias, inputs, targets):
    """Returns the hidden activations, and the mean squared error before each step."""
    hidden, squares = np.empty((len(inputs), HIDDEN), np.float32), 0.0
    for row in range(len(inputs)):
        error = second_bias[0] - targets[row]
        for unit in range(HIDDEN):
            total = first_bias[unit]
            for bit in range(BITS):
                total += first[unit, bit] * inputs[row, bit]
            hidden[row, unit] = max(total, 0)
            error += second[0, unit] * hidden[row, unit]
        squares, step = squares + error**2, 2 * STEP_SIZE * error
        second_bias[0] -= step
        for unit in range(HIDDEN):
            back = step * second[0, unit] * (hidden[row, unit] > 0)
            second[0, unit] -= step * hidden[row, unit]
            first_bias[unit] -= back
            for bit in range(BITS):
                first[unit, bit] -= back * inputs[row, bit]
    return hidden, squares / len(inputs)


def errors(task):
    seed, rate = task
    torch.set_num_threads(1)
    torch.manual_seed(seed)
    rng, first, second = np.random.default_rng(seed), nn.Linear(BITS, HIDDEN), nn.Linear(HIDDEN, 1)
    signs, outputs = rng.choice([-1.0, 1.0], (BITS + 1, TARGET_UNITS)), rng.choice([-1.0, 1.0], TARGET_UNITS)
    thresholds, slow = (BITS + 1) * THRESHOLD - (signs < 0).sum(0), rng.integers(2, size=SLOW_BITS)
    renewal = Renewal([(first, second)], {"rate": rate * STRETCH, "maturity": 1, "decay": 0.99**STRETCH})
    weights, seen = [weight.detach().numpy() for weight in (*first.parameters(), *second.parameters())], []
    for _ in range(FLIPS):
        slow[rng.integers(SLOW_BITS)] ^= 1
        inputs = np.hstack([np.tile(slow, (FLIP_EVERY, 1)), rng.integers(2, size=(FLIP_EVERY, BITS - SLOW_BITS))])
        targets = (inputs @ signs[:-1] + signs[-1] > thresholds) @ outputs
        for start in range(0, FLIP_EVERY, STRETCH):
            hidden, error = descend(*weights, inputs[start : start + STRETCH], targets[start : start + STRETCH])
            seen.append(error)
            if rate:
                second(torch.from_numpy(hidden))  # Renewal reads the activations as they pass.
                renewal.step([], seed << 32 | len(seen))
    by_flip = np.reshape(seen, (FLIPS, -1))
    return [by_flip[part].mean() for part in PARTS.values()]


if __name__ == "__main__":
    plain, continual = (np.array(list(each(errors, [(seed, rate) for seed in range(RUNS)]))) for rate in (0, RATE))
    print("Examples: " + " | ".join(PARTS))
    for name, table in {"plain": plain, "continual": continual, "difference": plain - continual}.items():
        print(f"{name}: " + " | ".join(with_margin(part.mean(), ci95(part)) for part in table.T))
