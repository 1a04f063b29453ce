"""Paths in a launcher, which are often those of another machine."""

from pathlib import Path

from rewardlab.base.errors import UserError
from rewardlab.scripts.script import Script


def nearest(name: str) -> Path | None:
    """Find a path as it is, or else its longest ending under the current folder."""
    parts = Path(name).expanduser().parts
    endings = (Path(*parts[start:]) for start in range(len(parts)))
    return next((path.absolute() for path in endings if path.exists()), None)


def found_here(script: Script, name: str) -> Path:
    if path := nearest(name):
        return path
    raise UserError(
        f"{script.launched_at}: there is no file {name}. Run the command in the folder that the training runs in."
    )
