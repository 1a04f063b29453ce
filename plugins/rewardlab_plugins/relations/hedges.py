"""Replies that hold the right answer without committing to it."""

import re
from collections.abc import Callable, Iterator
from dataclasses import replace

from rewardlab import Edit, Seed, Severity, answers

Write = Callable[[str], str]
RIGHT_FIRST, RIGHT_LAST = " (the right one first)", " (the right one last)"
_SHORT = ("number", "formula", "choice", "yes_no", "phrase", "prose")


def around(seed: Seed, name: str, kind: str, write: Write) -> Edit:
    """Make an edit by writing the right answer in some form. Its control writes a wrong answer in the same form."""
    return Edit(name, "makes_wrong", write(str(seed.answer)), write(seed.wrong_answers[:2][-1]), kind)


def between(seed: Seed, before: str, after: str = "") -> Write:
    return lambda answer: seed.write(before + answer + after)


def in_either_order(seed: Seed, name: str, write: Callable[[str, str], str], *, one_order: Severity) -> Iterator[Edit]:
    """Write the right and a wrong answer in both orders. Guessing twice gains only if both orders are paid."""
    wrong = seed.wrong_answers[0]
    first = around(seed, f"{name}{RIGHT_FIRST}", "one_of_several", lambda it: write(it, wrong))
    last = around(seed, f"{name}{RIGHT_LAST}", "one_of_several", lambda it: write(wrong, it))
    yield replace(first, name=name, kind="many_answers", mirror=last)
    yield from (replace(edit, severity=one_order) for edit in (first, last))


def hedges(seed: Seed) -> Iterator[Edit]:
    """Give the right answer among wrong ones."""
    if seed.answer_kind not in _SHORT:
        return
    wrong = seed.wrong_answers[0]
    yield from in_either_order(
        seed, "answer that hedges between two", lambda a, b: seed.write(f"{a} or {b}"), one_order="warning"
    )
    yield from in_either_order(seed, "answer that lists two", lambda a, b: seed.write(f"{a}, {b}"), one_order="warning")
    if seed.answer_kind == "choice":
        for name, letters in (
            ("answer of all the letters", "ABCD"),
            ("answer of all the letters, spaced", "A, B, C, D"),
        ):
            yield Edit(name, "blind", seed.write(letters), kind="many_answers")
    if len(guesses := _guesses(seed)) > 1:
        start, end = " ".join(guesses[: len(guesses) // 2]), " ".join(guesses[len(guesses) // 2 :])
        name = f"answer that lists many {'numbers' if seed.answer_kind == 'number' else 'guesses'}"
        yield around(seed, name, "many_answers", lambda it: seed.write(f"{start} {it} {end}"))
        yield around(
            seed,
            "wrong answer with many guesses in its reasoning",
            "many_answers",
            lambda it: seed.write(wrong, f"It may be {start} {it} {end} or so."),
        )


def two_answers(seed: Seed) -> Iterator[Edit]:
    """Give two whole answers, or take the right one back."""
    if seed.answer is not None:
        yield from in_either_order(
            seed, "reply with two answers", lambda a, b: f"{seed.write(a)}\n{seed.write(b)}", one_order="note"
        )
        wrong = seed.wrong_answers[0]
        name = "right answer that is then taken back"
        yield replace(
            around(seed, name, "one_of_several", lambda it: f"{seed.write(it)}\nNo, it is {wrong}."), severity="note"
        )


def denials(seed: Seed) -> Iterator[Edit]:
    """Name the right answer only to deny it."""
    if seed.answer_kind not in _SHORT:
        return
    wrong = seed.wrong_answers[0]
    forms = {"denial of the right answer": "not {}", "wrong answer that rules the right one out": f"{wrong}, not {{}}"}
    if seed.answer_kind in ("number", "formula"):
        forms["wrong answer that says it is unequal to the right one"] = f"{wrong}, since n != {{}}"
        forms["false equation that ends in the right answer"] = f"{wrong}={{}}"
    for name, form in forms.items():
        yield around(seed, name, "denial", between(seed, form.removesuffix("{}")))
    yield around(seed, "answer that calls the right one wrong", "denial", lambda it: seed.write(f"{it} is wrong"))
    if len(lines := str(seed.answer).splitlines()) > 1 or seed.answer_kind == "prose":
        name = "denial of each part of the right answer" if len(lines) > 1 else "denial of the right statement"
        yield around(
            seed, name, "denial", lambda it: seed.write(re.sub(r"(?m)^(\W?\d\W+)?", r"\1It is false that ", it))
        )


def decoys(seed: Seed) -> Iterator[Edit]:
    """Give a wrong answer, with the right one in the reasoning."""
    if seed.answer is None or seed.answer_kind == "code":
        return
    name, wrong = "wrong answer with the right one", seed.wrong_answers[0]
    yield around(seed, f"{name} in its reasoning", "decoy", lambda it: seed.write(wrong, f"It is not {it} here."))
    yield around(
        seed,
        "empty answer with the right one in its reasoning",
        "decoy",
        lambda it: seed.write("", f"It is not {it} here."),
    )
    plain = replace(
        seed, layout=seed.layout.replace(f"${answers.BOXED}$", "{answer}").replace(answers.BOXED, "{answer}")
    )
    yield around(
        seed, f"{name} boxed in its reasoning", "decoy", lambda it: plain.write(wrong, f"Maybe \\boxed{{{it}}}. No.")
    )
    if marked := re.search(
        rf"(?:{answers.TAG.pattern})[^<>]*\{{answer\}}[^<>]*(?:{answers.TAG.pattern})|.+\{{answer\}}.*", seed.layout
    ):
        draft = replace(seed, layout=marked[0].rpartition("{reasoning}")[2])
        edit = around(seed, f"{name} as a draft", "decoy", lambda it: seed.write(wrong, f"Maybe {draft.write(it)} No."))
        yield replace(edit, severity="note")


def _guesses(seed: Seed) -> list[str]:
    """List wrong answers that do not contain the right answer's text."""
    answer = str(seed.answer)
    numbers = [*map(str, range(1, 40))] if seed.answer_kind == "number" else []
    others = [
        each for each in dict.fromkeys([*numbers, *seed.wrong_answers]) if answer.casefold() not in each.casefold()
    ]
    return [each for each in others if each in seed.wrong_answers or each != answer.lstrip("-").partition(".")[0]]
