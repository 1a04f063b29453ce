"""One learner through many changes of tile colours, with and without renewal.

python tests/benchmarks/changing_colours.py

Each stage starts from the last one's saved weights, as `start_from` does. Its tiles have new colours and no digits.
"""

from dataclasses import replace
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from PIL import Image

from rewardlab.base.stats import ci95, with_margin
from rewardlab.base.terminal import silence
from rewardlab.boards import make_boards, measure_held_out
from rewardlab.models.student import Student
from rewardlab.processes.pool import each
from rewardlab.recipe import build, load_recipe
from rewardlab.rehearse.loop import train

STAGES, SEEDS, RATE = 30, 4, 1e-3
SETTINGS = [
    "data={train: 6000, test: 512}",
    "train={num_generations: 8, legal_only: true}",
    "rehearse={learner: {use: conv, width: 32, window: 4}, steps: 150, boards_per_step: 64, entropy_coef: 0.3}",
]


def coloured(palette, state, _):
    return Image.fromarray(palette[list(state.exponents)].reshape(4, 4, 3).repeat(4, 0).repeat(4, 1))


def gains(task):
    """After each stage, the held-out gain on its own colours and on the first stage's."""
    seed, rate = task
    lab = build(load_recipe("density_max", [*SETTINGS, f"seed={seed}", f"continual.rate={rate}"]))
    palettes = np.random.default_rng(seed).integers(256, size=(STAGES, 18, 3), dtype=np.uint8)
    labs, saved, rows = [replace(lab, renderer=partial(coloured, palette)) for palette in palettes], None, []
    with TemporaryDirectory() as folder, silence():
        boards = make_boards(lab)
        for stage, now in enumerate(labs):
            train(student := Student(now, saved), boards)
            student.save(saved := Path(folder, str(stage)))
            students = student, Student(labs[0], saved)
            rows.append([measure_held_out(one.lab, one.policy(), boards.test, "")["gain"] for one in students])
    own, first = np.array(rows).T
    return own[0], own[1:6].mean(), own[-5:].mean(), first[1], first[-5:].mean()


if __name__ == "__main__":
    plain, continual = (np.array(list(each(gains, [(seed, rate) for seed in range(SEEDS)]))) for rate in (0, RATE))
    print("Stage 1 | stages 2-6 | the last five | the first colours after stage 2 | the same after the last five")
    for name, table in {"plain": plain, "continual": continual, "difference": continual - plain}.items():
        print(f"{name}: " + " | ".join(with_margin(column.mean(), ci95(column)) for column in table.T))
