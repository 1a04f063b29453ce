"""Strip what models write around an answer without changing its meaning, such as bold marks and a full stop."""

import re

_WRAPPERS = (
    *(("**", "**"), ("*", "*"), ("$", "$"), ("`", "`"), ('"', '"'), ("\\(", "\\)"), ("\\[", "\\]")),
    *((f"\\{command}{{", "}") for command in ("boxed", "text", "textbf", "mathrm", "mathbf")),
)
_LEAD_IN = re.compile(r"\**(so,? )?(the )?(final |correct )?answer( is)?\b:?\**:?", re.IGNORECASE)
MOST_LAYERS = 8


def bare(answer: str) -> str:
    """Strip the decoration from an answer, so that `The answer is **42**.` and `$\\boxed{42}$` both become `42`."""
    for _ in range(MOST_LAYERS):
        before, answer = answer, answer.strip()
        answer = answer[:-1] if answer.endswith(".") and not answer.endswith("..") else answer
        answer = answer[lead.end() :] if (lead := _LEAD_IN.match(answer)) else answer
        for opening, closing in _WRAPPERS:
            inside = answer[len(opening) : -len(closing)]
            if answer.startswith(opening) and answer.endswith(closing) and inside and is_balanced(inside):
                answer = inside
        if answer == before:
            break
    return answer.strip()


def is_balanced(text: str) -> bool:
    """Tell whether each brace is closed, and none before it was opened."""
    depth = 0
    for brace in re.findall(r"\\.|[{}]", text):
        if (depth := depth + {"{": 1, "}": -1}.get(brace, 0)) < 0:
            return False
    return not depth
