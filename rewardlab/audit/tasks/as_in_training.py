"""Faults that show only under a trainer's own habits: verl's threads, and TRL's reuse of environments."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from rewardlab.api.relations import Seed
from rewardlab.api.toolbox import Toolbox
from rewardlab.audit.tasks.agents import calls_in, made_up_calls, played
from rewardlab.audit.text.baseline import Baseline
from rewardlab.base.awaiting import awaited
from rewardlab.base.errors import excerpt
from rewardlab.results.finding_text import amount
from rewardlab.results.findings import Finding
from rewardlab.scoring.time_limit import TimeLimited


def main_thread_only(base: Baseline, caller: TimeLimited) -> Iterator[Finding]:
    bench, seed = base.bench, base.usable[0]
    [(raw, _)] = bench.pay([(seed, [seed.right])])
    for term, reward in enumerate(bench.lab.rewards):
        is_for_verl = reward.opened and {"solution_str", "solution_strs"} & {*reward.opened.names_read}
        if not is_for_verl or reward.costly or base.noisy[term] or np.isnan(raw[0, term]):
            continue
        for value in caller.in_a_thread(term, seed.state, seed.right):
            if not (isinstance(value, float) and np.isclose(value, raw[0, term])):
                there = f"pays {amount(value)}" if isinstance(value, float) else getattr(value, "what", "gives None")
                yield Finding(
                    "main_thread_only",
                    bench.lab.labels[term],
                    f"It pays a right reply {amount(raw[0, term])} in the main thread. Called from another thread, as "
                    f"verl may call it, it {there}.",
                    examples=bench.examples(seed, [seed.right], ["right reply, in the main thread"]),
                )


def state_survives_reset(toolbox: Toolbox, seeds: Sequence[Seed]) -> Iterator[Finding]:
    """Play one episode in a new environment, and in one that has just played another problem and been reset."""
    if toolbox.factory is None:
        return
    earlier, seed = seeds[-1], seeds[0]
    fresh, again = (_outcome(toolbox, toolbox.new_environment(), seed) for _ in range(2))
    _outcome(toolbox, used := toolbox.new_environment(), earlier)
    for what, value in _outcome(toolbox, used, seed).items():
        if fresh.get(what) == again.get(what) != value:
            yield Finding(
                "state_survives_reset",
                None,
                f"On problem {seed.number}, {what} is {excerpt(fresh.get(what), 80)} in a new environment, and "
                f"{excerpt(value, 80)} in one that was reset after another episode.",
            )
            return


def _outcome(toolbox: Toolbox, environment: Any, seed: Seed) -> dict[str, str]:
    """Give the observation, each tool's result and the environment's own reward, as text."""
    own = replace(toolbox, factory=lambda: environment)
    observation = own.start(seed.state, seed.luck).observation
    messages = played(own, seed, [*made_up_calls(toolbox, 0), *calls_in(seed.right)], "").messages
    results = {
        f"the result of call {number} (`{message['name']}`)": str(message["content"])
        for number, message in enumerate((each for each in messages if each["role"] == "tool"), 1)
    }
    try:
        reward = str(awaited(environment.get_reward())) if toolbox.has_reward else ""
    except Exception:  # The audit reports that elsewhere.
        reward = ""
    return {"the observation": str(observation), **results, "`get_reward()`": reward}
