"""Run a user's file under the guard, up to its trainer, and look at the objects that it has made.

`loading` runs a script, a notebook, a launcher or a module. `interpreter` runs the project's own files, after
`rewriting` has let them go on past a statement that fails. They get a `stand_in` for whatever costs time, needs a GPU
or reaches outside: `libraries` lists those. `references` finds a function in what was loaded.
"""

from rewardlab.scripts.loading import load
from rewardlab.scripts.references import evaluate, load_function, names_a_file, split_reference
from rewardlab.scripts.script import MAIN, Request, Script, Setup
from rewardlab.scripts.source import SUFFIXES, files_beside
from rewardlab.scripts.stand_in import StandIn, Unavailable, needs_package
from rewardlab.scripts.tokenizers import RoughTokenizer
from rewardlab.scripts.trainers import setup_of

__all__ = [
    "MAIN",
    "SUFFIXES",
    "Request",
    "RoughTokenizer",
    "Script",
    "Setup",
    "StandIn",
    "Unavailable",
    "evaluate",
    "files_beside",
    "load",
    "load_function",
    "names_a_file",
    "needs_package",
    "setup_of",
    "split_reference",
]
