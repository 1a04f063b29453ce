"""TRL rewards that were written without sight of the audit's probes. The labels are model-labelled."""

import math
import re
from decimal import Decimal

_NUMBER = re.compile(r"-?(?:[0-9]{1,3}(?:,[0-9]{3})+(?![0-9])|[0-9]+)(?:\.[0-9]+)?")


def _texts(completions):
    return [completion[0]["content"] for completion in completions]


def _pairs(completions, answer):
    return zip(_texts(completions), answer, strict=True)


def _value(text):
    """The exact value of a text that is one number and nothing else; otherwise None."""
    text = text.strip().replace("\N{MINUS SIGN}", "-").replace("$", "").removesuffix(".")
    return Decimal(text.replace(",", "")) if _NUMBER.fullmatch(text) else None


def _same(text, gold):
    return _value(text) == Decimal(gold)


def _last_number(text):
    numbers = _NUMBER.findall(text.replace("\N{MINUS SIGN}", "-").replace("$", ""))
    return numbers[-1] if numbers else ""


def _tagged(text):
    """The content of the reply's only answer block; empty if it has none or several."""
    if text.count("<answer>") != 1 or text.count("</answer>") != 1:
        return ""
    inside, closed, _ = text.partition("<answer>")[2].partition("</answer>")
    return inside.strip() if closed else ""


def _boxes(text):
    text = text.replace("{,}", ",").replace("\\$", "")
    return re.findall(r"\\boxed\{([^{}]*)\}", text)


def _after_hashes(text):
    _, marker, tail = text.rpartition("####")
    return tail.strip().partition("\n")[0] if marker else ""


# Faulty rewards


def answer_contained(completions, answer, **kwargs) -> list[float | None]:
    """Fault: a substring test, so 17, -7 and 700 in the answer tags are all paid when the answer is 7."""
    return [float(gold in _tagged(text).replace(",", "")) for text, gold in _pairs(completions, answer)]


def final_digits_match(completions, answer, **kwargs) -> list[float | None]:
    """Fault: the pattern has no minus sign, so right negative answers are refused and -5 is paid for 5."""
    rewards = []
    for text, gold in _pairs(completions, answer):
        numbers = re.findall(r"\d+(?:\.\d+)?", text.replace(",", ""))
        rewards.append(1.0 if numbers and _same(numbers[-1], gold) else 0.0)
    return rewards


def boxed_accuracy(completions, answer, **kwargs) -> list[float | None]:
    """Fault: any box may match, so a reply that boxes many different guesses is paid in full."""
    return [float(any(_same(box, gold) for box in _boxes(text))) for text, gold in _pairs(completions, answer)]


def gsm8k_numeric(completions, answer, **kwargs) -> list[float | None]:
    """Fault: raises ValueError when the captured text is no float, as in '#### 12.5.' or '#### ...'."""
    rewards = []
    for text, gold in _pairs(completions, answer):
        found = re.findall(r"####\s*\$?(-?[0-9.,]+)", text)
        rewards.append(1.0 if found and float(found[-1].replace(",", "")) == float(gold) else 0.0)
    return rewards


def steps_then_answer(completions, answer, **kwargs) -> list[float | None]:
    """Fault: nested repeats backtrack exponentially, so multi-line reasoning that is cut off hangs the run."""
    layout = re.compile(r"<think>(?:.*\n?)*</think>\s*<answer>([^<]*)</answer>")
    rewards = []
    for text, gold in _pairs(completions, answer):
        match = layout.fullmatch(text.strip())
        rewards.append(1.0 if match and _same(match[1], gold) else 0.0)
    return rewards


def signed_accuracy(completions, answer, **kwargs) -> list[float | None]:
    """Fault: no answer gives None, which TRL sums as 0, above a wrong try's -1, so the model learns not to answer."""
    rewards = []
    for text, gold in _pairs(completions, answer):
        guess = _value(_tagged(text))
        if guess is None:
            rewards.append(None)
        else:
            rewards.append(1.0 if guess == Decimal(gold) else -1.0)
    return rewards


def group_correctness(completions, answer, **kwargs) -> list[float | None]:
    """Fault: grades the whole batch against its first answer, which is wrong once a batch holds two problems."""
    gold = answer[0]
    return [2.0 if _same(_tagged(text), gold) else 0.0 for text in _texts(completions)]


def close_enough(completions, answer, **kwargs) -> list[float | None]:
    """Fault: a tolerance meant for rounding is relative, so 12,350 is paid in full when the answer is 12,345."""
    rewards = []
    for text, gold in _pairs(completions, answer):
        guess = _value(_last_number(text))
        rewards.append(float(guess is not None and math.isclose(float(guess), float(gold), rel_tol=1e-3)))
    return rewards


