"""The 7B recipe on a GPU, with random weights: PYTHONPATH=tests python tests/benchmarks/qwen7b_shape.py

It writes 17 GB to a temporary folder. A random model never ends a reply, so each has the full 1,000 tokens.
"""

import json
import sys
import tempfile
from pathlib import Path

import torch

import tiny_models
from rewardlab.recipe import load_recipe
from rewardlab.training import run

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
        for frozen in (True, False):
            torch.cuda.reset_peak_memory_stats()
            overrides = [
                f"model={{name: {scratch}/model, freeze_tower: {frozen}}}",
                "data={train: 6, test: 1}",
                "train.steps=2",
            ]
            folder = Path(run(load_recipe("agent2048_qwen7b", overrides), Path(scratch, str(frozen)))["folder"])
            history = json.loads((folder / "checkpoints/checkpoint-2/trainer_state.json").read_text())["log_history"]
            peak = torch.cuda.max_memory_allocated() / 2**30
            print(f"frozen tower {frozen}: {history[-1]['step_time']:.0f} s a step, {peak:.1f} of 24 GB")
