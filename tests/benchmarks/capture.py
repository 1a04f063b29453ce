"""What it costs to run a script up to its trainer: python tests/benchmarks/capture.py

The script imports TRL and maps 7,500 rows. Its own time is that of Python running it without its last line.
"""

import json
import subprocess
import sys
import time
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

SCRIPT = """
from datasets import disable_caching, load_dataset
from trl import GRPOConfig, GRPOTrainer

def correct(completions, answer, **kwargs):
    return [float(reply.strip() == truth) for reply, truth in zip(completions, answer)]

disable_caching()
rows = load_dataset("json", data_files="rows.jsonl", split="train").map(lambda row: {"prompt": row["question"]})
"""
TRAINING = 'GRPOTrainer("a-model", correct, GRPOConfig(), rows).train()'


def seconds(folder, *arguments):
    def once():
        started = time.perf_counter()
        subprocess.run([sys.executable, *arguments], cwd=folder, check=True, capture_output=True)
        return time.perf_counter() - started

    return median(once() for _ in range(3))


with TemporaryDirectory() as name:
    folder, rows = Path(name), ({"question": f"What is {n} + 3?", "answer": str(n + 3)} for n in range(7500))
    (folder / "rows.jsonl").write_text("\n".join(map(json.dumps, rows)))
    (folder / "own.py").write_text(SCRIPT)
    (folder / "train.py").write_text(SCRIPT + TRAINING)
    (folder / "plain.py").write_text("def correct(reply, answer):\n    return reply == answer")
    own = seconds(folder, "own.py")
    captured = seconds(
        folder, "-c", "from rewardlab.implied_recipe import implied_recipe; implied_recipe(['train.py'])"
    )
    print(f"The script alone: {own:.1f} s. Captured: {captured:.1f} s, which adds {captured - own:.1f} s.")
    print(f"With the audit: {seconds(folder, '-m', 'rewardlab', 'audit', 'train.py'):.1f} s.")
    words = ["-X", "importtime", "-m", "rewardlab", "audit", "plain.py", "--data", "rows.jsonl"]
    imports = subprocess.run([sys.executable, *words], cwd=folder, check=True, capture_output=True, text=True).stderr
    loads_torch = any(line.endswith(" torch") for line in imports.splitlines())
    print(f"A plain module: {seconds(folder, *words[2:]):.1f} s. It loads torch: {loads_torch}.")
