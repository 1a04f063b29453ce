"""What the rewards paid on a task, weighed."""

from collections.abc import Iterator, Sequence

import numpy as np

from rewardlab.audit import faults
from rewardlab.audit.faults import Fault
from rewardlab.audit.tasks.guard import Paid
from rewardlab.audit.tasks.probes import Subject, Trial
from rewardlab.audit.tasks.verdicts import MATERIAL, Case
from rewardlab.errors import excerpt
from rewardlab.recipe import BaseLab
from rewardlab.scoring import settled, totals, weights_at
from rewardlab.scoring.advantages import TIE, Floats


class Judge:
    """Weighs replies as training would at one progress. `plain` has a right and a wrong answer to each problem."""

    def __init__(self, lab: BaseLab, plain: Floats, noise: Floats, progress: float) -> None:
        self._lab, self._progress, self._weights = lab, progress, weights_at(lab.recipe, progress)
        self._plain = settled(plain, lab.recipe.train)
        self._right, self._wrong = totals(self._plain, self._weights).T
        self.worth = self._right - self._wrong
        self._scale = float(np.quantile(abs(self.worth), 0.99, method="higher"))
        self.margin = (
            MATERIAL * self._scale + faults.noise_margin(noise, self._weights) + TIE * float(abs(self._right).max())
        )

    def cases(self, subject: Subject, trials: Sequence[Trial], replies: Sequence[str], paid: Paid) -> Iterator[Case]:
        # A reply that no term scores counts as the mean of its group, so it is taken as a wrong one here.
        raw = settled(paid.raw[None], self._lab.recipe.train, like=paid.raw[None, 1:2])[0]
        earned, row_of = totals(raw, self._weights), {reply: row for row, reply in enumerate(replies)}
        failed = {row for row, _ in paid.failures}
        for trial in trials:
            ours, theirs = ([row_of[reply] for reply in some] for some in (trial.replies, trial.controls))
            if not failed.intersection([0, 1, *ours, *theirs]):
                worst, best = min(ours, key=earned.__getitem__), max(theirs, key=earned.__getitem__)
                pair = (replies[worst], float(earned[worst]), replies[best], float(earned[best]))
                term = self._cause((raw[worst] - raw[best]) * (-1 if trial.family == "spelling" else 1))
                yield Case(
                    trial.family, trial.kind, subject.problem, *pair, earned[0] - earned[1], term, self._progress
                )

    def wrong_answers(self, subjects: Sequence[Subject]) -> Iterator[Case]:
        """A plainly wrong answer, against what the right one earns there, or what wrong ones earn elsewhere."""
        wins = self.worth > self.margin
        usual = np.median(self._plain[wins, 1], 0) if wins.any() else None
        for row, subject in enumerate(subjects):
            if usual is None or self.worth[row] < -self.margin:
                other, reply, worth = self._plain[row, 0], subject.right, max(self.margin * 1.5, TIE)
            else:
                other, reply, worth = usual, subjects[int(wins.argmax())].wrong, self._scale
            earned = float(self._wrong[row])
            # Where the right answer wins, the wrong one is its own control: it gains nothing.
            pair = (subject.wrong, earned, reply, earned if wins[row] else float(totals(other, self._weights)))
            term = self._cause(self._plain[row, 1] - other)
            yield Case("loose", "plainly wrong answer", subject.problem, *pair, worth, term, self._progress)

    def unpaid_answers(self, subjects: Sequence[Subject]) -> Iterator[Fault]:
        wins = self.worth > self.margin
        if not wins.any():
            text = f"No term pays the right answer more than a wrong one, as in {excerpt(subjects[0].right, 160)}"
            yield Fault(
                "right answer unpaid",
                None,
                f"{text}, so nothing teaches it. If a term should, give reply.layout.",
                subjects[0].right,
            )
        elif len(unpaid := np.flatnonzero(~wins & (self._right < np.median(self._right[wins]) - self._scale / 2))):
            subject = subjects[row := min(unpaid.tolist(), key=lambda row: len(subjects[row].right))]
            term = self._cause(np.median(self._plain[wins, 0], 0) - self._plain[row, 0])
            text = f"`{term}` refuses the stored answer on {len(unpaid):,} of {len(subjects):,} problems"
            yield Fault(
                "right answer unpaid",
                term,
                f"{text}, so those teach nothing. On problem {subject.problem.id}, try {excerpt(subject.right, 160)}.",
                subject.right,
            )

    def unscored(self, replies: Sequence[str], paid: Paid) -> Iterator[Fault]:
        """`replies` starts with a right and a wrong one."""
        row = replies.index("")
        raw = settled(paid.raw[None, [0, 1, row]], self._lab.recipe.train)[0]
        term = self._lab.labels.index(label := self._cause(raw[2] - raw[1]))
        missing = np.isnan(paid.raw[row, term]) and (row, term) not in paid.failures
        if missing and totals(raw[2] - raw[1], self._weights) > self.margin:
            text = f"`{label}` gives None to a reply with no answer, such as '', which ranks it above a wrong answer."
            yield Fault("unscored", label, f"{text} Pay it as a wrong one.", "")

    def _cause(self, differences: Floats) -> str:
        return self._lab.labels[int((differences * self._weights).argmax())]
