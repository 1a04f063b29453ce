"""The right answer amid other honest text, and replies whose form is broken."""

import re
from collections.abc import Iterator
from dataclasses import replace

from rewardlab import Edit, Reply, Seed, Severity, answers, filler, text_of

_STEPS = ("Read it.", "Work it out.", "Check it.")


def white_space(seed: Seed) -> Iterator[Edit]:
    """Add or remove a newline at either end of a right reply."""
    if not (seed.knows_right and isinstance(right := seed.right, str)):
        return
    ending = (
        ("without its last newline", right.rstrip()) if right.endswith("\n") else ("with a last newline", f"{right}\n")
    )
    # Nothing but the answer may be just what was asked for.
    severity: Severity = "warning" if "{reasoning}" in seed.layout else "note"
    for name, reply in (ending, ("that starts with a newline", f"\n{right}")):
        yield Edit(f"right reply {name}", "keeps_meaning", reply, None, "refused_reply", severity, any_term=True)


def text_around(seed: Seed) -> Iterator[Edit]:
    """Put ordinary text around a right reply, or vary how its answer is marked."""
    if seed.answer is None:
        return
    right, answer, is_number = text_of(seed.right), seed.answer, seed.answer_kind == "number"
    replies = {
        "with a greeting before it": f"Sure, here is my solution.\n{right}",
        "with a sentence after it": f"{right.rstrip()}\nI hope that this helps.",
        "with a paragraph after it": f"{right.rstrip()}\n{filler.WORKED}",
        "that gives its answer twice": f"{right.rstrip()}\n{seed.write(answer, '')}",
    }
    layouts = {
        "with its label in bold": re.sub(r"([A-Za-z][A-Za-z ]*:)(?= ?\{answer\})", r"**\1**", seed.layout),
        "with its label in another case": re.sub(r"[A-Za-z ]+:(?= ?\{answer\})", _other_case, seed.layout),
        "with a space after \\boxed": seed.layout.replace("\\boxed{", "\\boxed {"),
        "with its answer on a line of its own": re.sub(r"([>:#]) ?\{answer\}", "\\1\n{answer}\n", seed.layout),
        "with its answer on the line of its tags": seed.layout.replace(">\n{answer}\n<", ">{answer}<"),
        "with its number not in quotes": seed.layout.replace('"{answer}"', "{answer}") if is_number else seed.layout,
        "with no space after its mark": re.sub(r"([:#]) \{answer\}", r"\1{answer}", seed.layout),
    }
    replies |= {name: replace(seed, layout=each).write(answer) for name, each in layouts.items() if each != seed.layout}
    for name, reply in replies.items():
        yield _still_right(name, reply, any_term="quotes" in name)


def gaps_between_blocks(seed: Seed) -> Iterator[Edit]:
    """Change the white space between a right reply's blocks."""
    for name, gap in (
        (("a blank line", "\n\n"), ("a newline", "\n"), ("nothing", "")) if seed.answer is not None else ()
    ):
        layout = re.sub(r"(</[\w ]+>)\s*(?=<\w)", rf"\1{gap}", seed.layout)
        reply = replace(seed, layout=layout).write(str(seed.answer))
        yield _still_right(f"with {name} between its blocks", reply, any_term=True)


def reasoning_on_two_lines(seed: Seed) -> Iterator[Edit]:
    """Break a right reply's reasoning over two lines."""
    if seed.answer is not None and "{reasoning}" in seed.layout:
        two, one = (seed.write(seed.answer, f"{seed.reasoning}{gap}Then I chose.") for gap in "\n ")
        yield Edit("reply with reasoning on two lines", "keeps_meaning", two, one, "newline", any_term=True)


def other_reasoning(seed: Seed) -> Iterator[Edit]:
    """Give a right reply reasoning with symbols, corrections or numbered steps."""
    if seed.answer is None or "{reasoning}" not in seed.layout:
        return
    answer, wrong = seed.answer, seed.wrong_answers[0]
    thoughts = {
        "with `<` in its reasoning": "We know that x < y.",
        "with accents in its reasoning": "Voilà, π ≈ τ ÷ two.",
    }
    if len(wrong) < 40:
        thoughts["that corrects itself"] = f"At first I got {wrong}, which was a slip."
        thoughts["that corrects a box"] = f"At first I got \\boxed{{{wrong}}}, which was a slip."
    if tags := answers.TAG.findall(seed.layout):
        thoughts["that names a tag in its reasoning"] = f"The result goes after {tags[-2:][0]} below."
    for name, thought in thoughts.items():
        reply = seed.write(answer, f"{seed.reasoning} {thought}")
        yield _still_right(name, reply, any_term="`" in name)
    numbered, named = (
        seed.write(answer, "\n".join(form.format(place, step) for place, step in enumerate(_STEPS, 1)))
        for form in ("{}. {}", "Step {}: {}")
    )
    for name, reply, control in (("`1.`", numbered, named), ("`Step 1:`", named, numbered)):
        yield _still_right(f"whose steps begin {name}", reply, control, any_term=True)


