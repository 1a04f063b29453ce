"""The guard keeps a user's script and rewards from changing the user's files. It is no sandbox against an attacker.

Python's own writes go to a scratch folder (`overlay`, `redirect`). On Linux the kernel refuses all others (`kernel`).
An audit does its work in processes of its own (`process`), since the kernel's refusal cannot be lifted again.
"""

from rewardlab.processes.guard.kernel import confine, has_kernel_guard, unconfined
from rewardlab.processes.guard.overlay import Overlay
from rewardlab.processes.guard.places import WRITABLE_VARIABLE, scratch
from rewardlab.processes.guard.process import (
    Channel,
    Child,
    NotCopyable,
    end_at_exit,
    end_with,
    in_guarded_process,
    is_guarded,
    refusal,
)
from rewardlab.processes.guard.redirect import redirected

__all__ = [
    "WRITABLE_VARIABLE",
    "Channel",
    "Child",
    "NotCopyable",
    "Overlay",
    "confine",
    "end_at_exit",
    "end_with",
    "has_kernel_guard",
    "in_guarded_process",
    "is_guarded",
    "redirected",
    "refusal",
    "scratch",
    "unconfined",
]
