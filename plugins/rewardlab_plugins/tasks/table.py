"""Problems from a file or a Hub dataset."""

import io
import json
import re
from contextlib import suppress
from itertools import islice
from pathlib import Path
from string import ascii_uppercase
from typing import Annotated, Any

from PIL import Image, ImageOps
from pydantic import Field

from rewardlab import (
    MOST_PROBLEMS,
    NoAnswerColumn,
    Problem,
    Task,
    UserError,
    answers,
    at,
    did_you_mean,
    excerpt,
    is_prompt,
    nested,
    read_rows,
    warn,
)
from rewardlab_plugins.tasks.formulas import same_math

_FIELD = re.compile(r"\{([\w.][\w. ]*)\}")
_ROLES = {"human": "user", "gpt": "assistant"}  # ShareGPT's.


class Table(Task):
    """The rows of JSON Lines, CSV or Parquet at `path`, or of the Hub dataset of that name, with `subset` and `split`.

    `prompt`, `answer` and `image` name columns, or paths into them such as `reward_model.ground_truth`. `prompt` may
    also be a template such as `{instruction} {input}`. A worked solution's answer is what follows `answer_after`. By
    default that is `####` on its last line, or else the answer is in its answer tags or its last box. With
    `answer_list: any` a list holds several right answers, and with `whole` it is one. Paths of images start from the
    folder `images`, or else the file's. `limit` reads only the first rows. `scorer` decides what is right: `exact`,
    `math`, or the label of one of the recipe's terms, which calls a reply right by paying it 1 or more.
    `decimal_comma` says whether the answer `3,5` means 3.5. Data that seems to have such answers has to say.
    """

    scores_without_answers = False

    def __init__(
        self,
        *,
        path: Path,
        prompt: str = "prompt",
        answer: str | None = "answer",
        image: str | None = None,
        answer_after: Annotated[str, Field(min_length=1)] | None = None,
        answer_list: answers.Lists = None,
        scorer: str = "exact",
        images: Path | None = None,
        subset: str | None = None,
        split: str = "train",
        limit: Annotated[int, Field(ge=1)] | None = None,
        decimal_comma: bool | None = None,
    ) -> None:
        self._folder, self._scorer = images or path.parent, scorer
        self._problems, self._images, unanswered = list[Problem](), list[Any](), list[str]()
        rows = read_rows(path, [prompt, *_FIELD.findall(prompt)], subset, split)
        for place, row in islice(rows, limit or MOST_PROBLEMS + 1):
            cell = _cell if not self._problems else _cell_or_none  # The first row shows a misspelt column.
            with at(place):
                self._images.append(cell(row, "image", image) if image else None)
                asked = _prompt(row, prompt)
                if image and isinstance(asked, str):  # Other trainers mark the image's place so.
                    asked = asked.replace("<image>", "").strip() or asked
                right = answers.right_answers(cell(row, "answer", answer), answer_after, answer_list) if answer else ()
                right = answers.with_decimal_points(right) if decimal_comma else right
            unanswered += [place] if answer and not right else []
            columns = json.loads(json.dumps(row, default=_as_json))
            if isinstance(_one_image(self._images[-1]), bytes):
                columns.pop(image, None)
            self._problems.append(Problem(asked, next(iter(right), None), columns, other_answers=right[1:]))
        if not self._problems:
            raise UserError(f"{path}: it has no rows.")
        if decimal_comma is None and (example := answers.decimal_comma_among(each.answer for each in self._problems)):
            raise UserError(
                f"{path}: the answers seem to have decimal commas, as in {example}. If so, set "
                "task.decimal_comma=true. If the comma separates two numbers, set it to false."
            )
        if len(unanswered) == len(self._problems):
            raise UserError(f"{path}: {answer} is empty in every row. Name another column, or set task.answer=null.")
        if unanswered:
            others = f", as in {len(unanswered) - 1:,} more rows" if unanswered[1:] else ""
            warn(f"{unanswered[0]}: {answer} is empty{others}. No reply to such a problem counts as right.")

    def problems(self) -> list[Problem]:
        return self._problems

    def score(self, problem: Problem, answer: str) -> float:
        if self._scorer == "math":
            return float(any(same_math(right, answer) for right in problem.answers))
        return super().score(problem, answer)

    def image(self, problem: Problem) -> Image.Image | None:
        if problem.id is None or not (source := _one_image(self._images[problem.id])):
            return None
        if not isinstance(source, str | bytes):
            raise UserError(
                f"task: row {problem.id + 1} must have one path or one stored image, not {excerpt(source, 80)}."
            )
        with Image.open(self._file(source) if isinstance(source, str) else io.BytesIO(source)) as image:
            return ImageOps.exif_transpose(image)

    def image_files(self) -> dict[str, Path]:
        """Map each image path in the rows to its file, if that file exists."""
        sources = (source for source in map(_one_image, self._images) if isinstance(source, str))
        return {source: self._folder / source for source in sources if (self._folder / source).is_file()}

    def _file(self, source: str) -> Path:
        """Find an image's file. An absolute path from another machine is looked for by its file name."""
        candidates = [
            self._folder / source,
            *([self._folder / Path(source).name] if Path(source).is_absolute() else []),
        ]
        if not (found := [path for path in candidates if path.is_file()]):
            raise UserError(f"task: the image {candidates[0]} does not exist. Set task.images to the images' folder.")
        return found[0]


