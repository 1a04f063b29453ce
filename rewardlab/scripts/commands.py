"""Commands that a script or a notebook starts. One that starts a training is followed, and never run."""

import os
import re
import shlex
import socket
import subprocess
import sys
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from rewardlab.processes.guard import end_at_exit, has_kernel_guard
from rewardlab.scripts.interpreter import Interpreter
from rewardlab.scripts.launchers import swift, verl
from rewardlab.scripts.launchers.shell import commands_in
from rewardlab.scripts.rewriting import trainer_calls
from rewardlab.scripts.script import Script
from rewardlab.scripts.source import SUFFIXES, files_beside, read_source

LAUNCHERS = SUFFIXES[2:]
_INSTALLS = re.compile(r"\b(pip3?|conda|mamba|apt|apt-get|uv)\b.*\b(install|uninstall|update)\b|nvidia-smi")
_REACHES_OUT = re.compile(
    r"\b(p?kill|killall|shutdown|reboot|poweroff|ray|scancel|runpodctl|push|upload|login|aws|gsutil)\b"
)
_STARTS_A_FILE = re.compile(
    r"i?python[\d.]*|accelerate|torchrun|deepspeed|swift|uv|srun|sbatch|(ba)?sh|source|nohup|\w+=.*"
)
_DO_NOTHING = [sys.executable, "-c", ""]


def follow(interpreter: Interpreter, words: Sequence[str]) -> bool:
    """If this command starts a training, load what it would start, and return True."""
    for place, word in enumerate(words):
        path, rest = Path(word[:255]), words[place + 1 :]
        if place and not any(_STARTS_A_FILE.fullmatch(Path(each).name) for each in words[:place]):
            continue  # As in `cat train.py`.
        if re.search(r"^verl\.trainer\.main|\bmain_(ppo|dapo|grpo)(\.py)?$", word):
            verl.read(interpreter, rest)
        elif word == "rlhf" or path.name == "rlhf.py":
            swift.read(interpreter, rest)
        elif path.suffix in LAUNCHERS and path.is_file():
            return run_launcher(interpreter, path.absolute(), rest)
        elif file := _trainers_file(word, is_module=words[place - 1] == "-m"):
            interpreter.run(file.absolute(), rest, as_main=True)
        else:
            continue
        return True
    return False


def run_launcher(interpreter: Interpreter, path: Path, arguments: Sequence[str]) -> bool:
    script, followed, seen = interpreter.script, False, set[tuple[str, ...]]()
    script.overlay.files_read[path] = None
    commands = commands_in(path, arguments)
    for number, command in enumerate(commands, 1):
        if command.words not in seen:
            seen.add(command.words)
            os.environ.update(command.variables)
            os.chdir(command.folder)
            sys.path[:0] = [command.folder, *filter(None, command.variables.get("PYTHONPATH", "").split(os.pathsep))]
            script.launched_at = command.place
            script.may_train_again |= any(each.words[:3] == command.words[:3] for each in commands[number:])
            followed |= follow(interpreter, command.words)
    return followed


def magic(interpreter: Interpreter, line: str, body: str = "") -> list[str]:
    """Do one of IPython's own lines or cells, if it sets something up that stays inside this process."""
    script, names = interpreter.script, vars(interpreter.script.module)
    line = re.sub(r"\{(\w+)\}|\$(\w+)", lambda name: str(names.get(name[1] or name[2], name[0])), line)
    command, *words = _words(line.replace("\\\n", " ").lstrip("!")) or [""]
    if command in ("%%writefile", "%%file"):
        Path(words[-1]).parent.mkdir(parents=True, exist_ok=True)
        with Path(words[-1]).open("a" if "-a" in words else "w", encoding="utf-8") as file:
            file.write(body)
    elif command == "%env" and (setting := re.fullmatch(r"(\w+)[= ](.*)", " ".join(words))):
        os.environ[setting[1]] = setting[2]
    elif command == "%cd" and Path(words[-1]).expanduser().is_dir():
        os.chdir(Path(words[-1]).expanduser())
    elif command == "%run" and not follow(interpreter, words):
        names.update(vars(interpreter.run(Path(words[0]).absolute(), words[1:], as_main=True)))
    elif line.startswith(("!", "%%")) and not follow(
        interpreter, [command, *words, *_words(body.replace("\\\n", " "))]
    ):
        _not_run(script, f"{line} {body}")
    return []


def intercept_commands(interpreter: Interpreter) -> None:
    """Until the script is loaded, look at each command that its own code starts."""
    script, start, connect = interpreter.script, subprocess.Popen.__init__, socket.socket.connect

    def popen(process: Any, args: Any, *more: Any, **options: Any) -> None:
        if _caller(script, ("subprocess.py", "<frozen os>", __file__)) not in script.sources:
            return start(process, args, *more, **options)
        words = (
            _words(args) if isinstance(args, str) else list(map(str, args if isinstance(args, Sequence) else [args]))
        )
        is_safe = has_kernel_guard() and not script.trainings
        if follow(interpreter, words) or _INSTALLS.search(line := " ".join(words)):
            args, options["shell"] = _DO_NOTHING, False
        elif not is_safe or _REACHES_OUT.search(line):
            _not_run(script, line)
            args, options["shell"] = _DO_NOTHING, False
        with script.output.open("a") as output:
            streams: dict[str, Any] = {"stdin": subprocess.DEVNULL, "stdout": output, "stderr": output}
            options |= {name: options.get(name) or stream for name, stream in streams.items()}
            options["start_new_session"] = True
            start(process, args, *more, **options)
        end_at_exit(process.pid)

    def connect_before_training(connection: Any, address: Any) -> None:
        """Allow a connection only before the first training, or to fetch data.

        Later ones might announce a run or end a machine.
        """
        if script.trainings and not script.is_fetching(sys._getframe()):
            raise ConnectionRefusedError("rewardlab lets a script reach no server once it has trained")
        connect(connection, address)

    script.until_loaded(subprocess.Popen, "__init__", popen)
    script.until_loaded(os, "system", lambda command: subprocess.call(command, shell=True))
    script.until_loaded(socket.socket, "connect", connect_before_training)


def _not_run(script: Script, line: str) -> None:
    """Note that a notebook's shell command was skipped.

    One that edits a file may change the reward, so it counts as a gap.
    """
    if re.search(r"\b(sed\s+-i|patch|cp|mv|git\s+(checkout|apply))\b|>\s*\S+\.py", line) and not script.setups:
        script.leave_out(f"the command `{line.strip()[:80]}` was not run.")
    else:
        script.stood_in["shell commands"] = None


def _caller(script: Script, through: tuple[str, ...]) -> str:
    frame = sys._getframe(1)
    while frame.f_back and frame.f_code.co_filename.endswith(through):
        frame = frame.f_back
    return frame.f_code.co_filename


def _words(line: str) -> list[str]:
    with suppress(ValueError):
        return shlex.split(line, comments=True)
    return line.split()


def _trainers_file(word: str, *, is_module: bool) -> Path | None:
    if is_module and all(part.isidentifier() for part in word.split(".")):
        found = (Path(folder, *word.split(".")).with_suffix(".py") for folder in (".", "src"))
        word = next((str(file) for file in found if file.is_file()), "")
    if not (word.endswith(".py") and len(word) < 255 and (file := Path(word)).is_file()):
        return None
    has_trainer = any(trainer_calls(read_source(each).tree) for each in [file, *files_beside(file)])
    return file if has_trainer or "GRPOTrainer" in file.read_text(encoding="utf-8", errors="replace") else None
