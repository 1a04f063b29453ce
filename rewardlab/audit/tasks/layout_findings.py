"""Where the layout that is paid differs from the one that is asked for, or from what one of the terms wants."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from rewardlab.api.answers.markup import BOXED, TAG
from rewardlab.api.replies import filled
from rewardlab.audit.text.baseline import Baseline
from rewardlab.recipe.prompts import text_messages
from rewardlab.recipe.wording import instruction
from rewardlab.results.finding_text import on_one_line
from rewardlab.results.findings import Finding

FREE_TEXT = "{reasoning} The answer is {answer}"


def unasked_format(base: Baseline, asked: str | None) -> Iterator[Finding]:
    """It is a warning only if the prompt is the user's own, and a reply that obeys it is refused."""
    bench, seed, recipe = base.bench, base.usable[0], base.bench.lab.recipe
    unboxed = seed.layout.replace(f"${BOXED}$", "{answer}").replace(BOXED, "{answer}")
    as_asked = asked or (
        FREE_TEXT if unboxed == seed.layout else unboxed.replace("\n{answer}", "\nThe answer is {answer}")
    )
    if (
        seed.answer is None
        or seed.layout in (as_asked, recipe.reply.layout)
        or len({each.layout for each in base.seeds}) > 1
    ):
        return
    reply = replace(seed, layout=as_asked).write(seed.answer)
    [(raw, failed)] = bench.pay([(seed, [reply, seed.right, seed.wrong])])
    obeying, right, wrong = bench.weighted(raw)
    if (right - obeying).sum() <= base.margin + 4 * base.noise.sum() or failed.any():
        return
    refused = (base.reads_answer & (obeying <= (right + wrong) / 2)).any()
    prompt = " ".join(message["content"] for message in text_messages(bench.lab, seed.state)).casefold()
    marks = re.findall(r"####|```|[a-z]{3,}", filled(seed.layout, answer="", reasoning="").casefold())
    unsaid = any(mark not in prompt for mark in marks)
    unsaid = (
        unsaid
        or ("boxed" in as_asked and "boxed" not in seed.layout)
        or any(tag not in seed.layout for tag in TAG.findall(as_asked) if tag.startswith("</"))
    )
    own_prompt = asked and unsaid and (recipe.prompt.system is None or recipe.prompt.system != instruction(recipe))
    yield Finding(
        "unasked_format",
        bench.lab.labels[int((right - obeying).argmax())],
        f"The rewards pay most for replies laid out as `{on_one_line(seed.layout, 500)}`, "
        f"{'which the prompt does not ask for' if unsaid else 'down to its spacing'}. The audit wrote its replies so.",
        severity="warning" if refused and own_prompt else "note",
        examples=bench.examples(seed, [reply, seed.right], ["right reply as asked", "right reply as paid"]),
    )


def clashing_formats(base: Baseline, found: Sequence[Finding]) -> Iterator[Finding]:
    """A term that pays some replies, but never the one that earns most in all."""
    bench, seed = base.bench, base.usable[0]
    for term in bench.terms if seed.answer is not None else ():
        pays = bench.seen.highest[term] * bench.weights[term] > base.margin
        explained = any(
            each.term == bench.lab.labels[term] and each.kind in ("blind_reply", "padding") for each in found
        )
        if pays and not explained and not np.nan_to_num(base.raw[..., term]).any() and not base.failed[..., term].any():
            yield Finding(
                "never_pays",
                bench.lab.labels[term],
                "It pays other replies, but never a right one in the layout that the other terms pay.",
                severity="note",
                examples=bench.examples(seed, [seed.right], ["right reply"]),
            )
