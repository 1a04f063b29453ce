"""The task of an implied recipe: which rows, and which of their columns."""

import json
import re
from collections.abc import Iterable, Mapping, Sequence
from itertools import count, islice
from pathlib import Path
from tempfile import mkdtemp
from typing import Any

from rewardlab.api.answers.columns import PROMPT_COLUMNS, answer_column, image_column, prompt_column
from rewardlab.api.faults import at
from rewardlab.api.problem_set import MOST_PROBLEMS
from rewardlab.base.errors import UserError, describe, excerpt
from rewardlab.base.files import write_text
from rewardlab.base.rows import read_rows
from rewardlab.base.terminal import note
from rewardlab.implied_recipe.dropped import with_dropped_columns
from rewardlab.processes.guard import scratch
from rewardlab.recipe.paths import Layer
from rewardlab.scripts import Script, Setup, StandIn
from rewardlab.scripts.data import raw_rows
from rewardlab.scripts.functions import DROPPED
from rewardlab.scripts.launchers.paths import nearest
from rewardlab.scripts.stand_in import TEXT, cause_of

ROWS_SAMPLED, STREAMED_ROWS = 50, 20_000


def trainers_rows(setup: Setup, script: Script | None, data: Path | None, most: int | None) -> tuple[Path, bool]:
    """Return the file of problems, and whether its rows are as the trainer would get them."""
    if setup.convention != "trl":
        return data or _launchers_rows(setup, most), True
    dataset = setup.dataset
    if isinstance(dataset, StandIn) or dataset is None:
        if not data:
            cause = cause_of(dataset) if dataset is not None else f"{setup.place}: the trainer has no train_dataset."
            cause = "\n".join(dict.fromkeys([*list(script.gaps if script else ())[:1], cause]))  # It may explain this.
            raise UserError(
                f"{cause}\nSo there are no problems to audit. Mend that, or give the rows with --data FILE."
            )
        return data, dataset is None and "prompt" in first_rows({"path": data})[0]
    rows = _listed(dataset, script, most or MOST_PROBLEMS, setup.place)
    rows = list({repr(row): row for row in rows}.values()) if script and script.pads_data else rows
    if data and not (script and script.took_data and rows):
        given = first_rows({"path": data})[0]
        is_alike = rows and rows[0].keys() <= given.keys() and type(rows[0].get("prompt")) is type(given.get("prompt"))
        return data, bool(is_alike)
    if not rows or TEXT in str(rows[0].get("prompt")):
        cause = next(iter(script.gaps if script else ()), f"{setup.place}: the trainer's dataset has no usable rows.")
        raise UserError(f"{cause}\nSo there are no problems to audit. Mend that, or give the rows with --data FILE.")
    return saved(with_dropped_columns(rows, raw_rows(script)) if script else rows), "prompt" in rows[0]


def saved(data: Any) -> Path:
    """Write data in memory to a file, which worker processes can read and a run folder can keep."""
    folder = Path(mkdtemp(dir=scratch()))
    if isinstance(data, Mapping) and hasattr(data.get("train"), "features"):
        data = data["train"]
    if hasattr(data, "to_parquet"):
        data.to_parquet(folder / "data.parquet")
        return folder / "data.parquet"
    if isinstance(data, Mapping) and all(isinstance(column, list) for column in data.values()):
        data = [dict(zip(data, row, strict=True)) for row in zip(*data.values(), strict=True)]
    rows = list(data) if isinstance(data, Iterable) else [data]
    if odd := [row for row in rows if not isinstance(row, Mapping)]:
        raise UserError(f"the dataset must be a path, a Dataset or a list of dicts, and holds {excerpt(odd[0], 60)}.")
    images = count()

    def plain(value: Any) -> Any:
        if not isinstance(value, StandIn) and hasattr(value, "convert") and hasattr(value, "save"):
            value.convert("RGB").save(folder / (name := f"{next(images)}.png"), compress_level=1)
            return name
        if isinstance(value, bytes):
            return value.decode(errors="replace")
        return value.tolist() if hasattr(value, "tolist") else str(value)

    write_text(folder / "data.jsonl", "".join(json.dumps(dict(row), default=plain) + "\n" for row in rows))
    return folder / "data.jsonl"


