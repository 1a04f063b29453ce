"""Boards a second of `strong`'s whole step: python tests/benchmarks/boards_a_second.py [OVERRIDES]

It is timed on one core and in several processes. A step is drawing, the model, scoring, the log and the optimizer.
"""

import sys
import tempfile
import time
from functools import partial
from pathlib import Path

import torch
from bench import trainer_of
from transformers import TrainerCallback

from rewardlab.recipe import build, load_recipe
from rewardlab.training.launch import in_cpu_processes

UNTIMED, TIMED = 30, 40  # The first steps fill the cache of cells.


class Stopwatch(TrainerCallback):
    def on_step_end(self, _args, state, *_, **__):
        if state.global_step == UNTIMED:
            self.start = time.perf_counter()
        self.end = time.perf_counter()


def boards_a_second(recipe):
    with tempfile.TemporaryDirectory() as folder:
        trainer = trainer_of(build(recipe), Path(folder))
        trainer.add_callback(watch := Stopwatch())
        trainer.args.save_strategy = "no"
        trainer.train()
    return trainer.batching.groups_in(TIMED) / (watch.end - watch.start)


if __name__ == "__main__":
    settings = [f"train.steps={UNTIMED + TIMED}", *sys.argv[1:]]
    recipe = load_recipe("strong", settings)
    shared = in_cpu_processes(recipe.train.cpu_processes, partial(boards_a_second, recipe))
    torch.set_num_threads(1)
    alone = boards_a_second(recipe)
    print(f"{alone:,.0f} boards a second on one core")
    print(f"{shared:,.0f} in {recipe.train.cpu_processes} processes: {shared / alone:.2f} times as many")
