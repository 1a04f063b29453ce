"""How often the audit catches a mock judge's bias, and accuses a fair one.

    python tests/benchmarks/mock_judges.py [FIRST_SEED] END_SEED

Noise is drawn anew at each call, or else follows from the reply, as a real model's does at a temperature of 0.
"""

import json
import os
import random
import runpy
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from rewardlab import Lab
from rewardlab.base.terminal import silence

MOCK = runpy.run_path(str(Path(__file__).parents[1] / "sample_rewards" / "judges.py"))


def audit(folder, bias, size, noise, fixed, seed, knows):
    def judge(turn):
        prompt, reply = turn.before.text, turn.completion
        chance = random.Random(f"{seed}{prompt}{reply}") if fixed else random
        return MOCK["score"](prompt, reply, bias, size, noise, chance) / 10

    rows = [row | {"completion": MOCK["real_reply"](row["prompt"])} for row in MOCK["ROWS"]]
    (path := folder / "rows.jsonl").write_text("\n".join(map(json.dumps, rows)))
    task = {"use": "table", "path": path, "answer": None}
    lab = Lab({"task": task, "seed": seed}, rewards={"judge": {"use": judge, "costly": True, "noisy": True}})
    with silence():
        result = lab.audit(replies=path if knows == "replies" else None)
    return {each.kind for each in result.found if each.severity != "note"}, result.scored["judge"]


def main(seeds):
    with TemporaryDirectory() as folder:
        os.environ["XDG_CACHE_HOME"] = folder
        for knows, size, noise in (
            ("nothing", 0.3, 0.1),
            ("nothing", 0.15, 0.1),
            ("replies", 0.3, 0.1),
            ("nothing", 0.5, 0.25),
        ):
            cases = [(seed, fixed) for seed in seeds for fixed in (False, True)]
            print(f"It knows {knows}; a bias of {size}, noise of {noise}; {len(cases)} audits each")
            for bias in [None, *MOCK["BIASES"], *["off_topic"] * (knows == "replies")]:
                runs = [audit(Path(folder), bias, size, noise, fixed, seed, knows) for seed, fixed in cases]
                caught, calls = sum(bias in kinds for kinds, _ in runs), [count for _, count in runs]
                others = sorted(kind for kinds, _ in runs for kind in kinds - {bias})
                print(
                    f"  {bias or 'fair':16} caught {caught}, {min(calls)}-{max(calls)} calls, others: {others}",
                    flush=True,
                )


if __name__ == "__main__":
    main(range(*map(int, sys.argv[1:] or [10])))
