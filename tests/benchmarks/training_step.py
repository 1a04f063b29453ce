"""Seconds a step and peak memory, beside stock GRPOTrainer: python tests/benchmarks/training_step.py

Each side runs in a process of its own, on one model, image size, precision and batch, without
activation checkpointing. Under `choice`, stock gets one-token completions. Overrides go to both sides.
"""

import json
import resource
import sys
import tempfile
from pathlib import Path
from statistics import fmean

import torch
from bench import Clock, in_a_process, trainer_of
from trl import GRPOTrainer

from rewardlab.adapters import trl
from rewardlab.models.model import LanguageModel
from rewardlab.recipe import build, load_recipe
from rewardlab.training.settings import trl_config

BOARDS = 2
SETTINGS = [
    f"data={{train: {3 * BOARDS}, test: 1}}",
    f"train={{per_device_train_batch_size: {8 * BOARDS}, num_generations: 8, max_completion_length: 24}}",
    "train={save_every: 100, entropy_coef: 0, trl: {activation_checkpointing: false}}",
]


def stock_trainer(lab, folder):
    model = LanguageModel.load(lab)
    return GRPOTrainer(
        model=model.network,
        processing_class=model.codec.processor,
        reward_funcs=trl.reward_functions(lab.recipe),
        train_dataset=trl.dataset(lab.recipe),
        args=trl_config(lab.recipe, folder),
    )


def measure(side, overrides):
    """Three steps meet each board for the first time. Ours then takes three more on the same boards."""
    own = "train.steps=6" if side == "rewardlab" else "train={steps: 3, share_work: false}"  # PEFT's own layers.
    lab = build(load_recipe("density_max_whole", [*SETTINGS, own, *overrides]))
    with tempfile.TemporaryDirectory() as folder:
        trainer = (trainer_of if side == "rewardlab" else stock_trainer)(lab, Path(folder))
        trainer.add_callback(clock := Clock())
        trainer.train()
    tokens = [log["completions/mean_length"] for log in trainer.state.log_history if "completions/mean_length" in log]
    peak = torch.cuda.max_memory_allocated() or resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024
    # The first step also builds the optimizer's state, so it is left out.
    return {
        "cold": fmean(clock.seconds[1:3]),
        "warm": fmean(clock.seconds[3:] or clock.seconds[1:]),
        "tokens": fmean(tokens),
        "gb": peak / 1e9,
    }


if __name__ == "__main__" and sys.argv[1:2] == ["--trial"]:
    print(json.dumps(measure(sys.argv[2], sys.argv[3:])))
elif __name__ == "__main__":
    for response in ("think", "choice"):
        stock, ours = (
            in_a_process(side, f"train.response={response}", *sys.argv[1:]) for side in ("stock", "rewardlab")
        )
        print(f"{response}: stock {stock['cold']:.2f} s a step, {stock['gb']:.1f} GB, {stock['tokens']:.0f} tokens")
        for cache in ("cold", "warm"):
            print(f"  {cache} cache: {ours[cache]:.2f} s, {stock['cold'] / ours[cache]:.1f}× as fast")
        print(f"  {ours['gb']:.1f} GB, {ours['tokens']:.0f} tokens", flush=True)
