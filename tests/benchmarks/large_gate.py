"""The gate on 200,000 rows with a regex reward: python tests/benchmarks/large_gate.py"""

import json
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory

import psutil

REWARD = """
import re

def correct(completions, answer, **kwargs):
    found = [re.findall(r"<answer>([^<]*)</answer>", each.rpartition("</think>")[2]) for each in completions]
    return [float([text.strip() for text in texts] == [right]) for texts, right in zip(found, answer)]
"""
ASK = "Think in <think></think>, and answer in <answer></answer>."

with TemporaryDirectory() as folder:
    rows = ({"prompt": f"What is {n} + 17? {ASK}", "answer": str(n + 17)} for n in range(200_000))
    Path(folder, "rows.jsonl").write_text("\n".join(map(json.dumps, rows)))
    Path(folder, "reward.py").write_text(REWARD)
    command = [sys.executable, "-m", "rewardlab", "audit", "reward.py", "--data", "rows.jsonl", "--fail-on", "warning"]
    started, peak, audit = time.perf_counter(), 0, psutil.Popen(command, cwd=folder, stdout=subprocess.DEVNULL)
    while audit.poll() is None:
        with suppress(psutil.Error):  # The proportional size counts the pages that forks share only once.
            peak = max(peak, sum(each.memory_full_info().pss for each in [audit, *audit.children(recursive=True)]))
        time.sleep(0.5)
    print(f"Exit {audit.returncode} after {time.perf_counter() - started:.0f} s, with {peak / 1e6:.0f} MB at most")