def first_rows(task: Layer) -> list[dict[str, Any]]:
    if not (rows := list(islice(_rows(task), ROWS_SAMPLED))):
        raise UserError(f"{task['path']}: it has no rows.")
    return rows


def is_cut(stream: Path) -> bool:
    """Tell whether a stream, which was saved at this path, had as many rows as are read of one."""
    return next(islice(_rows({"path": stream}), STREAMED_ROWS - 1, None), None) is not None


def choose_columns(task: Layer, names_read: Sequence[str], most_rows: int | None) -> None:
    """Fill in what the user has not said, and print the choice as overrides."""
    path, first = Path(task["path"]), first_rows(task)
    with at(str(path)):
        task["prompt"] = task.get("prompt") or prompt_column(first)
    if "answer" not in task:
        dropped = answer_column([row.get(DROPPED) or {} for row in first], names_read, "")
        task["answer"] = answer_column(first, names_read, task["prompt"]) or (dropped and f"{DROPPED}.{dropped}")
    if "image" not in task and (image := image_column(first[0], Path(task.get("images") or path.parent))):
        task["image"] = image
    if most_rows and "limit" not in task and next(islice(_rows(task), most_rows, None), None):
        task["limit"] = most_rows
    chosen = {key: task[key] for key in ("prompt", "answer", "image", "limit") if key in task}
    spelt = (
        f"task.{key}={value if re.fullmatch(r'[^ {]+', str(value)) and value else json.dumps(value)}"
        for key, value in chosen.items()
    )
    note(f"Data: {' '.join(spelt)}")


def _rows(task: Layer) -> Iterable[dict[str, Any]]:
    columns = [*filter(None, [task.get("prompt")]), *PROMPT_COLUMNS]
    return (row for _, row in read_rows(Path(task["path"]), columns, task.get("subset"), task.get("split", "train")))


def _listed(dataset: Any, script: Script | None, most: int, place: str) -> list[dict[str, Any]]:
    """Read the first rows of the trainer's dataset. For a streamed dataset, this is when the script's `map` runs."""

    def read() -> list[dict[str, Any]]:
        rows = iter(dataset)
        first = [dict(row) for row in islice(rows, 1)]
        has_images = "PIL" in str([type(each) for value in first for each in value.values()]) or "<PIL" in str(first)
        is_endless = not hasattr(dataset, "__len__")
        return first + [dict(row) for row in islice(rows, min(most, _limit(has_images, is_endless, most)) - 1)]

    try:
        return (script.bound(read) if script else read)()
    except Exception as error:
        raise UserError(
            f"{place}: the trainer's dataset gave no rows: {describe(error)}. Give them with --data FILE."
        ) from error


def _limit(has_images: bool, is_endless: bool, most: int) -> int:
    """Return how many rows to read. Fewer are read if each has an image to save, or if the dataset is a stream."""
    return 500 if has_images and most < MOST_PROBLEMS else STREAMED_ROWS if is_endless else most


def _launchers_rows(setup: Setup, most: int | None) -> Path:
    names = [name for name in setup.dataset or () if name != "true"]
    is_on_hub = setup.convention == "swift" and len(names) == 1 and re.fullmatch(r"[\w-]+/[\w-]+", names[0])
    files = [nearest(name) or (Path(name) if is_on_hub else None) for name in names]
    if not (files and all(files)):
        missing = next((f"there is no {name}" for name, file in zip(names, files, strict=True) if not file), "")
        raise UserError(f"{setup.place}: {missing or 'it names no dataset'}. Give the rows with --data FILE.")
    if len(files) == 1:
        return Path(str(files[0]))
    return saved([row for file in files for row in islice(_rows({"path": file}), most and most // len(files))])
