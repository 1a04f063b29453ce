"""A recipe's boards as files."""

import json
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any

from rewardlab.api.faults import game_faults
from rewardlab.boards.pipeline import make_boards
from rewardlab.files import make_empty_folder, write_json, write_text
from rewardlab.parallel import in_chunks
from rewardlab.prompts import View, messages, render
from rewardlab.recipe import BaseLab, Recipe, build
from rewardlab.scoring.trl_calls import ground_truth

FORMAT = 1


@game_faults()
def write_dataset(recipe: Recipe, out: str | Path, *, images: bool = True) -> dict[str, int]:
    """Write `train.jsonl`, `test.jsonl` and the images to an empty folder. Returns the splits' sizes."""
    lab, out = build(recipe), Path(out)
    make_empty_folder(out)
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
            rows = in_chunks(partial(_with_prompts, lab, out.resolve()), rows, 256, f"Drawing {split} boards")
        write_text(out / f"{split}.jsonl", "".join(json.dumps(row) + "\n" for row in rows))
        sizes[split] = len(rows)
    write_json(out / "dataset.json", {"format": FORMAT, **sizes, "recipe": lab.recipe.to_data()})
    return sizes


def _with_prompts(lab: BaseLab, out: Path, rows: Sequence[dict[str, Any]]) -> list[dict[str, Any]]:
    for row in rows:
        picture = render(lab, View(lab.game.decode(row["state"]), row["seed"]))
        row["prompt"] = messages(lab, picture)
        if not isinstance(picture, str):
            row["image"] = f"images/{row['id']}.png"
            (out / "images").mkdir(exist_ok=True)
            picture.save(out / row["image"])
    return list(rows)
