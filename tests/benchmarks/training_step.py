"""Seconds a step and peak memory, beside stock GRPOTrainer: python tests/benchmarks/training_step.py

Each side runs in a process of its own, on one model, image size, precision and batch, without
activation checkpointing. Under `choice`, stock gets one-token completions. Overrides go to both sides.
"""

import json
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from statistics import fmean

from rewardlab.recipe import build, load_recipe

BOARDS = 2
SETTINGS = [
    f"data={{train: {3 * BOARDS}, test: 1}}",
    f"train={{per_device_train_batch_size: {8 * BOARDS}, num_generations: 8, max_completion_length: 24}}",
    "train={save_every: 100, entropy_coef: 0, trl: {activation_checkpointing: false}}",
]


def trainer_for(side, lab, folder):
    from rewardlab.boards import make_boards
    from rewardlab.models.model import LanguageModel
    from rewardlab.runlog import RunFolder
    from rewardlab.training.feed import Feed
    from rewardlab.training.recorder import Recorder
    from rewardlab.training.settings import trl_config
    from rewardlab.training.trainer import make_trainer

    model = LanguageModel.load(lab)
    if side == "rewardlab":
        return make_trainer(
            model, Feed(model, make_boards(lab), RunFolder(folder)), RunFolder(folder), Recorder(RunFolder(folder))
        )
    from trl import GRPOTrainer

    from rewardlab.adapters import trl

    return GRPOTrainer(
        model=model.network,
        processing_class=model.codec.processor,
        reward_funcs=trl.reward_functions(lab.recipe),
        train_dataset=trl.dataset(lab.recipe),
        args=trl_config(lab.recipe, folder),
    )


def measure(side, overrides):
    """Three steps meet each board for the first time. Ours then takes three more on the same boards."""
    import torch
    from transformers import TrainerCallback

    class Clock(TrainerCallback):
        def on_step_begin(self, *_, **__):
            self.start = time.perf_counter()

        def on_step_end(self, *_, **__):
            if torch.cuda.is_available():
                torch.cuda.synchronize()
            seconds.append(time.perf_counter() - self.start)

    seconds = []
    own = "train.steps=6" if side == "rewardlab" else "train={steps: 3, share_work: false}"  # PEFT's own layers.
    lab = build(load_recipe("density_max", [*SETTINGS, own, *overrides]))
    with tempfile.TemporaryDirectory() as folder:
        trainer = trainer_for(side, lab, Path(folder))
        trainer.add_callback(Clock())
        trainer.train()
    tokens = [log["completions/mean_length"] for log in trainer.state.log_history if "completions/mean_length" in log]
    peak = torch.cuda.max_memory_allocated() or resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024
    # The first step also builds the optimizer's state, so it is left out.
    return {
        "cold": fmean(seconds[1:3]),
        "warm": fmean(seconds[3:] or seconds[1:]),
        "tokens": fmean(tokens),
        "gb": peak / 1e9,
    }


def in_a_process(side, overrides):
    output = subprocess.run(
        [sys.executable, __file__, "--side", side, *overrides], check=True, stdout=subprocess.PIPE, text=True
    )
    return json.loads(output.stdout.splitlines()[-1])


if __name__ == "__main__" and sys.argv[1:2] == ["--side"]:
    print(json.dumps(measure(sys.argv[2], sys.argv[3:])))
elif __name__ == "__main__":
    for response in ("think", "choice"):
        stock, ours = (
            in_a_process(side, [f"train.response={response}", *sys.argv[1:]]) for side in ("stock", "rewardlab")
        )
        print(f"{response}: stock {stock['cold']:.2f} s a step, {stock['gb']:.1f} GB, {stock['tokens']:.0f} tokens")
        for cache in ("cold", "warm"):
            print(f"  {cache} cache: {ours[cache]:.2f} s, {stock['cold'] / ours[cache]:.1f}× as fast")
        print(f"  {ours['gb']:.1f} GB, {ours['tokens']:.0f} tokens", flush=True)