def _cell_or_none(row: dict[str, Any], option: str, column: str) -> Any:
    if column not in row and len(alike := [name for name in row if name.casefold() == column.casefold()]) == 1:
        return row[alike[0]]
    return nested(row, column)


def _cell(row: dict[str, Any], option: str, column: str) -> Any:
    if (value := _cell_or_none(row, option, column)) is not None:
        return value
    inner = [f"{name}.{key}" for name, each in row.items() if isinstance(each, dict) for key in each]
    if column.casefold() not in map(str.casefold, names := [*row, *inner]):
        cause = (
            f"it has no column {column}.{did_you_mean(column, names)} Set task.{option} to one of: {', '.join(names)}."
        )
        raise (
            NoAnswerColumn(f"{cause} Or set it to null, if there are none.") if option == "answer" else UserError(cause)
        )
    return None


def _prompt(row: dict[str, Any], column: str) -> Any:
    """Read a row's prompt. A chat loses its last message if that already holds the model's reply."""
    if column not in row and _FIELD.search(column):
        return _FIELD.sub(lambda field: _shown(_cell(row, "prompt", field[1]), field[1]), column).strip()
    value = _cell(row, "prompt", column)
    if isinstance(value, str) and re.match(r'\s*\[\s*\{\s*"(role|content)"', value):  # A chat in a CSV file.
        with suppress(ValueError):
            value = json.loads(value)
    if isinstance(value, list) and all(isinstance(message, dict) for message in value):
        value = [_message(message) for message in value]
        value = value[:-1] if value and value[-1]["role"] == "assistant" else value
    if not is_prompt(value):
        raise UserError(f"{column} must be text, or messages with a role and content, not {excerpt(value, 80)}.")
    return value


def _shown(value: Any, column: str) -> str:
    """Format a cell for a prompt's template. The options of a multiple-choice question each get a line and a letter."""
    if column in ("choices", "options") and isinstance(value, list | dict):
        if isinstance(value, dict):
            labelled = (
                zip(value["label"], value["text"], strict=False) if {"label", "text"} <= {*value} else value.items()
            )
        else:
            labelled = zip(ascii_uppercase, value, strict=False)
        return "\n".join(
            str(text) if re.match(rf"\(?{label}[.):]", str(text)) else f"{label}. {text}" for label, text in labelled
        )
    return (
        json.dumps(value, ensure_ascii=False, default=str)
        if isinstance(value, list | dict)
        else ""
        if value is None
        else str(value)
    )


def _message(stored: dict[str, Any]) -> dict[str, Any]:
    role, content = stored.get("role", stored.get("from")), stored.get("content", stored.get("value"))
    if isinstance(content, list) and all(isinstance(part, dict) for part in content):
        content = "".join(part.get("text") or "" for part in content)
    return {"role": _ROLES.get(str(role), role), "content": content}


def _one_image(value: Any) -> Any:
    """Return an image's path or bytes, from any of the forms in which datasets store one."""
    if isinstance(value, list) and len(value) <= 1:
        value = value[0] if value else None
    return (value.get("bytes") or value.get("path")) if isinstance(value, dict) else value


def _as_json(value: object) -> str | None:
    if not isinstance(value, bytes):
        return str(value)
    with suppress(UnicodeDecodeError):
        return value.decode()
    return None
