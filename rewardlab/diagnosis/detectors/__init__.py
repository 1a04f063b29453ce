"""Each detector reads a history, and gives findings and notes. docs/diagnose.md states their rules."""

from rewardlab.diagnosis.detectors.finding import Finding
from rewardlab.diagnosis.detectors.learning import flat_groups, no_learning
from rewardlab.diagnosis.detectors.replies import collapse, length_exploit, truncation
from rewardlab.diagnosis.detectors.terms import dead_terms, dominant_terms
from rewardlab.diagnosis.history import History

__all__ = ["Finding", "detect"]

# Causes come before their effects.
_DETECTORS = (length_exploit, truncation, collapse, dominant_terms, dead_terms, flat_groups, no_learning)


def detect(history: History) -> tuple[list[Finding], list[str]]:
    """The findings, and the notes."""
    said = [each for detector in _DETECTORS for each in detector(history)] if history.rows else []
    return [each for each in said if isinstance(each, Finding)], [each for each in said if isinstance(each, str)]
