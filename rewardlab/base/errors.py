"""The errors that the command prints as one message, without a traceback."""

from collections.abc import Iterable
from difflib import get_close_matches
from importlib import import_module
from typing import Any


class RewardlabError(Exception):
    """A failure with a message that says it all. The command exits with 1."""


class UserError(RewardlabError):
    """A fault in the user's input. The command exits with 2."""


class PluginError(UserError):
    """A plugin raised, or returned something that it may not."""


class RewardFault(PluginError):
    """The term `label` gave no value for a reply. `what` says what it did instead."""

    label = what = ""

    @classmethod
    def of(cls, label: str, place: str, what: str, details: str = "") -> "RewardFault":
        fault = cls(f"{place} {what}{details}")
        fault.label, fault.what = label, what
        return fault


class NoAnswerColumn(UserError):
    """A table lacks the column of answers, which some recipes can do without."""


def missing_extra(extra: str, user: str = "this") -> UserError:
    return UserError(f"{user} needs the extra `{extra}`. Type: pip install 'rewardlab[{extra}]'")


def import_extra(module: str, extra: str) -> Any:
    try:
        return import_module(module)
    except ImportError:
        raise missing_extra(extra) from None


def did_you_mean(word: object, choices: Iterable[str]) -> str:
    """Return " Did you mean …?" with the closest choice, or an empty string if no choice is close."""
    close = get_close_matches(str(word), list(choices), n=1)
    return f" Did you mean {close[0]}?" if close else ""


def describe(error: BaseException) -> str:
    """Describe an exception on one line."""
    return f"{type(error).__name__}: {' '.join(str(error).split())}"


def excerpt(value: object, limit: int = 200) -> str:
    """Quote a value so that it is safe to print and short enough to read."""
    text = repr(value)
    return text if len(text) <= limit else f"{text[:limit]}…"
