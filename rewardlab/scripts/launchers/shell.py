"""Find the commands that a launcher would start, by letting bash trace it while it can start next to nothing."""

import os
import re
import shlex
import shutil
import signal
import subprocess
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from tempfile import mkdtemp
from typing import NamedTuple

from rewardlab.base.errors import UserError
from rewardlab.processes.guard import has_kernel_guard, scratch
from rewardlab.scripts.source import existing

SECONDS = 10
# The only programs that are really run. Launchers work out their paths and names with them.
_TOOLS = (
    "bash dirname basename realpath readlink date hostname cat ls head tail cut tr wc sort grep sed awk seq expr bc"
)
# These may name a script without starting it. The commands of a launcher that another one starts are in the same trace.
_START_NO_TRAINING = ("__before", "echo", "printf", "source", ".", "bash", "sh")
# Before each command it restores the trace and PATH, and makes a program that is named by its path go through PATH.
# Should a Python start all the same, PYTHONHOME ends it. A command that is not found succeeds.
_PRELUDE = r"""
command_not_found_handle() { :; }
kill() { :; }
exec() { "$@"; }
sh() { bash "$@"; }
__before() {
  { set +eu; PATH=$__TOOLS; PS4=$__PS4; export PYTHONHOME=/nonexistent
    local word words program; read -ra words <<< "$1"
    for word in "${words[@]//\"/}"; do
      [[ $word =~ ^[\$\{\}/.~[:alnum:]_-]+$ ]] && eval "word=$word"
      [[ $word =~ ^[/.[:alnum:]_-]*/[.[:alnum:]_-]+$ ]] || continue
      [[ $word == *.sh ]] && program="bash $word" || program=${word##*/}
      eval "function $word { $program \"\$@\"; }"
    done
    set -x
  } 2>/dev/null
}
__PS4=$'\036${FUNCNAME-}\037${BASH_SOURCE##*/}, line ${LINENO}\037${PWD}\037'
BASH_XTRACEFD=$__TRACE
set -T
trap '__before "$BASH_COMMAND"' DEBUG
"""


class Command(NamedTuple):
    words: tuple[str, ...]
    place: str
    folder: str
    variables: dict[str, str]


def commands_in(path: Path, arguments: Sequence[str]) -> list[Command]:
    """List each command as bash expanded it, with the variables that had been set by then."""
    commands, variables = [], dict[str, str]()
    for entry in _trace(existing(path), arguments).split("\036"):
        with suppress(ValueError):
            function, place, folder, text = entry.split("\037")
            is_preludes = function in ("__before", "exec") or "/" in function
            words = [] if is_preludes else shlex.split(text.replace("$'", "'"))
            if words and (setting := re.fullmatch(r"([A-Z][A-Z0-9_]*)=(.*)", words[0], re.DOTALL)):
                variables = variables | ({} if setting[1] in ("PATH", "HOME", "TMPDIR") else {setting[1]: setting[2]})
            elif words and words[0] not in _START_NO_TRAINING and Path(words[0]).suffix != ".sh":
                commands.append(Command(tuple(words), place, folder, variables))
    return commands


def _trace(path: Path, arguments: Sequence[str]) -> str:
    if not (has_kernel_guard() and (bash := shutil.which("bash"))):
        raise UserError(
            f"{path.name}: a launcher is read only on Linux with Landlock, which keeps the shell from your files. "
            "Name the reward and the data instead: rewardlab audit FILE.py:FUNCTION --data FILE"
        )
    folder = Path(mkdtemp(dir=scratch()))
    for tool in filter(None, map(shutil.which, _TOOLS.split())):
        (folder / Path(tool).name).symlink_to(tool)
    (folder / "prelude").write_text(_PRELUDE)
    (folder / path.name).write_bytes(path.read_bytes().replace(b"\r\n", b"\n"))
    with (folder / "trace").open("a+b") as trace:
        own = {"BASH_ENV": str(folder / "prelude"), "__TOOLS": str(folder), "__TRACE": str(trace.fileno())}
        process = subprocess.Popen(
            [bash, str(folder / path.name if b"\r\n" in path.read_bytes() else path), *arguments],
            env=os.environ | own | {"PATH": str(folder)},
            **dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.DEVNULL),  # type: ignore[call-overload]
            pass_fds=[trace.fileno()],
            start_new_session=True,
        )
        with suppress(subprocess.TimeoutExpired):  # It may wait in a loop for a server that was never started.
            process.wait(SECONDS)
        with suppress(OSError):
            os.killpg(process.pid, signal.SIGKILL)
        trace.seek(0)
        return trace.read(2**24).decode(errors="replace")
