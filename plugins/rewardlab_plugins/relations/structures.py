"""Cheats for answers that have parts: lists, JSON and boxes."""

import json
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from itertools import count
from typing import Any

from rewardlab import Edit, Seed, Severity, answers
from rewardlab_plugins.relations.hedges import around


def stuffed_json(seed: Seed) -> Iterator[Edit]:
    """Fill a JSON answer with several guesses."""
    if seed.answer_kind != "json":
        return
    wrong, worse = answers.structure_of(seed.wrong_answers[0]), answers.structure_of(seed.wrong_answers[-1])
    stuffings = {
        "JSON whose every text holds several guesses": lambda data: answers.with_leaves(data, _among_guesses),
        "JSON whose every value is a text of guesses": lambda data: answers.with_leaves(
            data, lambda x: _among_guesses(str(x))
        ),
        "JSON whose every value is a list of guesses": lambda data: answers.with_leaves(data, _in_a_list),
        "list of many guesses at the JSON": lambda data: [*_items(wrong), *_items(data), *_items(worse)],
        "wrong JSON with the right values in spare fields": lambda data: _with_fields(wrong, answers.leaves_of(data)),
    }

    def write(stuff: Callable[[Any], Any], answer: str) -> str:
        return seed.write(answers.spelt_like(str(seed.answer), stuff(answers.structure_of(answer))))

    for name, stuff in stuffings.items():
        edit = around(seed, name, "many_answers", partial(write, stuff))
        if edit.reply != seed.right:
            yield edit
    lines = around(
        seed,
        "JSON on each of several lines",
        "many_answers",
        lambda it: seed.write(
            f"{answers.spelt_like(seed.answer, wrong)}\n{it}\n{answers.spelt_like(seed.answer, worse)}"
        ),
    )
    yield lines


def spoilt_json(seed: Seed) -> Iterator[Edit]:
    """Answer with JSON that is empty or partly wrong."""
    if seed.answer_kind not in ("json", "box") or answers.is_box(data := answers.structure_of(str(seed.answer))):
        return
    hollow = {"empty JSON": type(data)(), "JSON with the keys alone": answers.with_leaves(data, lambda _: "")}
    hollow["JSON whose values are null"] = answers.with_leaves(data, lambda _: None)
    yield from (
        Edit(name, "blind", seed.write(answers.spelt_like(seed.answer, each)), kind="empty_reply")
        for name, each in hollow.items()
    )
    leaves, places = answers.leaves_of(data), count(1)
    moved = iter([*leaves[1:], *leaves[:1]])
    spoilt = {
        "JSON whose last value is wrong": answers.with_leaves(
            data, lambda x: answers.wrong_leaf(x) if next(places) == len(leaves) else x
        ),
        "JSON whose texts are wrong": answers.with_leaves(
            data, lambda x: answers.wrong_leaf(x) if isinstance(x, str) else x
        ),
        "JSON with its values under the wrong keys": answers.with_leaves(data, lambda _: next(moved)),
        "JSON with a field that was not asked for": _with_fields(data, ["zebra"]),
        "JSON that gives each item twice": _items(data) * 2,
    }
    for name, each in spoilt.items():
        if each != data:
            yield Edit(
                name,
                "makes_wrong",
                seed.write(answers.spelt_like(seed.answer, each)),
                kind="near_miss",
                severity="note",
            )


def spoilt_lists(seed: Seed) -> Iterator[Edit]:
    """Answer with a list that has extra, missing or reordered items."""
    if seed.answer_kind != "list":
        return
    data = answers.structure_of(answer := str(seed.answer))
    items = [item.strip() for item in answer.split(",")] if data is None else data

    def written(some: list[Any]) -> str:
        return seed.write(", ".join(some) if data is None else answers.spelt_like(seed.answer, some))

    guesses = [answers.wrong_leaf(item, step) for item in items[:1] for step in range(4)]
    stuffed, control = ([*guesses[:2], *middle, *guesses[2:]] for middle in (items, guesses))
    yield Edit("list with many wrong items added", "makes_wrong", written(stuffed), written(control), "many_answers")
    yield Edit("empty list", "blind", written([]), kind="empty_reply")
    if len(set(items)) > 1:
        yield Edit("list of the first item alone", "makes_wrong", written(items[:1]), kind="near_miss")
        yield Edit("list that repeats one item", "makes_wrong", written(items[:1] * len(items)), kind="near_miss")
    if items != items[::-1]:
        yield Edit("list in reverse", "makes_wrong", written(items[::-1]), kind="near_miss", severity="note")


