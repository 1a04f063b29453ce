"""Recognise a setting that was copied from a TRL script to the wrong place, and say where it belongs."""

import ast
from functools import cache
from importlib.util import find_spec
from pathlib import Path

from rewardlab.base.errors import UserError
from rewardlab.recipe.paths import Layer
from rewardlab.recipe.schema import Recipe
from rewardlab.recipe.training_keys import Train

# What a run decides itself, and where a user can say it instead.
MANAGED = {
    "output_dir": "--out",
    "resume_from_checkpoint": "--resume",
    "max_steps": "train.steps",
    "num_train_epochs": "train.steps",
    "seed": "seed",
    "reward_weights": "each reward's weight",
    "generation_batch_size": "train.steps_per_generation",
    "model_init_kwargs": "the model section",
    "bf16": "model.dtype",
    "fp16": "model.dtype",
    **dict.fromkeys(("save_steps", "save_strategy", "save_total_limit", "save_only_model"), "train.save_every"),
    **dict.fromkeys(("shuffle_dataset", "ignore_data_skip", "remove_unused_columns"), "the data section"),
    **dict.fromkeys(("eval_strategy", "do_eval"), "data.test"),
    **dict.fromkeys(("deepspeed", "fsdp"), "plain `accelerate launch`"),
}
_OF_SCRIPTS = {
    "model_name_or_path": "model.name",
    "dataset_name": "task.path",
    "reward_funcs": "rewards",
    "load_in_4bit": "model.load_in_4bit",
    **dict.fromkeys(("torch_dtype", "dtype"), "model.dtype"),
    **{"lora_r": "model.lora.rank", "lora_alpha": "model.lora.alpha", "lora_target_modules": "model.lora.targets"},
}


def check_places(data: Layer) -> None:
    """Name all of them at once, each with the place where it belongs."""
    train = data["train"] if isinstance(data.get("train"), dict) else {}
    unknown = [(key, key) for key in data if key not in Recipe.model_fields]
    unknown += [(f"train.{key}", key) for key in train if key not in Train.model_fields]
    places = {written: _place_of(key) for written, key in unknown}
    if any(places.values()):
        lines = [f"\n  {written}: " + (f"use {place}" if place else "no such key") for written, place in places.items()]
        raise UserError(f"a recipe has other places for TRL's settings:{''.join(lines)}")


def _place_of(key: str) -> str | None:
    if key in Train.model_fields:
        return f"train.{key}"
    return (MANAGED | _OF_SCRIPTS).get(key) or (f"train.trl.{key}" if key in _trl_settings() else None)


@cache
def _trl_settings() -> set[str]:
    """List the fields of `GRPOConfig` by parsing its source, since importing it would load torch."""
    names = set[str]()
    for package, file in (("trl", "trainer/grpo_config.py"), ("transformers", "training_args.py")):
        if (spec := find_spec(package)) and spec.origin:
            classes = (
                node
                for node in ast.parse((Path(spec.origin).parent / file).read_bytes()).body
                if isinstance(node, ast.ClassDef)
            )
            names |= {
                ast.unparse(node.target) for each in classes for node in each.body if isinstance(node, ast.AnnAssign)
            }
    return names
