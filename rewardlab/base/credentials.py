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
    r"((api|access|secret|subscription)_?key|passw(or)?d|passphrase|authorization|credential|client_?secret|cookie"
    r"|(api|access|auth|bearer|hf|hub|refresh|session)_?token)s?$",
    re.I,
)
# Options of these names often hold a column's name or a special token, so the value has to look like a key too.
_DOUBTFUL_NAME = re.compile(r"(^|_)(key|token|secret|auth|pwd|sig|signature)s?$", re.I)
_NO_SECRETS = ("", "empty", "none", "null", "dummy", "ollama", "not-needed", "true", "false")
_WORDS = re.compile(r"[a-z]+\d{0,2}(_([a-z]+\d{0,2}|\d{1,4}))+")  # A name such as `created_at_2024`.
_QUOTED = re.compile(r"""(?<=["'])[^\s"',]+(?=["'])""")
_SETTING_IN_CODE = re.compile(
    r"""(?P<name>(?<![\w-])[\w-]*(?:key|token|secret|auth|pass|pwd|sig|credential|cookie)[a-z]*)"""
    r"""["']?\]?(?:: ?[\w\[\]]+)? ?[:=,] ?(?P<literals>["'][^\s"']+["']|[\[(][^\[\]()]*[\])])""",
    re.I,
)
_IN_TEXT = [
    re.compile(r"(?P<before>://[^\s/:@\"']*:)(?P<password>[^\s/\"']+)(?=@)"),
    re.compile(r"(?P<before>https?://)(?P<login>[^\s/:@\"']+)(?=@)"),
    re.compile(
        r"(?P<before>[?&](?P<name>[\w-]*(?:key|token|secret|auth|password|sig|signature|code))=)(?P<value>[^\s&#\"']+)",
        re.I,
    ),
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
    if not isinstance(data, str):
        return data
    text = _SETTING_IN_CODE.sub(partial(_replaced_literals, place, found), data)
    for pattern in _IN_TEXT:
        text = pattern.sub(partial(_replaced_match, place, found), text)
    return data if text == data else text  # A subclass of str stays one.


def _replaced_literals(place: str, found: dict[str, str], setting: re.Match[str]) -> str:
    def replaced(literal: re.Match[str]) -> str:
        is_secret = "{" not in literal[0] and _is_secret(setting["name"], literal[0], in_text=True)
        return _placeholder(f"{place}_{setting['name']}", literal[0], found) if is_secret else literal[0]

    return setting[0].removesuffix(setting["literals"]) + _QUOTED.sub(replaced, setting["literals"])


def _replaced_match(place: str, found: dict[str, str], match: re.Match[str]) -> str:
    kind, value = str(match.lastgroup), match[str(match.lastgroup)]
    name = match.groupdict().get("name") or kind
    if "{" in value or value.startswith("$") or (kind == "setting" and not _is_secret(name, value, in_text=True)):
        return match[0]
    is_prose = " " in match.string.removeprefix("Bearer ")
    if is_prose and kind in ("value", "token") and not _looks_random(value):  # It is an example, such as `?key=name`.
        return match[0]
    return match["before"] + _placeholder(f"{place}_{name.rpartition('.')[2]}", value, found)


def _is_secret(name: str, value: str, *, in_text: bool = False) -> bool:
    name = name.strip("-").replace("-", "_").rpartition(".")[2]
    is_sure = _SURE_NAME.search(name)
    if not (is_sure or _DOUBTFUL_NAME.search(name)) or value.lower() in _NO_SECRETS or _PLACEHOLDER.search(value):
        return False
    is_path = value.startswith("/") and os.path.exists(value)  # noqa: PTH110  Path.exists raises for a long name.
    if value.startswith("--") or is_path:  # The shell's $PWD is a path.
        return False
    if is_sure:
        return not in_text or _looks_random(value)
    return _looks_random(value) and not _WORDS.fullmatch(value) and ("_" not in name or len(value) > 11)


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
