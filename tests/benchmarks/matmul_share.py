"""A warm step's share of this CPU's matrix-multiply rate: python tests/benchmarks/matmul_share.py RECIPE [OVERRIDES]"""

import sys
import tempfile
import timeit
from pathlib import Path
from statistics import median

import torch
from bench import Clock, trainer_of
from torch.utils.flop_counter import FlopCounterMode, flop_registry
from transformers import TrainerCallback

from rewardlab.recipe import build, load_recipe

STEPS, SIDE = 12, 2048


class CountLastStep(TrainerCallback):
    def __init__(self):
        in_place = {torch.ops.aten.addmm_: flop_registry[torch.ops.aten.addmm]}
        in_place[torch.ops.aten.addmm_]._get_raw = True  # It takes tensors, not their shapes.
        self.counter = FlopCounterMode(display=False, custom_mapping=in_place)

    def on_step_begin(self, _args, state, *_, **__):
        if state.global_step == STEPS - 1:
            self.counter.__enter__()

    def on_step_end(self, _args, state, *_, **__):
        if state.global_step == STEPS:
            self.counter.__exit__(None, None, None)


def main(recipe, *overrides):
    lab = build(load_recipe(recipe, ["data={train: 32, test: 1}", f"train.steps={STEPS}", *overrides]))
    with tempfile.TemporaryDirectory() as folder:
        trainer = trainer_of(lab, Path(folder))
        trainer.add_callback(clock := Clock())
        trainer.add_callback(count := CountLastStep())
        trainer.train()
    matrix = torch.randn(SIDE, SIDE, dtype=trainer.model.dtype)
    peak = 2 * SIDE**3 / min(timeit.repeat(lambda: matrix @ matrix.T, number=1, repeat=20)) / 1e9
    work, seconds = count.counter.get_total_flops() / 1e9, median(clock.seconds[STEPS // 2 : -1])
    print(f"{work:.1f} GFLOP in {seconds:.3f} s: {work / seconds / peak:.0%} of {peak:.0f} GFLOP/s in {matrix.dtype}")


if __name__ == "__main__":
    main(*sys.argv[1:])
