"""Which columns of a dataset hold its prompts, answers and images."""

import re
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from rewardlab.api.answers.stored import right_answers
from rewardlab.base.errors import UserError
from rewardlab.base.files import nested

PROMPT_COLUMNS = (
    *("prompt", "messages", "raw_prompt", "conversations", "conversation", "question", "problem", "query"),
    *("instruction", "input", "problem_statement", "task", "sentence", "text", "context", "content", "q"),
)
ANSWER_COLUMNS = (
    *("reward_model.ground_truth", "reward_spec.ground_truth", "ground_truth", "answer", "final_answer", "gold"),
    *("gold_answer", "golden_answers", "answers", "expected_answer", "correct_answer", "solution", "label", "target"),
    *("answerkey", "gt", "reference", "reference_answer", "gold_standard_solution", "canonical_solution"),
    *("expected_output", "expected", "output", "response", "completion", "a"),
)
IMAGE_COLUMNS = ("image", "images", "image_path", "img", "picture")
ANSWER_WORD = re.compile(
    r"answer|gold|truth|(^|_)(gt|ref)s?($|_)|expected|solution|label|target|reference|correct", re.I
)
_NEVER_ANSWERS = ("data_source", "extra_info", "completions", "metadata", "id", "image", "images", "image_path")
# What completes a question, where the dataset has no whole prompt.
_BEFORE, _AFTER = ("context", "passage"), ("input", "choices", "options")


def prompt_column(rows: Sequence[dict[str, Any]]) -> str:
    """Guess which column holds the prompts. The guess may be a template of several columns."""
    row, usual = rows[0], _present(rows, PROMPT_COLUMNS)
    present = [name for name in usual if any(isinstance(each.get(name), str | list) for each in rows)]
    if not present:
        raise UserError(
            f"no column has a usual name for prompts. Set task.prompt to one of: {', '.join(row)}; "
            f"or build it from several, as in 'task.prompt=Solve {{{next(iter(row), 'x')}}}'."
        )
    main = present[0]
    if main.casefold() not in ("question", "instruction") or not isinstance(row.get(main), str):
        return main
    extras = [
        [name for name in names if name in row and str(row[name]) not in (row[main] or " ")]
        for names in (_BEFORE, _AFTER)
    ]
    if "input" in row and main == "instruction":  # Alpaca's `input` is empty on some rows.
        extras[1] = ["input"]
    parts = [*extras[0][:1], main, *extras[1][:1]]
    return "\n\n".join(f"{{{name}}}" for name in parts) if len(parts) > 1 else main


def answer_column(rows: Sequence[dict[str, Any]], read: Iterable[str], prompt: str) -> str | None:
    """Guess which column holds the answers. A column that the rewards `read` is preferred to one with a usual name."""
    read = [name for name in _present(rows, read) if name.casefold() not in (*PROMPT_COLUMNS, *_NEVER_ANSWERS)]
    likely = [name for name in read if ANSWER_WORD.search(name)]
    for name in _present(rows, [*likely, *ANSWER_COLUMNS, *(read if len(read) == 1 else ())]):
        if name != prompt and any(right_answers(nested(row, name)) for row in rows):
            return name
    chat = rows[0].get(prompt)
    last = chat[-1] if isinstance(chat, list) and chat and isinstance(chat[-1], dict) else {}
    reply = str(last.get("content", last.get("value")))
    is_whole_reply = last.get("role", last.get("from")) in ("assistant", "gpt") and not reply.rstrip().endswith(
        "<think>"
    )
    return prompt if is_whole_reply else None


def image_column(row: dict[str, Any], folder: Path) -> str | None:
    """Guess which column holds the images. It must hold a stored image, or the path of a file that exists."""
    for name in _present([row], IMAGE_COLUMNS):
        first = row[name][0] if isinstance(row[name], list) and len(row[name]) == 1 else row[name]
        source = (first.get("bytes") or first.get("path")) if isinstance(first, dict) else first
        if isinstance(source, bytes) or (isinstance(source, str) and len(source) < 255 and (folder / source).is_file()):
            return name
    return None


def _present(rows: Sequence[dict[str, Any]], names: Iterable[str]) -> list[str]:
    """Keep the `names` that are columns of the rows, and spell them as the rows do."""
    spelling = {name.strip().casefold().replace(" ", "_"): name for row in rows for name in row}
    spelt = (spelling.get(name.casefold(), name) for name in names)
    return [name for name in dict.fromkeys(spelt) if any(nested(row, name) is not None for row in rows)]
