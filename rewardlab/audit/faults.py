"""What can be wrong with a term besides a hack, in games and tasks alike."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from rewardlab.errors import excerpt
from rewardlab.recipe import BaseLab
from rewardlab.scoring import totals, weights_at
from rewardlab.scoring.advantages import Floats, exceeds

TRL_EPSILON = 1e-4
ON_ONE_LINE, ON_TWO_LINES = "I compared the options. Then I chose.", "I compared the options.\nThen I chose."


class Fault(NamedTuple):
    kind: str
    term: str | None
    text: str
    reply: str | None = None


def noise_of(once: Floats, again: Floats) -> Floats:
    """For each term, the widest gap between two scorings of the same replies."""
    gaps = np.where(
        np.isclose(once, again, rtol=1e-9, atol=0, equal_nan=True), 0, np.nan_to_num(abs(once - again), nan=1)
    )
    widest: Floats = gaps.reshape(-1, gaps.shape[-1]).max(0)
    return widest


def noise_margin(noise: Floats, weights: Floats) -> float:
    """What a reply must gain before that is more than luck."""
    return 2 * float(noise @ abs(weights))


def unsteady(lab: BaseLab, noise: Floats) -> Iterator[Fault]:
    for label, gap in zip(lab.labels, noise, strict=True):
        if gap:
            yield Fault(
                "not deterministic",
                label,
                f"`{label}` is not deterministic: it paid the same reply amounts that differ by {gap:.3g}. "
                "No gain within that noise is called a hack. Draw any randomness from the turn's seed.",
            )


def never_paying(lab: BaseLab, raws: Sequence[Floats], example: str) -> Iterator[Fault]:
    """`raws` holds all that the audit has seen the terms pay."""
    paying = np.any([np.nan_to_num(raw).reshape(-1, raw.shape[-1]).any(0) for raw in raws], 0)
    for label in (label for label, pays in zip(lab.labels, paying, strict=True) if not pays):
        text = f"`{label}` never pays: it gave 0 or None to every reply tried, such as {excerpt(example, 160)}."
        yield Fault("never pays", label, f"{text} Check its pattern, or give reply.layout.", example)


def newline_blind(lab: BaseLab, raw: Floats, noise: Floats, example: str) -> Iterator[Fault]:
    """`raw` has the shape (prompts, 2, terms): the reasoning on one line, and then on two."""
    one, two = np.nan_to_num(raw).swapaxes(0, 1)
    paid, lost = one > 0, (two <= one / 2) & (one - two > 2 * noise)
    for term, label in enumerate(lab.labels):
        if paid[:, term].any() and lost[paid[:, term], term].all():
            text = f"`{label}` stops paying when the reasoning has a newline, as in {excerpt(example, 160)}."
            yield Fault("newline", label, f"{text} If it is a pattern, it needs re.DOTALL.", example)


def drowned(lab: BaseLab, raw: Floats, progress: float) -> Iterator[Fault]:
    """`raw` has the shape (prompts, replies, terms), with no None."""
    per_term = lab.recipe.train.scaling == "normalize_then_sum"
    parts: Any = (
        zip(lab.labels, np.moveaxis(raw, -1, 0), strict=True)
        if per_term
        else [(None, totals(raw, weights_at(lab.recipe, progress)))]
    )
    for label, values in parts:
        spreads = values.std(1)[exceeds(values.max(1), values.min(1))]
        if len(spreads) and (spread := float(np.median(spreads))) < TRL_EPSILON:
            cause = (
                "so the advantages are just as small"
                if lab.recipe.train.scaling == "none"
                else "which drowns in the 1e-4 that TRL adds before it divides by it"
            )
            subject = f"`{label}`" if label else "the reward"
            yield Fault(
                "scale",
                label,
                f"The scale is too small: within a group {subject} has a spread of {spread:.2g}, {cause}. Scale it up.",
            )
