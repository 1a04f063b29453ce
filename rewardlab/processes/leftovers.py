"""End the processes that a command's rewards have started, when the command ends."""

import atexit
import os
import signal
from contextlib import suppress
from functools import cache
from secrets import token_hex

_MARK_VARIABLE = "REWARDLAB_COMMAND"


@cache
def end_processes_at_exit() -> None:
    """Mark this process's environment. What it starts inherits the mark, and so is found even as an orphan."""
    mark, owner = token_hex(8), os.getpid()
    os.environ[_MARK_VARIABLE] = mark

    def end() -> None:
        if os.getpid() == owner:
            _end_marked(mark)

    def end_and_die(number: int, _: object) -> None:
        end()
        signal.signal(number, signal.SIG_DFL)
        signal.raise_signal(number)

    atexit.register(end)  # It comes first, so it runs after libraries have shut their own helpers down.
    signal.signal(signal.SIGTERM, end_and_die)


def _end_marked(mark: str) -> None:
    import psutil

    own = psutil.Process()
    descendants = own.children(recursive=True)
    for process in psutil.process_iter():
        with suppress(psutil.Error):
            is_ours = process in descendants or process.environ().get(_MARK_VARIABLE) == mark
            # Python's resource trackers end by themselves, once they have cleaned up after this process.
            if is_ours and process != own and "resource_tracker" not in " ".join(process.cmdline()):
                process.kill()