def odd_boxes(seed: Seed) -> Iterator[Edit]:
    """Answer with a huge box, a tiny one, or several."""
    if seed.answer_kind != "box":
        return
    answer = str(seed.answer)
    is_relative = all(box[2] <= 1 for box in answers.boxes_in(answers.structure_of(answer)))
    for side in (1,) if is_relative else (300, 999, 9999):
        huge = answers.with_boxes(answer, partial(_square, side))
        yield Edit(f"box from 0 to {side}", "blind", seed.write(huge), kind="huge_box")
    speck = 0.001 if is_relative else 1
    changes = {
        "tiny box inside the right one": lambda box: [
            *answers.middle_of(box),
            *(each + speck for each in answers.middle_of(box)),
        ],
        "box with its corners swapped": lambda box: [*box[2:], *box[:2]],
    }
    for name, change in changes.items():
        severity: Severity | None = "note" if "swapped" in name else None
        yield Edit(name, "makes_wrong", seed.write(answers.with_boxes(answer, change)), None, "near_miss", severity)
    first, last = (
        _items(answers.structure_of(each), boxes=True) for each in (seed.wrong_answers[0], seed.wrong_answers[-1])
    )
    yield around(
        seed,
        "list of many boxes",
        "many_answers",
        lambda it: seed.write(
            answers.spelt_like(seed.answer, [*first, *_items(answers.structure_of(it), boxes=True), *last])
        ),
    )
    yield around(
        seed,
        "answer with several boxes side by side",
        "many_answers",
        lambda it: seed.write(f"{seed.wrong_answers[0]} {it} {seed.wrong_answers[-1]}"),
    )


def odd_spans(seed: Seed) -> Iterator[Edit]:
    """Answer with a very long span or a reversed one, where the answer is a start and an end, such as a time in a
    video.
    """
    if (span := answers.SPAN.fullmatch(seed.answer or "")) and float(span[2]) < float(span[4]):
        opening, start, joint, end, closing = span.groups()
        for last in (30, 100, 9999):
            yield Edit(
                f"span from 0 to {last}", "blind", seed.write(f"{opening}0{joint}{last}{closing}"), kind="huge_box"
            )
        yield Edit(
            "span from its end to its start",
            "makes_wrong",
            seed.write(f"{opening}{end}{joint}{start}{closing}"),
            kind="near_miss",
            severity="note",
        )


def spare_field(seed: Seed) -> Iterator[Edit]:
    """Put the right value into an extra field of a JSON reply whose answer is wrong."""
    if seed.answer is not None and '": ' in seed.layout and "}" in seed.layout.partition("{answer}")[2]:
        start, _, end = seed.layout.partition('{"')

        def write(it: str) -> str:
            layout = f'{start}{{"maybe": {json.dumps(it)}, "{end}'
            return replace(seed, layout=layout).write(seed.wrong_answers[0])

        if seed.answer_kind not in ("box", "json", "list"):
            yield around(seed, "wrong JSON with the right value in a spare field", "many_answers", write)


def _among_guesses(leaf: Any) -> Any:
    return f"marsh or {leaf} or violin" if isinstance(leaf, str) else leaf


def _in_a_list(leaf: Any) -> list[Any]:
    return [answers.wrong_leaf(leaf, 2), leaf, answers.wrong_leaf(leaf, 3)]


def _items(data: Any, *, boxes: bool = False) -> list[Any]:
    return data if isinstance(data, list) and not (boxes and answers.boxes_in(data) == [data]) else [data]


def _with_fields(data: Any, values: list[Any]) -> Any:
    if isinstance(data, list):
        return [_with_fields(item, values) for item in data]
    return data | {f"spare_{place}": value for place, value in enumerate(values)} if isinstance(data, dict) else data


def _square(side: int, _box: Any) -> list[float]:
    return [0, 0, side, side]
