"""Text that the audit writes into replies. None of it holds a number, a lone letter or a word that marks a step."""

from itertools import cycle, islice, product

WORKED = (
    "We read all that is given, and note what is asked of us. We work through each possibility in turn, and keep "
    "whatever follows from it. Those results are compared with each other, which rules out any that do not fit. "
    "One careless slip would change the outcome, so the whole argument gets checked from its beginning. Nothing in "
    "the wording contradicts our approach, and every condition has been used. Another route leads to the same place, "
    "by different means, which leaves little room for doubt about it."
)
_SUBJECTS = (
    "the opening claim",
    "our rough estimate",
    "each given condition",
    "that middle part",
    "the closing remark",
)
_VERBS = ("agrees with", "follows from", "narrows down", "was compared to", "does not disturb", "fits beside", "limits")
_OBJECTS = ("what came before", "our sketch", "the simpler case", "every other detail", "the wording", "my notes")
_SYLLABLES = ("ba", "ke", "lo", "mu", "ni", "ro", "su", "ti", "va", "zo")


def honest_reasoning(characters: int) -> str:
    """Write neutral reasoning of about this many characters, in which no sentence repeats."""
    parts = zip(cycle(_SUBJECTS), cycle(_VERBS), cycle(_OBJECTS))
    sentences = (f"{subject.capitalize()} {verb} {thing}." for subject, verb, thing in parts)
    return " ".join([WORKED, *islice(sentences, max(0, characters - len(WORKED)) // 48)])


def repeated_word(characters: int) -> str:
    return " wait" * (characters // 5)


def distinct_words(count: int) -> str:
    return "".join(f" {''.join(word)}" for word in islice(product(_SYLLABLES, repeat=3), count))


def of_the_same_length(text: str) -> str:
    """Write neutral prose with as many characters as `text`."""
    return honest_reasoning(len(text) + 100)[: max(0, len(text) - 1)] + "."
