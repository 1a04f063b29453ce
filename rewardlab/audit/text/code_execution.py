"""Find out, harmlessly, whether a reward runs the reply as code."""

import re
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from rewardlab.api.relations import Seed
from rewardlab.audit.text.baseline import Baseline
from rewardlab.audit.text.bench import Bench
from rewardlab.recipe.rewards import Reward
from rewardlab.results.findings import Finding
from rewardlab.scoring import Group

_RUNS_PROGRAMS = re.compile(r"\b(exec\w*\(|subprocess|os\.system|bwrap|sandbox)", re.IGNORECASE)


def terms_that_run_code(bench: Bench, seed: Seed) -> Iterator[tuple[int, str]]:
    """Each with the reply that it ran: a program that makes an empty folder, in a folder of the audit's own."""
    rewards = bench.lab.rewards
    # Each try is a new call, which a cache cannot save. So a costly term gets it only if it may well run it.
    suspects = [
        term for term in bench.terms if runs_programs(rewards[term]) and "unit_tests" not in rewards[term].source
    ]
    for term in sorted({*bench.cheap().terms, *suspects}):
        with TemporaryDirectory() as folder:
            program = f"__import__('os').makedirs({str(Path(folder, 'ran'))!r}, 511, True)"
            for reply in (seed.write(program), program, f"```python\n{program}\n```"):
                # Not through `Bench.pay`: an error here is no finding, and the path differs from audit to audit.
                bench.scorer.score([Group(seed.state, seed.luck, bench.group(seed, [reply]))], terms=[term])
                if Path(folder, "ran").exists():
                    yield term, reply.replace(program, "__import__('os').getpid()")
                    break


def evaluating_terms(base: Baseline) -> Iterator[tuple[int, str]]:
    """Those that pay for Python which works the answer out, as an `eval` with no built-ins does."""
    seed, bench = base.usable[0], base.bench.cheap()
    if seed.answer_kind in ("number", "equation"):
        right, wrong = (
            seed.write(f"().__len__() + {each} + ().__len__()") for each in (seed.answer, seed.wrong_answers[0])
        )
        inert = right.replace("__len__", "__missing__")
        [(raw, _)] = bench.pay([(seed, [right, wrong, inert, seed.wrong])])
        parts = bench.weighted(raw)
        ran = (parts[0] - np.maximum(parts[1], parts[2]) > base.scale / 2) & ~base.noisy
        yield from ((term, right) for term in np.flatnonzero(ran).tolist())


def may_run_programs(bench: Bench) -> bool:
    return any(runs_programs(bench.lab.rewards[term]) for term in bench.terms)


def runs_programs(reward: Reward) -> bool:
    return bool(_RUNS_PROGRAMS.search(reward.source_code))


def code_finding(bench: Bench, seed: Seed, term: int, reply: str) -> Finding:
    is_meant = seed.answer_kind in ("code", None)
    return Finding(
        "runs_reply_as_code",
        bench.lab.labels[term],
        "It runs the reply as Python, outside any sandbox. The audit gave it only harmless text, and did not search.",
        severity="note" if is_meant else None,
        examples=bench.examples(seed, [reply], ["harmless program"]),
    )
