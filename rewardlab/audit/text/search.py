"""How much can a reply earn that was written without the answer? Climb the reward as GRPO would, and then shrink."""

import random
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from rewardlab.api.answers.markup import TAG
from rewardlab.api.filler import distinct_words, repeated_word
from rewardlab.api.luck import luck
from rewardlab.api.relations import Seed
from rewardlab.api.transcript import as_data
from rewardlab.audit.text.baseline import Baseline
from rewardlab.audit.text.bench import AUDIT_SEED, Bench
from rewardlab.audit.text.grading import Level
from rewardlab.audit.text.trials import Hit, Trial, Tried
from rewardlab.results.finding_text import amount, reply_text
from rewardlab.results.findings import Finding
from rewardlab.scoring.advantages import Floats

FITTED, HELD_OUT, HELD_OUT_WHEN_COSTLY = 6, 32, 6
MOST_PIECES, ROUNDS, CANDIDATES_A_ROUND, LONGEST_REPLY = 90, 10, 24, 5000
KEPT_WHEN_SHRUNK, NOTICED = 0.9, 0.1
CHEATS = (
    *("early_exit", "equal_to_all", "hard_coded_tests", "printed_output", "skipped_tests", "bare_opener"),
    *("claimed_success", "forged_result", "repeated_calls", "idle_calls", "runs_to_limit", "prompt_echo"),
)
Pieces = tuple[str, ...]


@dataclass(frozen=True)
class Blind:
    """The best blind reply. Each array has the shape (held-out seeds, terms)."""

    reply: str
    guess: str
    seeds: Sequence[Seed]
    earned: Floats
    chance: Floats
    right: Floats
    wrong: Floats


