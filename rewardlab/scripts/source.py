"""A Python file or a notebook as one text of Python."""

import ast
import json
import linecache
import re
import sys
import warnings
from dataclasses import dataclass
from importlib.util import decode_source
from pathlib import Path

from rewardlab.base.credentials import code_with_secrets
from rewardlab.base.errors import UserError, did_you_mean

SUFFIXES = (".py", ".ipynb", ".sh", ".bash", ".slurm", ".sbatch", ".job", ".pbs")
NEVER_OWN = {*sys.stdlib_module_names, "rewardlab", "rewardlab_plugins"}
# IPython's `!pip install x`, `%cd x` and `files = !ls`, with their continuation lines.
_MAGIC = re.compile(r"^([ \t]*)(\w+ *= *)?((?:![^=\n]|%[A-Za-z]|pip install)(?:.*\\\n)*.*)", re.MULTILINE)
_RUN_THEIR_BODY = ("%%capture", "%%time", "%%prun", "%%wandb")


@dataclass(frozen=True, eq=False)
class Source:
    """A file as Python text. For a notebook, `cell_starts` lists each cell's number with its first line in `text`."""

    path: Path
    text: str
    tree: ast.Module
    cell_starts: tuple[tuple[int, int], ...] = ()

    def place(self, line: int) -> str:
        for number, start in reversed(self.cell_starts):
            if start <= line:
                return f"{self.path.name}, cell {number}, line {line - start + 1}"
        return f"{self.path.name}, line {line}"


def read_source(path: Path) -> Source:
    content = code_with_secrets(existing(path))
    try:
        text, starts = _notebook(path, content) if path.suffix == ".ipynb" else (_as_python(decode_source(content)), [])
    except SyntaxError as error:
        raise UserError(f"{path.name}, line {error.lineno}: this Python cannot read it: {error.msg}.") from None
    except UnicodeDecodeError:
        raise UserError(f"{path}: not UTF-8 text. Save it as UTF-8.") from None
    # So that `inspect` finds a notebook's code, and not its JSON.
    linecache.cache[str(path)] = (len(text), None, [f"{line}\n" for line in text.split("\n")], str(path))
    return Source(path, text, parse(text), tuple(starts))


def existing(path: Path) -> Path:
    if not path.is_file():
        beside = [file.name for file in path.parent.glob("*") if file.suffix in SUFFIXES]
        raise UserError(f"{path}: no such file.{did_you_mean(path.name, beside)}")
    return path


def parse(text: str) -> ast.Module:
    with warnings.catch_warnings(action="ignore"):  # Such as "\d" in a string that is not raw.
        return ast.parse(text)


def files_beside(path: Path) -> list[Path]:
    """List the modules and packages in a Python file's folder that it imports, itself or through each other."""
    found = [path]
    for file in found:
        for level, name in sorted(_imported(file)):
            folder = file.absolute().parents[level - 1] if 0 < level < len(file.absolute().parts) else path.parent
            module, package = folder.joinpath(*name.split(".")), folder / name.partition(".")[0]
            files = (
                sorted(package.rglob("*.py")) if (package / "__init__.py").is_file() else [module.with_suffix(".py")]
            )
            found += [each for each in files if each.is_file() and each not in found]
    return found[1:]


def _imported(file: Path) -> set[tuple[int, str]]:
    """List what a file imports anywhere in it, each name after its number of leading dots."""
    try:
        nodes = list(ast.walk(read_source(file).tree)) if file.suffix in (".py", ".ipynb") else []
    except (UserError, ValueError):
        return set()  # Running the file reports it.
    names = {(0, alias.name) for node in nodes if isinstance(node, ast.Import) for alias in node.names}
    for node in (node for node in nodes if isinstance(node, ast.ImportFrom)):
        members = (f"{node.module or ''}.{alias.name}".lstrip(".") for alias in node.names)
        names |= {(node.level, name) for name in (node.module, *members) if name}
    return {(level, name) for level, name in names if level or name.partition(".")[0] not in NEVER_OWN}


def _notebook(path: Path, content: bytes) -> tuple[str, list[tuple[int, int]]]:
    try:
        cells = [(cell["cell_type"], "".join(cell["source"])) for cell in json.loads(content)["cells"]]
    except (ValueError, LookupError, TypeError):
        raise UserError(f"{path}: not a Jupyter notebook. Save it again from Jupyter, or export it as .py.") from None
    text, starts = "", []
    for number, (kind, cell) in enumerate(cells, 1):
        if kind == "code":
            starts.append((number, text.count("\n") + 1))
            text += _cell(cell.replace("\r\n", "\n")) + "\n"
    return text, starts


def _cell(text: str) -> str:
    first, _, body = text.lstrip().partition("\n")
    if first.startswith(_RUN_THEIR_BODY):
        return "\n" + _cell(body)
    if first.startswith("%%"):
        return f"__magic__({first!r}, {body!r})"
    try:
        return _as_python(re.sub(r"(?m)^from __future__ .*", "", text))
    except SyntaxError as error:
        return f"raise SyntaxError({f'the cell is not valid Python: {error.msg}'!r})"


def _as_python(text: str) -> str:
    """Replace IPython's own lines, if there are any, with calls of `__magic__`."""

    def call(magic: re.Match[str]) -> str:
        if magic[3].startswith("%time "):
            return f"{magic[1]}{magic[2] or ''}{magic[3].removeprefix('%time ')}"
        return f"{magic[1]}{magic[2] or ''}__magic__({magic[3]!r})" + "\n" * magic[3].count("\n")

    try:
        parse(text)
    except SyntaxError:
        parse(text := _MAGIC.sub(call, text))
    return text
