"""A reward for answers that are one number."""

import re
from fractions import Fraction
from typing import Annotated, NamedTuple

from pydantic import Field

from rewardlab import Problem, Turn, for_game
from rewardlab_plugins.tasks.spelling import bare

LONGEST = 200
SCALES = {"hundred": 100, "thousand": 10**3, "million": 10**6, "billion": 10**9, "trillion": 10**12, "dozen": 12}
_DECIMAL = r"(?:(?:[1-9][0-9]{0,2}(?:,[0-9]{3})+|[0-9]+)(?:\.[0-9]+)?|\.[0-9]+)"
_NUMBER = re.compile(
    rf"""(?:[a-z]\ ?=\ ?)?
    (?P<sign>[-+]?)(?P<currency>[$€£¥]?)(?P<inner_sign>-?)
    (?:(?P<whole>[0-9]+)\ (?=[0-9]+/))?(?P<top>{_DECIMAL})(?:\ ?/\ ?(?P<bottom>{_DECIMAL}))?
    (?:(?:e|\ ?[×x*]\ ?10\^\{{?)(?P<power>[-+]?[0-9]{{1,3}})\}}?)?
    (?:\ (?P<scale>{"|".join(SCALES)}))?
    (?P<unit>\ ?[%°][cf]?|\ ?[a-z]+(?:[\ /][a-z]+)?(?:\^[23]|[²³])?)?""",
    re.VERBOSE,
)
_LATEX = (
    (r"\\(?:text|mathrm)\{([^{}]*)\}", r" \1"),
    (r"\\[dt]?frac\{(-?[0-9.]+)\}\{([0-9.]+)\}", r" \1/\2"),
    (r"\\[!,](?=[0-9])|\{,\}", ","),
    (r",,", ","),
    (r"\\([$%])", r"\1"),
    (r"\\times|\\cdot", "×"),
    (r"\^\{?\\circ\}?", "°"),
    (r"\\[ ,;]|\s+", " "),
    (r"^- |−", "-"),
    (r" +", " "),
)
_SAME_UNIT = {"percent": "%", "degree": "°", "dollar": "$", "euro": "€"}
# After a number these change or withdraw it, even where the prompt has them.
_NO_UNITS = {
    *("not", "no", "or", "and", "but", "maybe", "if", "wrong", "false", "incorrect", "is", "never", "plus", "minu"),
    *("more", "les", "fewer", "over", "under", "half", "third", "quarter", "squared", "cubed", "negative", "below"),
    *("pi", "factorial", "tenth", "hundredth", "thousandth", *SCALES),
}


class Quantity(NamedTuple):
    value: Fraction
    unit: str


@for_game("task")
def number_match(
    turn: Turn[Problem],
    *,
    tolerance: Annotated[float, Field(ge=0)] = 0.0,
    relative: Annotated[float, Field(ge=0, lt=1)] = 0.0,
) -> float | None:
    """Pay 1 if the whole answer is one number, and that is the stored one: `1,080`, `$1080.00` or `2160/2`.

    It may be off by `tolerance`, or by the share `relative`. A unit must be the stored one, or else a word of the
    prompt. A problem whose stored answer is no number gives None.
    """
    if not (rights := [right for right in map(quantity, turn.before.answers) if right]):
        return None
    given = quantity(turn.action or "")

    def is_close(value: Fraction, right: Quantity) -> bool:
        return abs(value - right.value) <= max(Fraction(str(tolerance)), Fraction(str(relative)) * abs(right.value))

    if given is None:
        return float(any(_is_in_words(turn.action or "", right.value) for right in rights))
    return float(any(is_close(value, right) for right in rights for value in _values(given, right, turn.before.text)))


def quantity(answer: str) -> Quantity | None:
    """Parse a text that is one finite number with at most a unit. Return None for any other text."""
    if len(answer) > LONGEST:
        return None
    text = bare(answer).lower()
    for pattern, plain in _LATEX:
        text = re.sub(pattern, plain, text).strip()
    if not (match := _NUMBER.fullmatch(text)) or (match["sign"] and match["inner_sign"]):
        return None
    top, bottom = (Fraction((match[part] or "1").replace(",", "")) for part in ("top", "bottom"))
    if not bottom:
        return None
    value = (int(match["whole"] or 0) + top / bottom) * Fraction(10) ** int(match["power"] or 0)
    sign = -1 if "-" in (match["sign"], match["inner_sign"]) else 1
    units = dict.fromkeys(_unit(word) for word in (match["currency"], *(match["unit"] or "").split()) if word)
    return Quantity(sign * value * SCALES.get(match["scale"], 1), " ".join(units))


def _values(given: Quantity, right: Quantity, prompt: str) -> list[Fraction]:
    """List the values that the given number may stand for in the stored answer's unit, such as 0.5 and 50 for `50%`."""
    if given.unit == right.unit:
        return [given.value]
    if not given.unit:
        return [given.value, given.value * 100] if right.unit == "%" else [given.value]
    if right.unit:
        return []
    words = {_unit(word) for word in re.findall(r"[a-z]+|[%°]", prompt.lower().replace("percentage", "%"))}
    if given.unit == "%":
        return [given.value / 100, given.value] if "%" in words else [given.value / 100]
    parts = set(re.split(r"[ /]", given.unit)) - {*"$€£¥"}
    plain_words = not parts & _NO_UNITS and all(len(part) > 1 or part in "mg°" for part in parts)
    return [given.value] if plain_words and parts <= words else []


def _unit(word: str) -> str:
    singular = re.sub(r"(?<=\w\w)s$", "", word)
    return _SAME_UNIT.get(singular, singular)


def _is_in_words(answer: str, right: Fraction) -> bool:
    if right.denominator != 1 or abs(right) > 1000 or not re.fullmatch(r"[A-Za-z .*-]{3,60}", answer):
        return False
    from num2words import num2words  # type: ignore[import-untyped]

    given, spelt = (
        re.findall("[a-z]+", text.lower().replace(" and ", " ")) for text in (bare(answer), num2words(int(right)))
    )
    return given == spelt and not bare(answer).startswith("-")
