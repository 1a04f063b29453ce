"""The kinds of finding. Each command's are in a TOML file here, from which docs/generate.py writes their page."""

import tomllib
from dataclasses import dataclass
from pathlib import Path
from typing import get_args

from rewardlab.api.relations import Severity

SEVERITIES: tuple[Severity, ...] = get_args(Severity)


@dataclass(frozen=True)
class Kind:
    """A kind of finding, with its explanation. A finding has this `severity` and `fix` unless it gives its own."""

    name: str
    command: str
    severity: Severity
    finds: str
    why: str
    example: str
    fix: str


KINDS = {
    name: Kind(name, path.stem, **entry)
    for path in sorted(Path(__file__).parent.glob("*.toml"))
    for name, entry in tomllib.loads(path.read_text(encoding="utf-8")).items()
}


def kinds_of(command: str) -> list[str]:
    return [kind.name for kind in KINDS.values() if kind.command == command]