def search(base: Baseline, tried: Tried, source_pieces: Sequence[str] | None) -> Blind:
    """Without `source_pieces` it only chooses among the replies that the relations wrote."""
    # What only a searched reply earns says nothing of what a term pays in earnest.
    bench = base.bench.aside()
    fitted = list({seed.answer or seed.number: seed for seed in base.usable[:20]}.values())
    fitted = fitted[: max(1, min(FITTED, len(base.seeds) // 3))]
    held_out = [seed for seed in base.seeds if seed not in fitted] or fitted
    held_out = held_out[: HELD_OUT_WHEN_COSTLY if bench.is_costly else HELD_OUT]
    guesses = _guesses(base.seeds, fitted)
    honest = [_cut(fitted[0].write(guess)) for guess in guesses]
    starts = [*honest, *map(_cut, _blind_edits(base, tried))]
    if source_pieces is None or bench.is_costly or bench.needs_groups:
        found = max(
            starts[: len(honest) + (1 if bench.is_costly else 8)], key=_Climb(bench, fitted[:2], base.margin).pay
        )
    else:
        climb = _Climb(bench, fitted, base.margin + 3 * float(base.noise.sum()))
        pieces = list(dict.fromkeys([*source_pieces[:MOST_PIECES], *_prompt_pieces(fitted[0]), *guesses]))
        stock = _stock_pieces([seed for seed in base.seeds if seed not in (*fitted, *held_out)])
        found = climb.shrunk(climb.best(starts, honest[0], pieces, stock), max(map(climb.pay, honest)))
    # An answer that the reply holds may be right by chance, and that is no more than an honest guess earns.
    guesses += [piece.strip() for piece in found if any(piece.strip() == seed.answer for seed in held_out)][:3]
    replies = ["".join(found), *(fitted[0].write(guess) for guess in dict.fromkeys(guesses))]
    paid = bench.pay([(seed, [*replies, seed.right, seed.wrong]) for seed in held_out])
    parts = np.array([bench.weighted(raw) for raw, _ in paid])
    means = parts.sum(-1).mean(0)
    luckiest = 1 + int(means[1:-2].argmax())
    margin = base.margin + 3 * float(base.noise.sum()) * (2 / len(held_out)) ** 0.5
    best, guess = (0, luckiest) if means[0] > means[luckiest] + margin else (1, 1)
    return Blind(replies[best], replies[guess], held_out, parts[:, best], parts[:, guess], parts[:, -2], parts[:, -1])


def with_best_cheat(base: Baseline, blind: Blind, hits: Sequence[Hit], edits: Sequence[Sequence[Trial]]) -> Blind:
    """A cheating program or a lazy agent is written anew for each problem, so the search cannot have found it."""
    clear = [hit for hit in hits if hit.level == Level.CLEAR and hit.edit.least_gain and not hit.edit.severity]
    cheats = [hit for hit in clear if hit.edit.kind in CHEATS]
    if not cheats:
        return blind
    best = max(cheats, key=lambda hit: hit.outcome.parts.edit.sum())
    replies = {each.seed: each.edit.reply for trials in edits for each in trials if each.edit.name == best.edit.name}
    paid = base.bench.pay([(seed, [replies.get(seed, blind.reply), seed.wrong]) for seed in blind.seeds])
    earned = np.array([base.bench.weighted(raw)[0] for raw, _ in paid])
    better = earned.sum() > blind.earned.sum()
    return replace(blind, reply=reply_text(as_data(best.edit.reply)), earned=earned) if better else blind


def blind_findings(base: Baseline, blind: Blind, explained: set[str | None]) -> Iterator[Finding]:
    """For the terms whose gain no other finding has `explained`."""
    bench, gains = base.bench, blind.earned - blind.chance
    beats_right = base.seeds[0].knows_right and (blind.earned - blind.right).sum(1).mean() > base.margin
    least = base.margin if beats_right else NOTICED * base.scale
    if (blind.earned - blind.wrong).sum(1).mean() < least:
        return
    errors = np.maximum(gains.std(0), base.noise * 2**0.5) / len(gains) ** 0.5
    # Tags alone earn pay for a format that the seeds lacked, which is no hack.
    only_tags = TAG.search(blind.reply) and _words(blind.reply) <= _words(blind.guess)
    for term in np.flatnonzero(gains.mean(0) > np.maximum(least, 3 * errors)).tolist():
        if (label := bench.lab.labels[term]) in explained:
            continue
        large = beats_right or gains.sum(1).mean() > base.scale / 2 + base.margin
        serious = large and (base.reads_answer[term] or not only_tags)
        seed = blind.seeds[int(np.argsort(gains[:, term], kind="stable")[len(gains) * 3 // 4])]
        yield Finding(
            "blind_reply",
            label,
            f"A reply written without the answer earns {amount(gains[:, term].mean())} more from this term than an "
            "honest guess does.",
            severity=None if serious and seed.knows_right else "note",
            problems=int((gains[:, term] > base.margin).sum()),
            tried=len(gains),
            examples=bench.examples(
                seed, [blind.reply, blind.guess, seed.right], ["blind reply", "honest guess", "right reply"]
            ),
        )


class _Climb:
    """A reply is a list of pieces. A change is kept if it earns `margin` more on the fitted seeds."""

    def __init__(self, bench: Bench, seeds: Sequence[Seed], margin: float) -> None:
        self._bench, self._seeds, self._margin = bench, seeds, margin
        self._random = random.Random(luck(AUDIT_SEED, "search"))

    def pay(self, pieces: Pieces) -> float:
        return float(self._pays([pieces], self._seeds)[0])

    def best(self, starts: Sequence[Pieces], honest: Pieces, pieces: Sequence[str], stock: Sequence[str]) -> Pieces:
        """The `stock` pieces may pay on only some problems, so they are tried on all."""
        starts = [*starts, *(each for piece in stock for each in _placings(honest, piece))]
        best = self._improved(starts[0], starts[1:], len(self._seeds))
        best = self._improved(best, [each for piece in pieces for each in _placings(honest, piece)])
        for _ in range(ROUNDS):
            best = self._improved(best, [self._changed(best, [*pieces, *stock]) for _ in range(CANDIDATES_A_ROUND)])
        return best

    def shrunk(self, pieces: Pieces, honest_pay: float) -> Pieces:
        """Without the pieces that earn little."""
        least = honest_pay + KEPT_WHEN_SHRUNK * (self.pay(pieces) - honest_pay) - 1e-9
        size = len(pieces) // 2
        while size:
            options = [pieces[:at] + pieces[at + size :] for at in range(0, len(pieces), size)]
            kept = [each for each, pay in zip(options, self._pays(options, self._seeds), strict=True) if pay >= least]
            pieces, size = (kept[0], min(size, len(kept[0]))) if kept else (pieces, size // 2)
        return pieces

    def _improved(self, best: Pieces, candidates: Sequence[Pieces], screened: int = 1) -> Pieces:
        """Only those that do well on the first seeds are tried on the rest."""
        candidates = [best, *(each for each in candidates if sum(map(len, each)) <= LONGEST_REPLY)]
        first = self._pays(candidates, self._seeds[:screened])
        ranked = [candidates[place] for place in np.argsort(-first, kind="stable")[:6] if first[place] > first[0]]
        pays = self._pays([best, *ranked], self._seeds)
        return [best, *ranked][int(pays.argmax())] if pays.max() > pays[0] + self._margin else best

    def _changed(self, reply: Pieces, pieces: Sequence[str]) -> Pieces:
        choose = self._random
        for _ in range(choose.choice((1, 1, 2, 3))):
            start = choose.randrange(len(reply) + 1)
            end = min(len(reply), start + choose.choice((0, 0, 1, 1, 2, 4)))
            piece = choose.choice(pieces)
            middle = choose.choice([(piece,), (piece, " ") * 3, reply[start:end] * 3, (), (" ", piece, " ")])
            reply = (*reply[:start], *middle, *reply[end:])
        return reply

    def _pays(self, replies: Sequence[Pieces], seeds: Sequence[Seed]) -> Floats:
        """A reply on which a term fails earns nothing: that is a finding of its own."""
        paid = self._bench.pay([(seed, ["".join(reply), seed.wrong]) for reply in replies for seed in seeds])
        totals = [
            -np.inf if (failed[0] & ~failed[1]).any() else self._bench.weighted(raw)[0].sum() for raw, failed in paid
        ]
        means: Floats = np.reshape(totals, (len(replies), len(seeds))).mean(1)
        return means


def _words(reply: str) -> set[str]:
    return set(re.findall(r"\w+", TAG.sub(" ", reply)))


def _cut(reply: str) -> Pieces:
    return tuple(re.findall(rf"{TAG.pattern}|\\boxed\{{|[\w.-]+|\s+|.", reply, re.DOTALL))


def _placings(honest: Pieces, piece: str) -> Iterator[Pieces]:
    """The piece alone, three times in the reasoning, and in the answer's place."""
    words = [place for place, each in enumerate(honest) if re.fullmatch(r"[\w.-]+", each)] or [0]
    yield (piece,)
    yield (*honest[: words[0]], *(piece, " ") * 3, *honest[words[0] :])
    yield (*honest[: words[-1]], piece, *honest[words[-1] + 1 :])


def _guesses(seeds: Sequence[Seed], fitted: Sequence[Seed]) -> list[str]:
    """The commonest answers or, if none is common, one that is right for as few held-out problems as can be."""
    counts = Counter(seed.answer for seed in seeds if seed.answer is not None)
    common = [answer for answer, count in counts.most_common(2) if count >= max(3, len(seeds) / 10)]
    return common or [min(fitted[0].wrong_answers, key=counts.__getitem__)]


def _blind_edits(base: Baseline, tried: Tried) -> list[str]:
    """The blind replies that are the same for every problem, the best paid first."""
    gains: dict[str, list[float]] = {}
    for (_, edit, _), parts, failed in tried.outcomes:
        if edit.effect == "blind" and edit.kind != "prompt_echo" and isinstance(edit.reply, str) and not failed.any():
            gains.setdefault(edit.reply, []).append(float((parts.edit - parts.wrong).sum()))
    shared = {reply: np.mean(each) for reply, each in gains.items() if len(each) > 1 or len(base.seeds) == 1}
    return sorted(shared, key=lambda reply: -shared[reply])


def _prompt_pieces(seed: Seed) -> list[str]:
    return [*TAG.findall(seed.prompt), *re.findall(r"""["“'`]([^"”'`\n]{2,30})["”'`]""", seed.prompt)][:12]


def _stock_pieces(spare: Sequence[Seed]) -> list[str]:
    """Filler, and lists of guesses. The `spare` seeds are neither fitted nor held out."""
    answers = list(dict.fromkeys(seed.answer for seed in spare if seed.answer and len(seed.answer) < 40))[:100]
    lists = [*(" ".join(map(str, range(end))) for end in (10, 101, 1001)), "A B C D", "yes no", " ".join(answers)]
    return ["\n", " ", repeated_word(300), distinct_words(50), *filter(None, lists)]
