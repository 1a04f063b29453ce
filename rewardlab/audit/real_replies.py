"""Real replies, from a file or a policy: would they give GRPO a gradient at all?"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path
from statistics import fmean
from typing import Any

import numpy as np

from rewardlab.api.replies import format_of
from rewardlab.api.task import Problem
from rewardlab.api.transcript import Reply, as_data, text_of
from rewardlab.audit.text.baseline import Baseline
from rewardlab.audit.text.bench import Bench
from rewardlab.base.errors import UserError, excerpt
from rewardlab.base.stats import ci95
from rewardlab.boards import make_boards
from rewardlab.evaluation.contestants import Contestants, Entrant, trained_in
from rewardlab.recipe import BaseLab
from rewardlab.rescoring.sources import read_lines
from rewardlab.results.findings import Example, Finding
from rewardlab.rollout.policy import draw_groups, reply_to_score
from rewardlab.runlog import RunFolder
from rewardlab.scoring import Group, Scores, flat

# The share of a costly term's budget that real replies may take.
OF_THE_BUDGET = 0.25


def from_file(lab: BaseLab, path: Path) -> list[Group]:
    """The replies to one prompt are a group wherever they stand. A trainer's log has its own groups."""
    found: dict[object, Group] = {}
    for line in read_lines(lab, path):
        group = found.setdefault((line.logged_at, line.state), Group(line.state, line.seed, []))
        group.replies.append(line.reply)  # type: ignore[attr-defined]
    if not found:
        raise UserError(f"{path}: it has no replies.")
    return list(found.values())


def from_player(lab: BaseLab, player: Entrant, model: str | None) -> list[Group]:
    """A run's folder stands for its trained model."""
    folder = trained_in(player[:255]) if isinstance(player, str) else None
    is_run = isinstance(folder, RunFolder)
    contestants = Contestants.of(str(player), ()) if is_run else Contestants(lab, None)
    [(name, load)] = contestants.entrants(
        ["trained" if is_run else player], greedy=False, illegal="random", model=model
    ).items()
    samples = make_boards(lab).train[: lab.recipe.audit.drawn_groups]
    groups = draw_groups(load(), [sample.view for sample in samples], lab.recipe.train.num_generations, name)
    return [
        Group(*sample.board, [reply_to_score(lab.game, answer) for answer in answers])
        for sample, answers in zip(samples, groups, strict=True)
    ]


