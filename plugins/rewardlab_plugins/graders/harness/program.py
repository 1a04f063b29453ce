"""Run the reply's program, as a module or as a script."""

import os
import sys
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from types import ModuleType
from typing import NoReturn

from . import PROGRAM_FILE


def load(name: str, code: str, support: Sequence[str]) -> ModuleType:
    """Run the program as a module, after the `support` statements of the reply's other blocks. Those may fail."""
    module = sys.modules[name] = ModuleType(name)
    for statement in support:
        with suppress(Exception):
            exec(compile(statement, PROGRAM_FILE, "exec", dont_inherit=True), vars(module))
    exec(compile(code, PROGRAM_FILE, "exec", dont_inherit=True), vars(module))
    return module


def output_of(code: str, support: Sequence[str], given: str) -> str | None:
    """Return what the program prints as a script that reads `given`, or None if it fails."""
    Path(".input").write_text(given, encoding="utf-8")
    if not (script := os.fork()):
        _run_script(code, support)
    failed = os.waitpid(script, 0)[1]
    return None if failed else Path(".output").read_text(encoding="utf-8", errors="replace")


def _run_script(code: str, support: Sequence[str]) -> NoReturn:
    status = 1
    try:
        os.dup2(os.open(".input", os.O_RDONLY), 0)
        os.dup2(os.open(".output", os.O_WRONLY | os.O_CREAT | os.O_TRUNC), 1)
        stdin, stdout = open(0, encoding="utf-8"), open(1, "w", encoding="utf-8")  # noqa: SIM115
        vars(sys).update(stdin=stdin, __stdin__=stdin, stdout=stdout, __stdout__=stdout)
        try:
            load("__main__", code, support)
        except SystemExit as stop:
            if stop.code:
                raise
        if threading := sys.modules.get("threading"):  # Deep recursion is often given a thread of its own.
            threading._shutdown()
        if atexit := sys.modules.get("atexit"):  # Buffered output is often written there.
            atexit._run_exitfuncs()
        for stream in (sys.stdout, stdout):
            with suppress(ValueError):  # The program has closed it.
                stream.flush()
        status = 0
    finally:
        os._exit(status)
