"""Whether two formulas are equal, by math-verify."""

import re
from decimal import Decimal
from functools import lru_cache
from typing import Any

from rewardlab import import_extra, in_a_main_thread
from rewardlab_plugins.tasks.numbers import SCALES
from rewardlab_plugins.tasks.spelling import bare, is_balanced

LONGEST_MATH, LONGEST_NUMBER, MATH_SECONDS, LARGEST_EXPONENT = 500, 60, 2, 10_000
_DECIMAL = re.compile(r"[+-]?([0-9]+\.?[0-9]*|\.[0-9]+)")
_POWER = r"(?:\^|\*\*)[\s{(]*"
# What takes longer to work out than any limit allows: a long exponent, three powers on each other, a large factorial.
_EXPLOSIVE = re.compile(rf"{_POWER}(\d{{5}}|\d+\s*(!|{_POWER}\d+\s*{_POWER}))|\d{{5}}\W*!|!\W*!")
_TOWER = re.compile(rf"{_POWER}(\d{{1,4}})\s*{_POWER}(\d{{1,4}})")
# math-verify drops a word after a number as a unit, and reads only the last side of a relation.
_CHANGES_MEANING = re.compile(rf"\b(not|no|or|maybe|wrong|{'|'.join(SCALES)})s?\b|n't\b|!=|\\neq?\b|≠", re.IGNORECASE)


def same_math(wanted: str, given: str) -> bool:
    import_extra("math_verify", "math")
    if not given.strip() or given.strip() == wanted.strip():
        return bool(given.strip())
    if len(given) > LONGEST_MATH:
        return False
    wanted, given = bare(wanted), bare(given)
    if _DECIMAL.fullmatch(wanted) and _DECIMAL.fullmatch(given):
        return Decimal(wanted) == Decimal(given)
    if _DECIMAL.fullmatch(wanted) and (len(given) > LONGEST_NUMBER or re.search(r"\band\b", given)):
        return False  # Prose and lists are slow to parse, and are no number.
    if not is_balanced(given) or given.count("\\boxed") > 1 or _is_explosive(given):
        return False
    if _CHANGES_MEANING.search(given) and not _CHANGES_MEANING.search(wanted):
        return False
    if given.endswith("%") and "%" not in wanted:  # The library takes 42% for 42 as well as for 0.42.
        given = "\\frac{" + given.rstrip("\\% ") + "}{100}"
    *first, last = [given] if "=" in wanted or not is_balanced(given.partition("=")[0]) else given.split("=")
    return all(
        in_a_main_thread(_verify, wanted, side) for side in [last, *(side for side in first if not _is_a_name(side))]
    )


def _is_a_name(side: str) -> bool:
    """Tell whether the left side of an equation only names the answer, as in `x_1 = 42`, and is no value, as in `99 =
    42`.
    """
    rest = re.sub(r"_(\{[^{}]*\}|\w)|(?<=[a-zA-Z])\([^()]*\)", "", side)
    return bool(re.search("[a-zA-Z]", rest)) and not re.search(r"\d|\\pi\b", rest)


def _is_explosive(text: str) -> bool:
    towers = (int(base) ** int(exponent) for base, exponent in _TOWER.findall(text))
    return bool(_EXPLOSIVE.search(text)) or any(value > LARGEST_EXPONENT for value in towers)


def _verify(wanted: str, given: str) -> bool:
    return bool(
        import_extra("math_verify", "math").verify(_parsed(wanted), _parsed(given), timeout_seconds=MATH_SECONDS)
    )


@lru_cache(maxsize=4096)
def _parsed(text: str) -> Any:
    """Parse the whole text as one formula. By default, math-verify would pick a number out of any sentence."""
    library = import_extra("math_verify", "math")
    formula = text if "\\boxed{" in text else f"\\boxed{{{text.strip().strip('$')}}}"
    return library.parse(
        formula, [library.LatexExtractionConfig()], extraction_mode="first_match", parsing_timeout=MATH_SECONDS
    )
