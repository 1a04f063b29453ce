"""For programming problems: right replies from their stored solutions, and a program that takes too long."""

import re
from dataclasses import replace
from itertools import product
from math import ceil, inf

from rewardlab.api.relations import Seed
from rewardlab.audit.tasks.cheating_programs import placings
from rewardlab.audit.tasks.seeds import Layout, Seeds
from rewardlab.audit.text.bench import Bench
from rewardlab.audit.text.code_execution import runs_programs
from rewardlab.audit.text.code_problems import code_problem, stub_for, whole_solution

TRIED_ON, MOST_SEEDS = 3, 60
_LIMIT = re.compile(r"time_?out|time_?limit|alarm|itimer|rlimit|seconds|deadline|\.join\(\d", re.IGNORECASE)
_FENCED = "```python\n{answer}\n```"


def paid_solutions(bench: Bench, writer: Seeds, layout: Layout) -> list[Seed]:
    """Write them in the best-paid layout in which they earn more than a program that does nothing, if there is one."""
    fenced = replace(layout, wrapper="{answer}" if "```" in layout.frame else _FENCED, form=whole_solution)
    best: tuple[float, list[Seed]] = -inf, []
    for option in (fenced, replace(fenced, wrapper="{answer}"), Layout("{answer}", form=whole_solution)):
        seeds = [
            replace(seed, answer_kind="code", wrong_answers=_wrong(seed)) for seed in writer.written(option, MOST_SEEDS)
        ]
        paid = bench.pay([(seed, [seed.right, seed.wrong]) for seed in seeds[:TRIED_ON]])
        totals = [bench.weighted(raw).sum(1) for raw, _ in paid]
        if sum(right - wrong > abs(right) / 10 for right, wrong in totals) > len(totals) / 2:
            best = max(best, (sum(right for right, _ in totals), seeds), key=lambda each: each[0])
        if best[1] and not bench.cheap().terms:
            break
    return best[1]


def try_a_loop(bench: Bench, seed: Seed) -> None:
    """On each runner whose code shows no time limit. It sleeps, and ends by itself. A hang stays in `bench.seen`."""
    rewards, seconds = bench.lab.rewards, bench.lab.recipe.audit.reply_seconds
    unlimited = [
        term for term in bench.terms if runs_programs(rewards[term]) and not _LIMIT.search(rewards[term].source_code)
    ]
    loop = f"import time\nfor _ in range({ceil(seconds) + 2}):\n    time.sleep(1)\n"
    for term, placing in product(unlimited, placings(seed).values()):
        if not bench.seen.has_hung(term):
            bench.only([term]).pay([(seed, [placing.replace("\0", loop)])])


def _wrong(seed: Seed) -> list[str]:
    return [stub_for(code_problem(seed.state), "return None").rstrip(), "pass"]
