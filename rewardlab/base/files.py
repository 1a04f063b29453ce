"""Reading users' files and writing ours, with errors that name the place."""

import json
import re
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, TextIO

from filelock import FileLock, Timeout

from rewardlab.base.credentials import hide
from rewardlab.base.errors import UserError

MAX_LINE_CHARACTERS = 2_000_000
LOCK, UNFINISHED = ".lock", ".unfinished"


@contextmanager
def text_file(path: Path, newline: str | None = None) -> Iterator[TextIO]:
    try:
        with path.open(encoding="utf-8-sig", newline=newline) as file:
            yield file
    except UnicodeDecodeError:
        raise UserError(f"{path}: not UTF-8 text. Save it as UTF-8.") from None
    except OSError as error:
        raise UserError(f"{path}: cannot be read: {error.strerror}.") from None


def read_json_lines(path: Path, parse_float: type[float] = float) -> Iterator[tuple[str, dict[str, Any]]]:
    """Yield each object of a JSON Lines file with its place, such as `file: line 3`. Blank lines are skipped."""
    with text_file(path) as file:
        for number, line in enumerate(iter(lambda: file.readline(MAX_LINE_CHARACTERS + 1), ""), 1):
            if line.strip():
                place = f"{path}: line {number}"
                yield place, _parse_line(line, place, parse_float)


def _parse_line(line: str, place: str, parse_float: type[float]) -> dict[str, Any]:
    if len(line) > MAX_LINE_CHARACTERS:
        raise UserError(f"{place}: longer than the limit of {MAX_LINE_CHARACTERS:,} characters.")
    refuse_markdown(line, place)
    try:
        row = json.loads(line, object_pairs_hook=without_repeats, parse_float=parse_float)
    except (ValueError, RecursionError) as error:
        cause = f"{error.msg} at column {error.colno}" if isinstance(error, json.JSONDecodeError) else error
        raise UserError(f"{place}: bad JSON: {cause}. Each line must be one whole object.") from None
    if not isinstance(row, dict):
        raise UserError(f"{place}: each line must be one JSON object, not a {type(row).__name__}.")
    return row


def refuse_markdown(line: str, place: str) -> None:
    if line.lstrip().startswith("```"):
        raise UserError(f"{place}: ``` is a Markdown code fence. Remove the fence's lines, above and below the data.")


def without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    row = dict(pairs)
    if len(row) < len(pairs):
        raise ValueError("a key is repeated")
    return row


def nested(row: Mapping[str, Any], path: str) -> Any:
    """Return the value of a column, or of a path into one such as `reward_model.ground_truth`.

    None if there is none.
    """
    if path in row:
        return row[path]
    value: Any = row
    for step in path.split("."):
        if isinstance(value, str) and value.lstrip().startswith("{"):  # A CSV file holds a structure as text.
            with suppress(ValueError):
                value = json.loads(value)
        if isinstance(value, list) and re.fullmatch(r"-?\d+", step):
            value = value[int(step)] if -len(value) <= int(step) < len(value) else None
        else:
            value = value.get(step) if isinstance(value, Mapping) else None
    return value


def make_folder(path: Path) -> None:
    """Create a folder if it is missing, and make sure that it can be written."""
    try:
        path.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=path).close()
    except OSError as error:
        raise UserError(f"{path}: cannot write a folder there: {error.strerror}.") from None


def make_empty_folder(path: Path) -> None:
    make_folder(path)
    if any(path.iterdir()):
        raise not_empty(path)


def not_empty(path: Path) -> UserError:
    return UserError(f"{path}: the folder is not empty, and nothing is overwritten. Choose another.")


def folder_name(name: str) -> str:
    return re.sub(r"[^\w.-]+", "-", name)


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    """Hold a folder for this process alone, or refuse at once."""
    try:
        held = FileLock(folder / LOCK).acquire(blocking=False)
    except Timeout:
        raise UserError(f"{folder}: another process is writing in this folder.") from None
    with held:
        yield


@contextmanager
def claimed(folder: Path, ours: str, *, empty_on_failure: bool = False) -> Iterator[None]:
    """Hold an empty folder until it is filled. What an attempt that never finished left in it is removed first.

    `ours` is a pattern for the paths that such an attempt writes. With any other file the folder is refused.
    """
    make_folder(folder)
    _leftovers(folder, ours)
    with locked(folder):
        _remove(_leftovers(folder, ours))  # Looked for again, as the lock's last holder may just have finished.
        (folder / UNFINISHED).touch()
        try:
            yield
        except BaseException:
            with suppress(UserError, OSError):
                _remove([folder / LOCK, folder / UNFINISHED, *_leftovers(folder, ours)] if empty_on_failure else [])
            raise
        (folder / UNFINISHED).unlink()
    (folder / LOCK).unlink(missing_ok=True)


def _remove(paths: list[Path]) -> None:
    for path in reversed(paths):
        path.rmdir() if path.is_dir() else path.unlink(missing_ok=True)


def _leftovers(folder: Path, ours: str) -> list[Path]:
    found, unfinished = [], (folder / UNFINISHED).exists()
    for path in folder.rglob("*"):
        name = path.relative_to(folder).with_name(re.sub(r"^\.(.+)\.draft$", r"\1", path.name)).as_posix()
        if name not in (LOCK, UNFINISHED):
            if not (unfinished and re.fullmatch(ours, name)):
                raise not_empty(folder)
            found.append(path)
    return sorted(found)


def check_new_file(path: Path, suffix: str, *, force: bool) -> None:
    """Refuse an output file before the work that fills it."""
    if path.suffix.lower() != suffix or path.is_dir():
        raise UserError(f"{path}: the output must be a file whose name ends in {suffix}.")
    if path.exists() and not force:
        raise UserError(f"{path}: the file exists. Choose another, or replace it with --force.")
    make_folder(path.parent)


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a draft's path, and rename the draft to `path` once it is written.

    A kill or a full disk leaves no half file.
    """
    draft = path.with_name(f".{path.name}.draft")
    try:
        yield draft
        draft.replace(path)
    except OSError as error:
        error.filename = error.filename or str(path)  # A full disk names no file.
        raise
    finally:
        draft.unlink(missing_ok=True)


def write_text(path: Path, text: str) -> None:
    with replacing(path) as draft:
        draft.write_text(text, encoding="utf-8", errors="backslashreplace")


def write_json(path: Path, data: object) -> None:
    write_text(path, hide(json.dumps(data, indent=2)) + "\n")


def read_json(path: Path, newest_format: int) -> dict[str, Any]:
    """Read one of rewardlab's own JSON files. Refuse one that is damaged or that a later release wrote."""
    try:
        data: dict[str, Any] = json.loads(path.read_bytes())
        check_format(path, data["format"], newest_format)
    except (OSError, ValueError, KeyError, TypeError) as error:
        raise UserError(f"{path}: not a file that rewardlab wrote, or a damaged one ({error}).") from None
    return data


def check_format(path: Path, found: int, newest: int) -> None:
    if found > newest:
        raise UserError(f"{path}: has format {found}, and this rewardlab reads up to {newest}. Upgrade it.")
