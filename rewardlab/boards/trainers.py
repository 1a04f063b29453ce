"""A dataset in the layout of another trainer, and the lines that point that trainer at it."""

import json
import re
import shlex
from collections.abc import Sequence
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from typing import Any, Literal

from rewardlab.base.errors import UserError
from rewardlab.base.files import replacing
from rewardlab.processes.pool import chunked

Trainer = Literal["trl", "verl", "easyr1"]
Row = dict[str, Any]
ROWS_A_BATCH = 1000


def write_parquet(trainer: Trainer, rows: Sequence[Row], name: str, path: Path) -> None:
    """Write exported rows as Parquet in a trainer's layout.

    The images go inside, so that the file can be moved alone.
    """
    import datasets  # Slow to import.
    import pyarrow.parquet as pq

    text, has_images = datasets.Value("string"), any("image" in row for row in rows)
    chat, stored = datasets.List({"role": text, "content": text}), datasets.List({"bytes": datasets.Value("binary")})
    columns = {
        "trl": {"prompt": chat, "ground_truth": text},
        "verl": {
            "prompt": chat,
            "data_source": text,
            "reward_model": {"style": text, "ground_truth": text},
            "extra_info": {"index": datasets.Value("int64")},
        },
        "easyr1": {"prompt": text, "answer": text},
    }[trainer]
    images = {"images": datasets.List(datasets.Image()) if trainer == "trl" else stored} if has_images else {}
    features = datasets.Features(columns | images)
    with replacing(path) as draft, pq.ParquetWriter(draft, features.arrow_schema) as writer:
        for batch in chunked(list(enumerate(rows)), ROWS_A_BATCH):
            laid_out = [_laid_out(trainer, row, number, name, path.parent) for number, row in batch]
            writer.write_table(import_module("pyarrow").Table.from_pylist(laid_out, features.arrow_schema))


def configuration(trainer: Trainer, folder: Path) -> str:
    train, test, recipe = (str(folder.resolve() / name) for name in ("train.parquet", "test.parquet", "recipe.yaml"))
    if trainer == "trl":
        return (
            "from datasets import load_dataset\nfrom rewardlab.adapters import trl\n"
            "from rewardlab.recipe import load_recipe\n\n"
            f"recipe = load_recipe({recipe!r})\n"
            f'train_dataset = load_dataset("parquet", data_files={train!r}, split="train")\n'
            "reward_funcs, reward_weights = trl.reward_functions(recipe), trl.reward_weights(recipe)"
        )
    spec = find_spec(f"rewardlab.adapters.{trainer}")
    assert spec
    by_trainer: dict[str, dict[str, Any]] = {
        "verl": {
            "reward.custom_reward_function.path": spec.origin,
            "reward.custom_reward_function.name": "compute_score",
            "+reward.custom_reward_function.reward_kwargs.recipe": recipe,
        },
        "easyr1": {
            "data.prompt_key": "prompt",
            "data.answer_key": "answer",
            "data.image_key": "images",
            "data.format_prompt": "null",
            "worker.reward.reward_function": f"{spec.origin}:compute_score",
            "worker.reward.reward_function_kwargs.recipe": recipe,
        },
    }
    lines = {"data.train_files": train, "data.val_files": test} | by_trainer[trainer]
    return " \\\n".join(shlex.quote(f"{key}={value}") for key, value in lines.items())


def _laid_out(trainer: Trainer, row: Row, number: int, name: str, folder: Path) -> Row:
    # TRL puts a row's images before the first user message. The others look for a mark.
    if stray := re.search(r"[\ud800-\udfff]", json.dumps(row["prompt"], ensure_ascii=False)):
        place = (
            f"row {row['state']['id'] + 1}" if isinstance(row["state"], dict) and "id" in row["state"] else row["id"]
        )
        raise UserError(
            f"--for {trainer}: the prompt of {place} has half a character, "
            f"{stray[0]!a}, which Parquet cannot hold. Mend or remove that row."
        )
    mark, truth = "" if trainer == "trl" else "<image>", row["ground_truth"]
    chat = [{"role": message["role"], "content": _as_text(message["content"], mark)} for message in row["prompt"]]
    images = {"images": [{"bytes": (folder / row["image"]).read_bytes()}] if "image" in row else []}
    if trainer == "trl":
        return {"prompt": chat, "ground_truth": truth} | images
    if trainer == "verl":
        rest = {
            "data_source": name,
            "reward_model": {"style": "rule", "ground_truth": truth},
            "extra_info": {"index": number},
        }
        return {"prompt": chat} | rest | images
    if any(message["role"] == "assistant" for message in chat):
        raise UserError(f"--for easyr1: it takes one message a row, and {row['id']} is a conversation.")
    return {"prompt": "\n\n".join(message["content"] for message in chat), "answer": truth} | images


def _as_text(content: str | list[Row], mark: str) -> str:
    return content if isinstance(content, str) else "".join(part.get("text", mark) for part in content)