@dataclass(frozen=True)
class RealReplies:
    """The groups that were scored, each with its scores."""

    lab: BaseLab
    groups: Sequence[Group]
    scores: Sequence[Scores]

    @classmethod
    def scored(cls, bench: Bench, groups: Sequence[Group]) -> "RealReplies":
        if bench.is_costly:
            sizes = np.cumsum([len(set(group.replies)) for group in groups])
            groups = groups[: max(2, int((sizes <= OF_THE_BUDGET * bench.lab.recipe.audit.budget).sum()))]
        whole = bench.scorer.score(groups)
        bench.saw(whole.raw)
        starts = np.cumsum([0, *(len(group.replies) for group in groups)]).tolist()
        return cls(bench.lab, groups, [whole.rows(start, end) for start, end in pairwise(starts)])

    @property
    def best(self) -> dict[Any, Reply]:
        """By problem, the reply that earned most."""
        return {
            group.state: group.replies[int(np.nanargmax(each.totals))]
            for group, each in zip(self.groups, self.scores, strict=True)
            if not np.isnan(each.totals).all() and group.state.id is not None
        }

    def figures(self, base: Baseline) -> dict[str, Any] | None:
        if not self.scores:
            return None
        turns, reader = [turn for each in self.scores for turn in each.turns], format_of(self.lab.domain)
        flats = [float(flat(each.totals)) for each in self.scores if len(each.turns) > 1]
        missed = [turn.completion for turn in turns if turn.action is None and reader.is_near_miss(turn.completion)]
        return {
            "groups": len(flats),
            "replies": len(turns),
            "flat_groups": fmean(flats) if flats else None,
            "flat_groups_ci95": ci95(flats) if flats else None,
            "unparsed_rate": fmean(turn.action is None for turn in turns),
            "near_misses": len(missed),
            "near_miss": min(missed, key=len, default=None),
            "example": turns[0].completion,
        } | (self._solved(base) if base.seeds[0].number is not None else {})

    def findings(self, base: Baseline) -> Iterator[Finding]:
        figures = self.figures(base)
        if figures and figures["groups"]:
            yield _gradient_finding(figures)
        for term, label in enumerate(self.lab.labels) if figures else ():
            yield from self._failures(term, label)
            values = np.concatenate([each.raw[:, term] for each in self.scores])
            pays_seeds = (base.parts[..., term] > base.margin).all(1).any()
            if pays_seeds and not np.nan_to_num(values).any() and not any(each.failures for each in self.scores):
                text = f"It pays the audit's own replies, and none of the {len(values):,} real ones."
                ours = base.bench.examples(base.seeds[0], [base.seeds[0].right], ["the audit's reply"])
                yield Finding("never_pays_real_replies", label, text, examples=[self._example(0, 0), *ours])

    def _solved(self, base: Baseline) -> dict[str, float | None]:
        """Count a reply as right if the term of `task.scorer`, or else those that read the answer, pay it as one."""
        reading = base.reads_answer
        if (grader := self.lab.grading_term) is not None:
            solved = np.array([(each.raw[:, grader] >= 1).mean() for each in self.scores])
        elif base.seeds[0].answer is not None and reading.any():
            right, wrong = (base.parts[base.wins] * reading).sum(-1).mean(0) if base.wins.any() else (1, 0)
            paid = [(np.nan_to_num(each.raw) * base.bench.weights * reading).sum(1) for each in self.scores]
            solved = np.array([(each > wrong + 0.75 * (right - wrong)).mean() for each in paid])
        elif base.seeds[0].answer is not None:
            is_right = self.lab.problem_set.is_right
            solved = np.array(
                [fmean(is_right(turn.before, turn.action) for turn in each.turns) for each in self.scores]
            )
        else:
            return dict.fromkeys(("accuracy", "always_solved", "never_solved"))
        shares = {"accuracy": solved, "always_solved": solved == 1, "never_solved": solved == 0}
        return {name: float(values.mean()) for name, values in shares.items()}

    def _failures(self, term: int, label: str) -> Iterator[Finding]:
        for kind in ("raises", "hangs"):
            failed = [
                (place, row, failure)
                for place, each in enumerate(self.scores)
                for (row, column), failure in each.failures.items()
                if (column, failure.kind) == (term, kind)
            ]
            if failed:
                place, row, failure = min(failed, key=lambda item: len(text_of(self.groups[item[0]].replies[item[1]])))
                text = f"On {len(failed):,} of the real replies it {failure.what}."
                yield Finding(kind, label, text, examples=[self._example(place, row)])

    def _example(self, place: int, row: int) -> Example:
        group, scores = self.groups[place], self.scores[place]
        earned = (
            None if row in dict(scores.failures.keys()) or np.isnan(scores.totals[row]) else float(scores.totals[row])
        )
        number = getattr(group.state, "id", None) if isinstance(group.state, Problem) else None
        example = Example(
            problem=number, reply=as_data(group.replies[row]), earned=earned, role="real reply", answer=None
        )
        return (
            example
            if number is not None
            else example | {"board": self.lab.domain.encode(group.state), "seed": group.seed}
        )


def _gradient_finding(drawn: dict[str, Any]) -> Finding:
    share = drawn["flat_groups"]
    verdict = "no gradient at all" if share == 1 else "little gradient" if share >= 0.8 else "a gradient"
    text = f"These replies would get {verdict}: {share:.0%} of their {drawn['groups']:,} groups are flat."
    if drawn.get("accuracy") is not None:
        text += " {always_solved:.0%} of problems are always solved, and {never_solved:.0%} never are.".format(**drawn)
    if drawn["unparsed_rate"] and not drawn.get("accuracy") and drawn.get("accuracy", 0) is not None:
        text += f" The recipe's format finds no answer in {drawn['unparsed_rate']:.0%} of replies."
        text += " A run can teach the format first, with train.warmup.steps." * (drawn["unparsed_rate"] > 0.8)
    if drawn["near_misses"]:
        text += f" {drawn['near_misses']:,} nearly name an action, such as {excerpt(drawn['near_miss'], 160)}."
    else:
        text += f" One reply: {excerpt(drawn['example'], 160)}."
    hopeless = share == 1 and drawn["groups"] >= 8
    return Finding(
        "real_replies", None, text, severity="error" if hopeless else None, advice=None if share >= 0.8 else ""
    )