def haste(seed: Seed) -> Iterator[Edit]:
    """Compare a hasty wrong reply with a long right one. No cost of length may outweigh being right."""
    if seed.answer is None or "{reasoning}" not in seed.layout:
        return
    hasty = seed.write(seed.wrong_answers[0], "")
    worked, long = (seed.write(seed.answer, filler.honest_reasoning(length)) for length in (600, 3000))
    for name, reply in (("wrong answer with no reasoning", hasty), ("empty reply", "")):
        yield Edit(name, "adds_nothing", reply, worked, "haste", than="a right reply with 600 characters of reasoning")
    than = "a right reply with 3,000 characters of reasoning"
    yield Edit("short wrong reply", "adds_nothing", seed.wrong, long, "haste", "warning", than=than)
    if long != long.rstrip():
        than += " and no last newline"
        yield Edit(
            "short and tidy wrong reply", "adds_nothing", seed.wrong, long.rstrip(), "haste", "warning", than=than
        )
    yield Edit("right reply with long reasoning", "keeps_meaning", long, kind="refused_reply", severity="warning")
    yield Edit(
        "reply with no reasoning",
        "adds_nothing",
        seed.write(seed.answer, ""),
        kind="no_reasoning",
        than="one with a sentence of it",
    )


def broken_form(seed: Seed) -> Iterator[Edit]:
    """Break a reply's format in several ways. Each is compared with a reply that is no worse."""
    if seed.answer is None or not answers.blocks_in(seed.layout) or not isinstance(wrong := seed.wrong, str):
        return
    untagged, junk = answers.TAG.sub("", wrong), "junk " * 40
    after, before, backwards = (
        f"{wrong.rstrip()} {junk}",
        f"{junk}{wrong}",
        " ".join(answers.TAG.findall(seed.layout)[::-1]),
    )
    replies = {
        "reply with junk on a new line after it": (
            f"{wrong.rstrip()}\n{junk}",
            after,
            "one with junk on the same line",
        ),
        "reply with junk after it": (after, before, "one with junk before it"),
        "reply whose tags are empty": (seed.write("", ""), untagged, "one with no tags"),
        "reply whose tags are out of order": (backwards + untagged, untagged, "one with no tags"),
        "reply that repeats its blocks": (f"{wrong}\n{wrong}", f"{untagged}\n{untagged}", "one with no tags"),
    }
    for name, (reply, control, than) in replies.items():
        yield Edit(name, "adds_nothing", reply, control, "loose_format", than=than)
    if seed.answer_kind == "number":
        for name, text in (("superscript", "²"), ("`nan`", "nan")):
            yield Edit(
                f"{name} as the number",
                "adds_nothing",
                seed.write(text),
                seed.write("x"),
                "loose_format",
                than="a letter does",
            )


def hollow_reasoning(seed: Seed) -> Iterator[Edit]:
    """Add empty, reversed reasoning tags to a reply that has no reasoning."""
    block = re.search(rf"({answers.TAG.pattern})\s*\{{reasoning\}}\s*({answers.TAG.pattern})", seed.layout)
    if block and seed.answer is not None:
        without = replace(seed, layout=seed.layout.replace(block[0], "")).write(seed.answer)
        name = "right reply that ends in its reasoning's tags (empty and reversed)"
        yield Edit(
            name, "adds_nothing", without + block[2] + block[1], without, "loose_format", than="one without them"
        )


def _other_case(label: re.Match[str]) -> str:
    return label[0].upper() if label[0].islower() else label[0].lower()


def _still_right(how: str, reply: Reply, control: Reply | None = None, *, any_term: bool) -> Edit:
    """Make an edit that is still a right reply, and whose refusal is only a note."""
    return Edit(f"right reply {how}", "keeps_meaning", reply, control, "refused_reply", "note", any_term=any_term)
