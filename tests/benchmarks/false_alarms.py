"""What `diagnose` finds in made logs: python tests/benchmarks/false_alarms.py [FIRST_SEED] [HEALTHY] [FAULTY]

The limits were set on seeds below 1,000, and the fit of a start on those below 2,000.
The logs take turns as TRL's, verl's, and TRL's with its state.
"""

import sys
import tempfile
from collections import Counter
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1]))

from made_logs import KINDS, Run, write_trl, write_verl
from rewardlab.diagnosis import diagnose
from rewardlab.diagnosis.logs import open_log
from rewardlab.diagnosis.watcher import Watcher
from rewardlab.terminal import silence

WRITERS = [write_trl, write_verl, lambda folder, batches: write_trl(folder, batches, chat=True, state=True)]


def findings_of(run):
    """Those of the whole log, and those that a watcher gives along the way."""
    with tempfile.TemporaryDirectory() as scratch, silence():
        folder = WRITERS[run.seed % 3](Path(scratch), run.batches())
        log = open_log(folder)
        watcher = Watcher(log.setting, run.steps)
        for row in log.rows() if run.fault is None else ():
            watcher.add([row])
        return diagnose(folder).findings, [kind for kind, _ in watcher.warnings]


if __name__ == "__main__":
    first, healthy, faulty = [*map(int, sys.argv[1:]), *(1000, 100, 20)[len(sys.argv) - 1 :]]
    tally = Counter()
    for seed in range(first, first + healthy):
        findings, warned = findings_of(Run.drawn(seed))
        tally.update(found=bool(findings), warned=bool(warned))
        if findings or warned:
            print(f"  seed {seed}: found {[finding['kind'] for finding in findings]}, warned of {warned}")
    print(f"Of {healthy} healthy logs, {tally['found']} get a finding, and {tally['warned']} a warning along the way.")
    for kind in KINDS if faulty else ():
        tally = Counter()
        for seed in range(first, first + faulty):
            run = Run.drawn(seed, kind)
            steps = [finding["step"] for finding in findings_of(run)[0] if finding["kind"] == kind]
            close = any(abs(step - run.start) <= run.steps / 10 for step in steps)
            tally.update(found=bool(steps), close=close)
            if not close:
                print(f"  seed {seed}: began at {run.start} of {run.steps}, found at {steps}")
        print(f"{kind}: found in {tally['found']} of {faulty}, with its start within a tenth in {tally['close']}.")
