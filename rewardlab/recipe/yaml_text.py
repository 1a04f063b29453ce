"""Read and write YAML, and refuse a file that is too large or too deeply nested."""

import io
import warnings
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.composer import MaxDepthExceededError
from ruamel.yaml.error import MarkedYAMLError, YAMLError

from rewardlab.base.credentials import without_secrets
from rewardlab.base.errors import UserError

MAX_BYTES = 65_536
MAX_VALUES = 10_000
MAX_DEPTH = 20

_HINTS = {
    "\\t": " Indent with spaces, not tabs.",
    "'`'": " Remove the lines of a Markdown code fence.",
    "mapping values": " Check that each key up to here has a plain space after its colon, and quote text with colons.",
}


def read_yaml(path: Path) -> dict[str, Any]:
    try:
        with path.open("rb") as file:
            content = file.read(MAX_BYTES + 1)
    except OSError as error:
        raise UserError(f"{path}: cannot be read: {error.strerror}.") from None
    data = parse_yaml(content, str(path))
    if not isinstance(data, dict):
        raise UserError(f"{path}: must hold `key: value` lines, with a space after each colon.")
    return data


def parse_yaml(content: bytes | str, place: str) -> Any:
    if len(content) > MAX_BYTES:
        raise UserError(f"{place}: larger than the limit of {MAX_BYTES:,} bytes.")
    yaml = YAML(typ="safe", pure=True)
    yaml.max_depth = MAX_DEPTH
    try:
        with warnings.catch_warnings(action="ignore"):
            return _plain(yaml.load(content))
    except MarkedYAMLError as error:
        line = f"line {error.problem_mark.line + 1}: " if error.problem_mark else ""
        problem = str(error.problem).partition(" with value")[0]
        if isinstance(error, MaxDepthExceededError):
            problem = f"it is nested more deeply than the limit of {MAX_DEPTH} levels"
        hint = next((hint for sign, hint in _HINTS.items() if sign in problem), "")
        raise UserError(f"{place}: {line}{problem}.{hint}") from None
    except YAMLError as error:
        raise UserError(f"{place}: not UTF-8 text: {str(error).splitlines()[0]}.") from None
    except (ValueError, TypeError, RecursionError) as error:
        raise UserError(f"{place}: {error}.") from None


def dump_yaml(data: object) -> str:
    """Write a recipe as YAML, with a placeholder for each secret."""
    yaml, text = YAML(), io.StringIO()
    yaml.width = 110
    yaml.dump(without_secrets(data), text)
    return text.getvalue()


def _plain(data: Any) -> Any:
    """Copy YAML data with text keys and no shared parts, within a size limit.

    Aliases can make a small file expand hugely.
    """
    budget = iter(range(MAX_VALUES))

    def copy(value: Any, depth: int) -> Any:
        if next(budget, None) is None or depth > MAX_DEPTH:
            raise ValueError(f"expands past the limit of {MAX_VALUES:,} values or {MAX_DEPTH} levels")
        if isinstance(value, dict):
            return {str(key): copy(item, depth + 1) for key, item in value.items()}
        if isinstance(value, list):
            return [copy(item, depth + 1) for item in value]
        return value

    return copy(data, 0)
