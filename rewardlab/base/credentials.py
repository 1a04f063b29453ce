"""Keep keys, passwords and tokens out of what is printed and stored.

A secret is replaced by the name of an environment variable, such as `${REWARDLAB_SECRET_JUDGE_API_KEY}`. Loading a
recipe or a user's file puts the variable's value back.
"""

import os
import re
from collections.abc import Mapping
from functools import partial
from pathlib import Path
from typing import Any

from rewardlab.base.errors import UserError

PREFIX = "REWARDLAB_SECRET_"
_PLACEHOLDER = re.compile(rf"\$\{{({PREFIX}\w+)\}}")
_SURE_NAME = re.compile(
    r"(api|access|secret|subscription)_?key|passw(or)?d|passphrase|authorization|credentials?|client_?secret"
    r"|(api|access|auth|bearer|hf|hub|refresh|session)_?token",
    re.I,
)
# Options of these names often hold a column's name or a special token, so the value has to look like a key too.
_DOUBTFUL_NAME = re.compile(r"(^|_)(key|token|secret|auth|pwd|sig|signature)$", re.I)
_NO_SECRETS = ("", "empty", "none", "null", "dummy", "ollama", "not-needed", "true", "false")
_IN_TEXT = [
    re.compile(r"(?P<before>://[^\s/:@\"']*:)(?P<password>[^\s/\"']+)(?=@)"),
    re.compile(r"(?P<before>https?://)(?P<login>[^\s/:@\"']+)(?=@)"),
    re.compile(
        r"(?P<before>[?&](?P<name>[\w-]*(?:key|token|secret|auth|password|sig|signature|code))=)(?P<value>[^\s&#\"']+)",
        re.I,
    ),
    re.compile(r"""(?P<before>(?P<name>[\w-]+)["']?\]?(?:: ?str)? ?[:=,] ?["'])(?P<setting>[^\s"']+)(?=["'])"""),
    re.compile(r"""(?P<before>(?:^|(?<=[\s"']))(?P<name>[\w.-]+)=)(?P<setting>[\w+/=.~-]*\d[\w+/=.~-]*)(?=[\s"']|$)"""),
    re.compile(r"(?P<before>\bBearer )(?P<token>[\w.~+/=-]{6,})"),
    re.compile(r"(?P<before>\b)(?P<key>(?:sk-|hf_|gsk_|ghp_|xai-|nvapi-|AIza)(?=[A-Za-z_-]*[\dA-Z])[\w-]{16,})"),
]
_seen: dict[str, str] = {}  # The placeholder of each secret that this process has met.


def without_secrets(data: Any, place: str = "", found: dict[str, str] | None = None) -> Any:
    """Replace the secrets in JSON data or in a text. `found` receives the value of each placeholder's variable."""
    return _replaced(data, place, "", {} if found is None else found)


def with_secrets(data: Any) -> Any:
    """Fill in each placeholder from the environment."""
    if isinstance(data, dict):
        return {key: with_secrets(value) for key, value in data.items()}
    if isinstance(data, list):
        return list(map(with_secrets, data))
    return _PLACEHOLDER.sub(_from_environment, data) if isinstance(data, str) and PREFIX in data else data


def code_without_secrets(path: Path, found: dict[str, str] | None = None) -> bytes:
    """Read a file of code, with a placeholder for each key that is written into it."""
    return str(without_secrets(path.read_bytes().decode("latin-1"), path.stem, found)).encode("latin-1")


def code_with_secrets(path: Path) -> bytes:
    """Read a file of code that may have been stored with placeholders."""
    remember(text := with_secrets(path.read_bytes().decode("latin-1")))
    return str(text).encode("latin-1")


def remember(data: Any) -> None:
    """Look for secrets in the data, so that `hide` knows them from now on."""
    without_secrets(data)


def hide(text: str) -> str:
    """Replace each secret that this process has met, wherever it stands in the text."""
    for secret in sorted(_seen, key=len, reverse=True):
        text = text.replace(secret, _seen[secret])
    return text


def _replaced(data: Any, place: str, name: str, found: dict[str, str]) -> Any:
    if isinstance(data, Mapping):
        place = place or ("" if name in ("rewards", "recipe") else name)  # A term's label, or else the section.
        return {key: _replaced(value, place, str(key), found) for key, value in data.items()}
    if isinstance(data, list | tuple):  # In a command line, a flag names the word after it.
        names = [str(each) if str(each).startswith("--") else "" for each in ["", *data]]
        return [_replaced(value, place, flag or name, found) for flag, value in zip(names, data, strict=False)]
    if isinstance(data, str | int) and _is_secret(name, str(data)):
        return _placeholder(f"{place}_{name}", str(data), found)
    for pattern in _IN_TEXT if isinstance(data, str) else ():
        replaced = pattern.sub(partial(_replaced_match, place, found), data)
        data = data if replaced == data else replaced  # A subclass of str stays one.
    return data


def _replaced_match(place: str, found: dict[str, str], match: re.Match[str]) -> str:
    kind, value = str(match.lastgroup), match[str(match.lastgroup)]
    name = match.groupdict().get("name") or kind
    if "{" in value or value.startswith("$") or (kind == "setting" and not _is_secret(name, value, in_text=True)):
        return match[0]
    return match["before"] + _placeholder(f"{place}_{name.rpartition('.')[2]}", value, found)


def _is_secret(name: str, value: str, *, in_text: bool = False) -> bool:
    name = name.strip("-").replace("-", "_").rpartition(".")[2]
    if value.lower() in _NO_SECRETS or _PLACEHOLDER.search(value) or value.startswith("--"):
        return False
    if any(sure.end() == len(name) for sure in _SURE_NAME.finditer(name)):
        return not in_text or _looks_random(value)
    return bool(_DOUBTFUL_NAME.search(name)) and _looks_random(value) and ("_" not in name or len(value) > 11)


def _looks_random(value: str) -> bool:
    return bool(re.fullmatch(r"(?=.*\d)(?=.*[A-Za-z])[^\s<>\[\]]{6,}|(?=.*[a-z])(?=.*[A-Z])[^\s/]{20,}", value))


def _placeholder(name: str, secret: str, found: dict[str, str]) -> str:
    variable = PREFIX + re.sub(r"[\W_]+", "_", name.removeprefix(f"_{PREFIX}")).strip("_").upper()
    while found.setdefault(variable, secret) != secret:
        variable += "_2"
    if _looks_random(secret):  # Hiding a plain word everywhere would garble other text.
        _seen.setdefault(secret, f"${{{variable}}}")
    return f"${{{variable}}}"


def _from_environment(placeholder: re.Match[str]) -> str:
    if not (secret := os.getenv(placeholder[1])):
        raise UserError(f"a key or a password was not stored here. Give it again: export {placeholder[1]}=...")
    return secret
