"""Time and memory of `diagnose` on a million replies: python tests/benchmarks/large_diagnosis.py [REPLIES_A_STEP]

The logs are made ones with three terms, chat messages, and replies of about 300 characters in groups of 8.
"""

import os
import subprocess
import sys
import tempfile
import time
from functools import partial
from itertools import cycle
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1]))

from made_logs import Run, write_trl, write_verl

REPLIES = 1_000_000

if __name__ == "__main__":
    size = int(sys.argv[1]) if sys.argv[1:] else 1000
    distinct = list(Run(steps=20, groups=size // 8, size=8, words=(60, 60), third="judge").batches())
    for name, write in {"TRL": partial(write_trl, chat=True), "verl": write_verl}.items():
        with tempfile.TemporaryDirectory() as scratch:
            steps = zip(range(1, REPLIES // size + 1), cycle(distinct))
            write(Path(scratch), (batch | {"step": step} for step, batch in steps))
            start, command = time.perf_counter(), [sys.executable, "-m", "rewardlab", "diagnose", scratch, "--json"]
            _, status, usage = os.wait4(subprocess.Popen(command, stdout=subprocess.DEVNULL).pid, 0)
            assert status == 0
            seconds = f"{time.perf_counter() - start:.1f} s ({usage.ru_utime + usage.ru_stime:.1f} s of CPU)"
            print(f"{name}, {size:,} replies a step: {seconds}, {usage.ru_maxrss / 1024:.0f} MB")
