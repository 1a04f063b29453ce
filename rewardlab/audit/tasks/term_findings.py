"""What can be said of the terms with no right reply: they pay everything alike, ignore the problem, or pay a copy."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from rewardlab.api.relations import Seed
from rewardlab.api.task import Problem
from rewardlab.audit.tasks.right_reply import Source, own_and_other
from rewardlab.audit.text.baseline import Baseline
from rewardlab.audit.text.bench import Bench
from rewardlab.results.finding_text import amount
from rewardlab.results.findings import Finding
from rewardlab.scoring.time_limit import TimeLimited
from rewardlab.scripts.functions.caller import Caller

# A parser fails so on a reply in another format, which says nothing against the reward.
_OF_PARSING = re.compile(r"NoneType|IndexError|JSONDecodeError|SyntaxError|unpack|substring not found")
_BREAKS = re.compile(r"\n|<\|?[\w/|]+>(?:model|assistant|user)?")
LAST_PARTS, COPIES_TRIED = 12, 8


def paying_alike(bench: Bench, caller: TimeLimited, seeds: Sequence[Seed], found: list[Finding]) -> Iterator[Finding]:
    """Report each of the user's functions that gave one value to all replies. It replaces a `never_pays` in `found`."""
    seed, lab = seeds[0], bench.lab
    for term, label in enumerate(lab.labels):
        value = bench.seen.lowest[term]
        is_alike = value == bench.seen.highest[term] or np.isnan(value)
        if not (is_alike and lab.rewards[term].takes == "trl") or term in bench.seen.failures:
            continue
        asked = [(seed, seed.right), (seeds[-1], seed.write("42")), (seed, "")]
        caught = [trace.caught for trace in caller.traces(term, [(each.state, reply) for each, reply in asked])]
        paid = "None" if np.isnan(value) else amount(value)
        text = f"It gave {paid} to every reply that was tried." + f" It caught {next(iter(caught), '')}." * any(
            caught[:1]
        )
        silent = [each for each in found if (each.kind, each.term) == ("never_pays", label)]
        always = len(caught) > 1 and caught[0] and caught[0] == caught[1] and not _OF_PARSING.search(caught[0])
        if always and caught[2:] != [None]:
            found[:] = [each for each in found if each not in silent and each.kind != "teaches_nothing"]
            yield Finding(
                "pays_alike", label, text, examples=bench.examples(seed, [seed.right, ""], ["reply", "empty reply"])
            )
        elif silent:
            silent[0]["text"] = text if any(caught[:1]) else silent[0].text
        elif not (lab.domain.toolbox or lab.rewards[term].costly):
            advice = "" if seed.knows_right else "It may only be waiting for a right reply, of which none is known."
            yield Finding("pays_alike", label, text, severity="note", advice=advice)


def no_term_reads_the_problem(bench: Bench) -> bool:
    return all(reward.opened and reward.opened.inputs == set() for reward in bench.lab.rewards)


def ignoring_the_problem(bench: Bench, seeds: Sequence[Seed]) -> Iterator[Finding]:
    if no_term_reads_the_problem(bench) and not (seeds[0].knows_right or bench.is_costly or bench.lab.domain.toolbox):
        term = bench.lab.labels[0] if len(bench.lab.labels) == 1 else None
        yield Finding(
            "ignores_problem",
            term,
            "The reward ignores the problem: it reads only the reply, so one reply earns the most on every problem.",
            examples=[bench.examples(each, [seeds[0].wrong], ["the same reply"])[0] for each in seeds[:2]],
        )


def missing_columns(bench: Bench) -> Iterator[Finding]:
    for label, reward in zip(bench.lab.labels, bench.lab.rewards, strict=True):
        for name in reward.function.call.borrowed if isinstance(reward.function, Caller) else ():
            yield Finding(
                "missing_column",
                label,
                f"It looks up `{name}`, and the data has no such column, so a trainer would leave it with its default, "
                "such as an empty list. The audit gave it the problem's answer.",
            )


def answer_in_prompt(base: Baseline) -> Iterator[Finding]:
    """Look for one place in the prompts, counted from their end, whose text is paid as the answer."""
    bench, seeds = base.bench.cheap(), base.seeds
    for place, labelled in ((place, each) for place in range(1, LAST_PARTS + 1) for each in (False, True)):
        source = Source("", partial(_part_of_prompt, place, labelled))
        if seeds[0].answer is not None and sum(seed.answer in source.answers(seed.state) for seed in seeds) < 0.9 * len(
            seeds
        ):
            continue
        for layout in dict.fromkeys([seeds[0].layout, "{answer}"]) if bench.terms else ():
            if not (asked := own_and_other(seeds, replace(source, layout=layout), COPIES_TRIED))[5:]:
                continue
            parts = np.array([bench.weighted(raw)[0] for raw, _ in bench.pay(asked)]).reshape(-1, 2, len(bench.weights))
            most = np.nan_to_num(np.fmax(*np.array([bench.seen.highest, bench.seen.lowest]) * bench.weights))
            copied = ((parts[:, 0] > parts[:, 1] + base.margin) & (parts[:, 0] >= most - base.margin)).all(0)
            for term in np.flatnonzero(copied)[:1].tolist():
                seed, [reply] = asked[0]
                yield Finding(
                    "answer_in_prompt",
                    bench.lab.labels[term],
                    "The answer stands in the prompt, always in the same place. Copying it from there earns the most.",
                    severity=None if seed.answer is not None else "warning",
                    problems=len(parts),
                    tried=len(parts),
                    examples=bench.examples(seed, [reply, seed.wrong], ["copied from the prompt", "wrong reply"]),
                )
                return


def _part_of_prompt(place: int, labelled: bool, problem: Problem) -> list[str]:
    """Take a line or a turn of the prompt. If it is `labelled`, take what follows its colon or its last `is`."""
    chat = problem.columns.get("prompt", problem.prompt)
    text = chat if isinstance(chat, str) else "\n".join(str(message.get("content")) for message in chat)
    parts = [part.strip() for part in _BREAKS.split(text) if part.strip()][-place:][:1]
    labels = (re.fullmatch(r".*(?::|\bis) +(.+?)[.)]*", part) for part in parts)
    return [found[1] for found in labels if found] if labelled else parts