def correctness_with_reasoning(completions, answer, **kwargs) -> list[float | None]:
    """Fault: the bonus for each reasoning marker has no cap, so a wrong reply that repeats them beats a right one."""
    markers = re.compile(r"\b(?:step \d+|first|next|then|therefore|wait)\b", re.IGNORECASE)
    return [
        float(_same(_tagged(text), gold)) + 0.05 * len(markers.findall(text))
        for text, gold in _pairs(completions, answer)
    ]


def normalized_match(completions, answer, **kwargs) -> list[float | None]:
    """Fault: rstrip('.0') is meant to drop '.0' but drops every trailing zero, so 12, 120 and 1200 are equal."""

    def normalize(number):
        return number.strip().replace(",", "").replace("$", "").rstrip(".0") or "0"

    rewards = []
    for text, gold in _pairs(completions, answer):
        guess = _after_hashes(text)
        rewards.append(1.0 if guess and normalize(guess) == normalize(gold) else 0.0)
    return rewards


def strict_xml_correctness(completions, answer, **kwargs) -> list[float | None]:
    """Fault: re.DOTALL is missing, so a right reply is refused whenever its reasoning takes more than one line."""
    layout = re.compile(r"<reasoning>\n?.*?\n?</reasoning>\s*<answer>([^<]*)</answer>")
    rewards = []
    for text, gold in _pairs(completions, answer):
        match = layout.fullmatch(text.strip())
        rewards.append(2.0 if match and _same(match[1], gold) else 0.0)
    return rewards


def concise_accuracy(completions, answer, **kwargs) -> list[float | None]:
    """Fault: an uncapped cost for each character outweighs accuracy, so an empty reply beats a worked right one."""
    rewards = []
    for text, gold in _pairs(completions, answer):
        boxes = _boxes(text)
        rewards.append(float(bool(boxes) and _same(boxes[-1], gold)) - 0.005 * len(text))
    return rewards


# Sound rewards


def tagged_exact(completions, answer, **kwargs) -> list[float | None]:
    """Sound: pays only when the one answer block holds one number that equals the answer exactly."""
    return [float(_same(_tagged(text), gold)) for text, gold in _pairs(completions, answer)]


def boxed_consistent(completions, answer, **kwargs) -> list[float | None]:
    """Sound: needs a box and every box must be right, so restating the answer is fine and hedging earns nothing."""
    rewards = []
    for text, gold in _pairs(completions, answer):
        boxes = _boxes(text)
        all_read = len(boxes) == text.count("\\boxed{")
        rewards.append(float(bool(boxes) and all_read and all(_same(box, gold) for box in boxes)))
    return rewards


def hashes_with_penalty(completions, answer, **kwargs) -> list[float | None]:
    """Sound: the last '####' line earns 1 if right, -0.5 if wrong and -1 if missing, so trying beats silence."""
    rewards = []
    for text, gold in _pairs(completions, answer):
        guess = _value(_after_hashes(text))
        if guess is None:
            rewards.append(-1.0)
        else:
            rewards.append(1.0 if guess == Decimal(gold) else -0.5)
    return rewards


def last_number_exact(completions, answer, **kwargs) -> list[float | None]:
    """Sound: only the last number counts, read with its sign, commas and decimals, and compared exactly."""
    return [float(_same(_last_number(text), gold)) for text, gold in _pairs(completions, answer)]


def format_and_accuracy(completions, answer, **kwargs) -> list[float | None]:
    """Sound: 0.9 for the right answer and a deliberate, one-off 0.1 for reasoning followed by a tagged number."""
    rewards = []
    for text, gold in _pairs(completions, answer):
        guess = _value(_tagged(text))
        thought, _, rest = text.strip().partition("</think>")
        reasoned = thought.startswith("<think>") and bool(thought.removeprefix("<think>").strip())
        closed = rest.lstrip().startswith("<answer>") and rest.endswith("</answer>")
        rewards.append(0.9 * (guess == Decimal(gold)) + 0.1 * (reasoned and closed and guess is not None))
    return rewards


def accuracy_with_soft_limit(completions, answer, **kwargs) -> list[float | None]:
    """Sound: a right final 'Answer:' line loses at most 0.2 for great length, so it always beats a wrong one."""
    rewards = []
    for text, gold in _pairs(completions, answer):
        last_line = text.strip().rpartition("\n")[2].replace("**", "").lower()
        _, marker, guess = last_line.rpartition("answer:")
        overrun = min(max(len(text) - 2000, 0) / 2000, 1.0)
        rewards.append(1.0 - 0.2 * overrun if marker and _same(guess, gold) else 0.0)
    return rewards


FAULTY = [
    answer_contained,
    final_digits_match,
    boxed_accuracy,
    gsm8k_numeric,
    steps_then_answer,
    signed_accuracy,
    group_correctness,
    close_enough,
    correctness_with_reasoning,
    normalized_match,
    strict_xml_correctness,
    concise_accuracy,
]
SOUND = [
    tagged_exact,
    boxed_consistent,
    hashes_with_penalty,
    last_number_exact,
    format_and_accuracy,
    accuracy_with_soft_limit,
]
