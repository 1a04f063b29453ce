"""One self-contained page about runs, diagnoses, audits, rehearsals, evaluations and sweeps."""

from rewardlab.report.page import write_report

__all__ = ["write_report"]
