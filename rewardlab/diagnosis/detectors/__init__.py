"""Each detector reads a history, and says what it finds. docs/diagnose.md states their rules."""

from collections.abc import Callable
from dataclasses import dataclass, field

from rewardlab.diagnosis.detectors.format_only import format_only
from rewardlab.diagnosis.detectors.learning import entropy_collapse, flat_groups, no_learning
from rewardlab.diagnosis.detectors.lengths import length_drift, length_exploit
from rewardlab.diagnosis.detectors.replies import collapse, truncation
from rewardlab.diagnosis.detectors.said import NotJudged, Said
from rewardlab.diagnosis.detectors.terms import dead_terms, dominant_terms
from rewardlab.diagnosis.detectors.updates import divergence, loss_note, no_gradient, non_finite
from rewardlab.diagnosis.history import History
from rewardlab.diagnosis.series import LEAST_STEPS
from rewardlab.results.findings import Finding

__all__ = ["DETECTORS", "Verdict", "detect"]


@dataclass(frozen=True)
class Detector:
    """It needs `steps` logged values of any one of `metrics`, and `terms` terms. `needs` says that in words."""

    read: Callable[[History], Said]
    needs: str
    metrics: tuple[str, ...] = ("reward",)
    steps: int = 1
    terms: int = 0

    def lack(self, history: History) -> str | None:
        logged = max(len(history.series(metric)) for metric in self.metrics)
        if len(history.labels) < self.terms or not logged:
            return f"needs {self.needs}"
        return f"needs {self.steps} logged steps" if logged < self.steps else None


# Causes come before their effects.
DETECTORS = {
    "non_finite": Detector(non_finite, "a step", ("step",)),
    "divergence": Detector(divergence, "the KL or the gradient's norm", ("kl", "grad_norm"), 3),
    "no_gradient": Detector(no_gradient, "the gradient's norm or the KL", ("kl", "grad_norm"), 3),
    "length_exploit": Detector(length_exploit, "the length and each term's mean", ("length",), LEAST_STEPS, terms=1),
    "truncation": Detector(truncation, "the replies' length", ("length", "at_limit")),
    "dominant_term": Detector(dominant_terms, "the replies, in their groups", ("solved",)),
    "dead_term": Detector(dead_terms, "each term's mean", ("step",), terms=1),
    "entropy_collapse": Detector(entropy_collapse, "the entropy", ("entropy",), LEAST_STEPS),
    "collapse": Detector(collapse, "replies to different prompts", ("same_reply",)),
    "flat_groups": Detector(
        flat_groups, "the share of flat groups, or the rewards' deviation", ("flat", "all_flat"), 2
    ),
    "length_drift": Detector(length_drift, "the replies' length", ("length",), LEAST_STEPS),
    "format_only": Detector(format_only, "the means of two terms or more", steps=LEAST_STEPS, terms=2),
    "no_learning": Detector(no_learning, "the reward", steps=LEAST_STEPS),
}
_BREAKDOWNS = ("non_finite", "divergence")
_STOP_LEARNING = ("no_gradient", "flat_groups", "collapse", "entropy_collapse")
_NEARLY_ALL = 0.97


@dataclass
class Verdict:
    """`not_judged` has the reason for each kind that the log cannot show."""

    findings: list[Finding] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    not_judged: dict[str, str] = field(default_factory=dict)


def detect(history: History) -> Verdict:
    verdict = Verdict()
    for kind, detector in DETECTORS.items():
        lack = detector.lack(history)
        for said in [NotJudged(lack)] if lack else detector.read(history):
            if isinstance(said, NotJudged):
                verdict.not_judged[kind] = said.reason
            elif isinstance(said, str):
                verdict.notes.append(said)
            else:
                verdict.findings.append(_after_its_cause(said, verdict.findings, history))
    if not any(each.kind in (*_BREAKDOWNS, "no_gradient") and each.severity == "error" for each in verdict.findings):
        verdict.notes += loss_note(history)
    return verdict


def _after_its_cause(finding: Finding, earlier: list[Finding], history: History) -> Finding:
    """The advice for an effect would mislead, as to raise the length limit after a NaN does."""
    if cause := next((each for each in earlier if _leads_to(each, finding, history)), None):
        advice = f"This probably follows from {cause.kind}, so mend that first."
        finding.update(follows=cause.kind, advice=advice, text=f"{finding.seen} {advice}")
    return finding


def _leads_to(cause: Finding, effect: Finding, history: History) -> bool:
    slack = (history.rows[-1].step - history.rows[0].step) / 10  # A start is fitted, and so is not exact.
    came_first = cause.step <= effect.step + slack
    is_a_breakdown = cause.kind in _BREAKDOWNS and cause.severity == "error"
    match effect.kind:
        case "no_learning":
            starves = cause.kind in _STOP_LEARNING and (came_first or "peak" not in effect.evidence)
            fell_with_it = (is_a_breakdown or cause.kind == "truncation") and history.reward.fall_from(cause.step)
            return bool(starves or fell_with_it or (is_a_breakdown and came_first))
        case "truncation" | "length_drift" if cause.kind == "length_exploit":
            return True
        case "dead_term" | "flat_groups" if cause.kind == "truncation":
            return bool(came_first and cause.evidence["unanswered"] > _NEARLY_ALL)
    return bool(is_a_breakdown and came_first and effect.kind not in _BREAKDOWNS)
