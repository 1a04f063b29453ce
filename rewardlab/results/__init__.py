"""Results: plain data with intervals, shown alike in JSON, the terminal, a notebook and a page."""

from rewardlab.results.fields import Games, HeldOut, PlayerGames, Spread
from rewardlab.results.records import (
    FORMAT,
    Audit,
    Comparison,
    Diagnosis,
    Evaluation,
    Rehearsal,
    RunSummary,
    SweepResult,
    TaskAudit,
    Tuning,
    TwoDiagnoses,
)

__all__ = [
    "FORMAT",
    "Audit",
    "Comparison",
    "Diagnosis",
    "Evaluation",
    "Games",
    "HeldOut",
    "PlayerGames",
    "Rehearsal",
    "RunSummary",
    "Spread",
    "SweepResult",
    "TaskAudit",
    "Tuning",
    "TwoDiagnoses",
]
