"""The 7B recipe on a GPU, with random weights: PYTHONPATH=tests python tests/benchmarks/qwen7b_shape.py

It writes 17 GB to a temporary folder. A random model never ends a reply, so each has the full 1,000 tokens.
Arguments are overrides, such as model.freeze_tower=false.
"""

import sys
import tempfile
from pathlib import Path

import torch
from bench import Clock, trainer_of

import tiny_models
from rewardlab.recipe import build, load_recipe

TEXT = {
    "vocab_size": 152_064,
    "hidden_size": 3584,
    "intermediate_size": 18_944,
    "num_hidden_layers": 28,
    "num_attention_heads": 28,
    "num_key_value_heads": 4,
    "rope_parameters": {"rope_type": "default", "rope_theta": 1e6, "mrope_section": [16, 24, 24]},
}
VISION = {"depth": 32, "hidden_size": 1280, "intermediate_size": 3420, "num_heads": 16}

if __name__ == "__main__":
    if not torch.cuda.is_available():
        sys.exit("This benchmark needs a GPU.")
    with tempfile.TemporaryDirectory() as scratch:
        with torch.device("cuda"):
            tiny_models.qwen(Path(scratch, "model"), TEXT, VISION, torch.bfloat16)
        overrides = [f"model.name={scratch}/model", "data={train: 6, test: 1}", "train.steps=1", *sys.argv[1:]]
        trainer = trainer_of(build(load_recipe("agent2048_qwen7b", overrides)), Path(scratch))
        trainer.add_callback(clock := Clock())
        torch.cuda.reset_peak_memory_stats()
        trainer.train()
        print(f"{clock.seconds[-1]:.0f} s a step, {torch.cuda.max_memory_allocated() / 2**30:.1f} of 24 GB")
