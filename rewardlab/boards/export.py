"""Write a recipe's boards or problems to files."""

import json
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any, get_args

from rewardlab.api.faults import game_faults
from rewardlab.base.errors import UserError
from rewardlab.base.files import claimed, write_json, write_text
from rewardlab.boards.domains import make_boards
from rewardlab.boards.trainers import Trainer, write_parquet
from rewardlab.processes.pool import in_chunks
from rewardlab.recipe import BaseLab, Recipe, build
from rewardlab.recipe.prompts import View, messages, render
from rewardlab.recipe.stored import store_recipe
from rewardlab.scoring.trl_calls import ground_truth

FORMAT = 1
_OURS = r"(train|test)\.(jsonl|parquet)|dataset\.json|recipe\.yaml|inputs(/.*)?|images(/(train|test)-\d+\.png)?"


@game_faults()
def write_dataset(
    recipe: Recipe, out: str | Path, *, images: bool = True, trainer: Trainer | None = None
) -> dict[str, int]:
    """Write `train.jsonl`, `test.jsonl` and the images to an empty folder. Returns the splits' sizes.

    With `trainer`, also write them as Parquet in its layout, beside the recipe.
    """
    if trainer and (not images or trainer not in get_args(Trainer)):
        raise UserError("--for: it takes trl, verl or easyr1, and needs the prompts that --no-images leaves out.")
    lab, out = build(recipe), Path(out)
    if trainer == "trl" and lab.domain.toolbox and lab.domain.toolbox.factory:
        raise UserError(
            "--for trl: its files lack the columns for `reset`. Use rewardlab.adapters.trl.dataset(recipe)."
        )
    with claimed(out, _OURS):
        return _write(lab, out, images, trainer)


def _write(lab: BaseLab, out: Path, images: bool, trainer: Trainer | None) -> dict[str, int]:
    boards = make_boards(lab)
    sizes = {}
    for split, samples in (("train", boards.train), ("test", boards.test)):
        rows = [
            {
                "id": f"{split}-{index:06}",
                "state": lab.game.encode(sample.state),
                "level": sample.level,
                "seed": sample.seed,
                "game": sample.game,
                "ground_truth": ground_truth(lab.game.encode(sample.state), sample.seed),
            }
            for index, sample in enumerate(samples)
        ]
        if images:
            rows = in_chunks(
                partial(_with_prompts, lab, out.resolve()), rows, 256, f"Drawing {split} {lab.domain.state_noun}s"
            )
        write_text(out / f"{split}.jsonl", "".join(json.dumps(row) + "\n" for row in rows))
        if trainer:
            write_parquet(trainer, rows, lab.recipe.name, out / f"{split}.parquet")
        sizes[split] = len(rows)
    if trainer:
        store_recipe(lab.recipe, out)
    write_json(out / "dataset.json", {"format": FORMAT, **sizes, "recipe": lab.recipe.to_data()})
    return sizes


def _with_prompts(lab: BaseLab, out: Path, rows: Sequence[dict[str, Any]]) -> list[dict[str, Any]]:
    for row in rows:
        state = lab.domain.decode(row["state"])
        picture = render(lab, View(state, row["seed"]))
        row["prompt"] = messages(lab, state, picture)
        if not isinstance(picture, str):
            row["image"] = f"images/{row['id']}.png"
            (out / "images").mkdir(exist_ok=True)
            picture.save(out / row["image"])
    return list(rows)
