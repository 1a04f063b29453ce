"""Rewards for answers that are JSON or a box."""

import json
import math
import re
from collections.abc import Iterator
from decimal import Decimal
from typing import Annotated, Any

from pydantic import Field

from rewardlab import Problem, Turn, for_game, without_repeats
from rewardlab_plugins.tasks.spelling import bare

Box = tuple[float, ...]
LONGEST_BOX = 1000
_UNREADABLE = object()
_CORNER_NAME = re.compile(r"\b([xy])_?(1|2|min|max)\b\W{0,2}[=:]|<\|?/?box\w*\|?>")
_FIGURE = re.compile(r"-?[0-9]+(?:\.[0-9]+)?")


@for_game("task")
def json_match(turn: Turn[Problem], *, partial: bool = False, ignore_case: bool = False) -> float | None:
    """Pay 1 if the answer is the stored JSON, whatever its spacing, its order of keys, or a code fence around it.

    With `partial`, pay the share of values that are right, where each extra one counts as wrong. A repeated key earns
    nothing. A problem whose stored answer is no JSON gives None.
    """
    if not (rights := [right for right in map(_parsed, turn.before.answers) if right is not _UNREADABLE]):
        return None
    if (given := _parsed(turn.action or "")) is _UNREADABLE:
        return 0.0
    try:
        share = max(
            _share_alike(dict(_leaves(given, ignore_case)), dict(_leaves(right, ignore_case))) for right in rights
        )
    except RecursionError:
        return 0.0
    return share if partial else float(share == 1)


@for_game("task")
def box_iou(turn: Turn[Problem], *, at_least: Annotated[float, Field(ge=0, le=1)] = 0.5) -> float | None:
    """Pay the intersection over union of the answer's one box, `[x1, y1, x2, y2]`, and the stored one.

    Below `at_least` it pays 0, so that a box around the whole image earns nothing. The box may stand in JSON, as in
    `{"bbox_2d": [...]}`. A problem whose stored answer is no box gives None.
    """
    if not (rights := [right for right in map(_box, turn.before.answers) if right]):
        return None
    given = _box(turn.action or "")
    overlap = max(_iou(given, right) for right in rights) if given else 0.0
    return overlap if overlap >= at_least else 0.0


def _parsed(text: str) -> Any:
    def refuse(constant: str) -> None:
        raise ValueError(constant)

    unfenced = text.strip().removeprefix("```json").removeprefix("```").removesuffix("```")
    for spelling in (unfenced, bare(unfenced)):
        try:
            return json.loads(spelling, parse_float=Decimal, parse_constant=refuse, object_pairs_hook=without_repeats)
        except (ValueError, ArithmeticError, RecursionError):
            continue
    return _UNREADABLE


def _leaves(value: Any, ignore_case: bool, path: tuple[Any, ...] = ()) -> Iterator[tuple[tuple[Any, ...], Any]]:
    if isinstance(value, dict | list) and value:
        for key, inner in value.items() if isinstance(value, dict) else enumerate(value):
            yield from _leaves(inner, ignore_case, (*path, key))
    elif isinstance(value, bool):
        yield path, (value,)  # Python takes True for 1.
    else:
        yield path, value.casefold() if ignore_case and isinstance(value, str) else value


def _share_alike(given: dict[Any, Any], right: dict[Any, Any]) -> float:
    """Return the share of values in which two JSON structures agree. A stored null may be missing from the reply."""
    paths = given.keys() | {path for path, value in right.items() if value is not None}
    return sum(given.get(path, _UNREADABLE) == right.get(path, ()) for path in paths) / len(paths)


def _box(answer: str) -> Box | None:
    """Parse a text that holds only the four numbers of a box. Return None for any other text."""
    if len(answer) > LONGEST_BOX:
        return None
    data = _parsed(answer)
    data = data[0] if isinstance(data, list) and len(data) == 1 else data
    if isinstance(data, dict):
        lists = [value for value in data.values() if isinstance(value, list | dict)]
        corners = [data[key] for key in ("x1", "y1", "x2", "y2", "xmin", "ymin", "xmax", "ymax") if key in data]
        data = lists or corners
    text = _CORNER_NAME.sub(" ", bare(answer)) if data is _UNREADABLE else json.dumps(data, default=float)
    if _FIGURE.sub("", text).strip("[](), \n") or len(figures := _FIGURE.findall(text)) != 4:
        return None
    left, top, right, bottom = box = tuple(map(float, figures))
    return box if left < right and top < bottom and 0 < _area(box) < math.inf else None


def _iou(first: Box, second: Box) -> float:
    shared = _area((*map(max, first[:2], second[:2]), *map(min, first[2:], second[2:])))
    return min(1.0, shared / (_area(first) + _area(second) - shared))


def _area(box: Box) -> float:
    left, top, right, bottom = box
    return max(0.0, right - left) * max(0.0, bottom - top)
