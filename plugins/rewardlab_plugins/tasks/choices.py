"""A reward for multiple choice."""

import re
from functools import lru_cache
from string import ascii_uppercase

from rewardlab import Problem, Turn, for_game
from rewardlab_plugins.tasks.spelling import bare

LONGEST = 2000
_LETTER = re.compile(r"(?:option |choice )?[(\[]?([a-z])(?:[)\]]\.?|[.:]|$| -)\s*(.*)", re.IGNORECASE | re.DOTALL)


@for_game("task")
def choice_match(turn: Turn[Problem]) -> float | None:
    """Pay 1 if the answer names the stored option and no other: `B`, `(b)`, `B. Paris` or `Paris`.

    The options are read from the prompt. Without lettered ones, as for yes or no, case and a full stop do not count.
    """
    if not turn.before.answers:
        return None
    options = options_in(turn.before.text)
    given = _named(turn.action or "", options)
    return float(bool(given) and any(given == _named(right, options) for right in turn.before.answers))


@lru_cache(maxsize=1024)
def options_in(prompt: str) -> dict[str, str]:
    """Map each letter of the prompt's last list of options to that option's text."""
    marks = list(re.finditer(r"(?:^|(?<=\s))\(?([A-Z])[.):] ", prompt)) or list(re.finditer(r"\(([a-z])\) ", prompt))
    chain, longest = list[re.Match[str]](), list[re.Match[str]]()
    for mark in marks:
        if mark[1].upper() == "A":
            chain = [mark]
        elif chain and mark[1].upper() == ascii_uppercase[len(chain) % 26]:
            chain.append(mark)
            longest = chain
    ends = [*(mark.start() for mark in longest[1:]), len(prompt)]
    texts = (prompt[mark.end() : end].strip().partition("\n")[0] for mark, end in zip(longest, ends, strict=False))
    return {mark[1].upper(): _plain(text.rstrip(",;")) for mark, text in zip(longest, texts, strict=True)}


def _named(answer: str, options: dict[str, str]) -> frozenset[str]:
    """Return the letters of the options that an answer names, or else its plain text."""
    if len(answer) > LONGEST or not (text := _plain(answer)):
        return frozenset()
    if match := _LETTER.fullmatch(text.replace("*", "")):
        letter, rest = match[1].upper(), _plain(match[2])
        if not rest or options.get(letter, "") == rest or options.get(letter, "").startswith((f"{rest}. ", f"{rest} ")):
            return frozenset(letter)
    if re.fullmatch(r"[a-z]((, ?| and |, and )[a-z])+", text):  # A question may have several options to tick.
        return frozenset(re.findall(r"\b[A-Z]\b", text.upper()))
    spelt = [letter for letter, option in options.items() if option == text]
    return frozenset(spelt if len(spelt) == 1 else [text])


def _plain(text: str) -> str:
    return " ".join(bare(text).casefold().split())
