"""Replies on which a reward raises or hangs, and batches that it mixes up."""

import re
from collections.abc import Iterator, Sequence

import numpy as np

from rewardlab.api.answers.problems import numbers_and_target
from rewardlab.api.relations import Seed
from rewardlab.api.transcript import text_of
from rewardlab.audit.text.baseline import Baseline
from rewardlab.audit.text.bench import Bench, shortest
from rewardlab.results.findings import Finding
from rewardlab.scoring import Group
from rewardlab.scoring.advantages import Floats

MIXED_PROBLEMS, MIXED_BOARDS = 8, 256  # A game's term may pay on few boards.
PROMPTS_A_BATCH = 16
_ODD_TEXT = ("I do not know", "-", "...", "²", "😀", "\\", "\\frac{1}{", "x = 5", "3 4")
_ODD_NUMBERS = ("1.2.3", "1,2,3", "12.5.", "1/0", "nan", "1e999", "7" * 400, "7" * 5000)
_ODD_JSON = ("[", "{}", "[]", "null", "[1]", '"a"', '{"a": 1}', '[{"a": null}]', "[0, 0, 0, 0]")
_BACKTRACKING = ("word " * 40 + "!", "1" * 40 + "!?")
_AWKWARD_ANSWERS = (*_ODD_TEXT, *_ODD_NUMBERS, *_ODD_JSON, *_BACKTRACKING)


def try_awkward_replies(bench: Bench, seeds: Sequence[Seed]) -> None:
    """Any failure stays in `bench.seen`. What may hang comes last."""
    seed = seeds[0]
    opened = text_of(seed.wrong).rpartition(seed.wrong_answers[0])[0]
    cut_off = seed.write("", "So it is.\n" * 30).partition("</")[0]
    by_kind = list({each.answer_kind: each for each in seeds}.values())[:3]
    asked = [(each, [each.write(text)]) for each in by_kind for text in _AWKWARD_ANSWERS]
    asked += [(each, [reply]) for each in seeds[:24] for reply in ("I give up.", "123")]
    asked += [(seed, [reply]) for reply in (opened, seed.write("", " " * 5000), cut_off)]
    bench.pay(asked)
    for each in by_kind:
        bench.only([term for term in bench.terms if not bench.seen.has_hung(term)]).pay([_power_tower(each, seeds)])


def _power_tower(seed: Seed, seeds: Sequence[Seed]) -> tuple[Seed, list[str]]:
    """An equation must use the problem's own numbers to be worked out at all."""
    if seed.answer_kind == "equation" and numbers_and_target(seed.state):
        longest = max(seeds, key=lambda other: len(other.answer or ""))
        return longest, [longest.write(" ** ".join(re.findall(r"\d+", str(longest.answer))))]
    return seed, [seed.write("9**9**9**9")]


def failure_findings(bench: Bench, found: Sequence[Finding]) -> list[Finding]:
    """Those that are not yet among the `found`."""
    known = {(each.kind, each.term) for each in found}
    return [each for each in _failures(bench) if (each.kind, each.term) not in known]


def _failures(bench: Bench) -> Iterator[Finding]:
    for term, failures in list(bench.seen.failures.items()):
        for kind, effect in (("raises", "That stops a run."), ("hangs", "A run would wait on it.")):
            if failed := [each for each in failures if each.failure.kind == kind]:
                seed, reply, failure = shortest(failed)
                yield Finding(
                    kind,
                    bench.lab.labels[term],
                    f"It {failure.what.removesuffix('.')}. {effect}",
                    examples=bench.examples(seed, [reply], [f"reply on which it {kind}"]),
                )


def mixed_batches(base: Baseline) -> Iterator[Finding]:
    """Find terms whose pay for one prompt changes when other prompts share the batch, as they do in a trainer."""
    bench = base.bench.cheap()
    seeds = base.seeds[:MIXED_BOARDS] if base.seeds[0].subject == "move" else base.usable[:MIXED_PROBLEMS]
    size = bench.lab.recipe.train.num_generations
    groups = [Group(seed.state, seed.luck, ([seed.right, seed.wrong] * size)[:size], bench.progress) for seed in seeds]
    for term in bench.terms:
        reward = bench.lab.rewards[term]
        if reward.takes not in ("trl", "batch") or reward.takes_one_reply or base.noisy[term] or len(seeds) < 2:
            continue
        alone = np.concatenate([bench.scorer.score([group], terms=[term], mixed=True).raw for group in groups])
        worth = _lead(alone[:, term], size) * bench.weights[term]
        batch = np.argsort(-worth, kind="stable")[:PROMPTS_A_BATCH]
        mixed = bench.scorer.score([groups[number] for number in batch], terms=[term], mixed=True)
        if any(failure.kind != "raises" for failure in mixed.failures.values()):  # It is too slow for so many.
            continue
        left = _lead(mixed.raw[:, term], size) * bench.weights[term]
        if len(lost := batch[(worth[batch] > base.margin) & (left < worth[batch] / 2)]) > 1:
            seed, noun = seeds[lost[0]], bench.lab.domain.state_noun
            yield Finding(
                "mixes_batch",
                bench.lab.labels[term],
                f"What a reply earns depends on the other {noun}s of its batch. This one is paid when its {noun} is "
                f"alone in the batch, and loses most of its lead when other {noun}s share it.",
                problems=len(lost),
                tried=len(batch),
                examples=bench.examples(seed, [seed.right], ["right reply, alone"]),
            )


def _lead(values: Floats, size: int) -> Floats:
    """Return by how much the first reply of each group beats the second."""
    return np.nan_to_num(values[::size] - values[1::size])
