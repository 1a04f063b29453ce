"""Write the copy of a recipe, and of the files that it needs, that a run folder keeps."""

import os
import shutil
from pathlib import Path, PurePosixPath
from typing import Any

from rewardlab.base.credentials import code_without_secrets
from rewardlab.base.files import make_folder, replacing, write_text
from rewardlab.base.terminal import note
from rewardlab.recipe.lab import build
from rewardlab.recipe.paths import files_needed, with_files
from rewardlab.recipe.schema import Recipe
from rewardlab.recipe.yaml_text import dump_yaml
from rewardlab.scripts import SUFFIXES

INPUTS = "inputs"
MOST_IMAGE_BYTES = 10**9


def store_recipe(recipe: Recipe, folder: Path) -> None:
    """Write a recipe into a folder, with copies of its local files, so that the folder opens on any machine."""
    data, copies = portable(recipe)
    write_text(folder / "recipe.yaml", dump_yaml(data))
    for copy, source in (_images(recipe, data) | copies).items():
        make_folder((folder / copy).parent)
        with replacing(folder / copy) as draft:
            if source.suffix in SUFFIXES:
                draft.write_bytes(code_without_secrets(source))
            else:
                shutil.copyfile(source, draft)


def secrets_of(recipe: Recipe) -> dict[str, str]:
    """Return the environment variables that the stored recipe needs."""
    recipe.to_data(secrets := dict[str, str]())
    for source in portable(recipe)[1].values():
        if source.suffix in SUFFIXES:
            code_without_secrets(source, secrets)
    return secrets


def _images(recipe: Recipe, data: dict[str, Any]) -> dict[str, Path]:
    """Map each path for an image in the stored folder to the table's original file."""
    if not (recipe.domain.use == "table" and recipe.domain.options.get("image")):
        return {}
    table: Any = build(recipe).problem_set.task
    files, copy = table.image_files(), PurePosixPath(data["task"]["path"])
    beside = not (
        recipe.domain.options.get("images") or any(Path(name).anchor or ".." in Path(name).parts for name in files)
    )
    if beside and copy.parts[0] == INPUTS and sum(file.stat().st_size for file in files.values()) <= MOST_IMAGE_BYTES:
        return {str(copy.parent / name): file for name, file in files.items()}
    if files:
        note(f"The folder has no copy of the task's {len(files):,} images. Elsewhere, give task.images=FOLDER.")
    return {}


def portable(recipe: Recipe) -> tuple[dict[str, Any], dict[str, Path]]:
    """Return the recipe with paths that point into the folder's `inputs`, and the original file for each such path."""
    copies: dict[str, Path] = {}

    def place(source: str) -> str:
        """Choose where a file's copy goes, with the files that it imports.

        If a name is taken, they get a numbered folder.
        """
        needed = files_needed(recipe, path := Path(source))
        root = Path(os.path.commonpath([file.parent for file in needed]))
        while (
            needed[1:] and (root / "__init__.py").is_file() and any(term.function for term in recipe.rewards.values())
        ):
            root = root.parent  # A package's files may import each other by its name.
        for folder in (INPUTS, *(f"{INPUTS}/{number}" for number in range(1, len(copies) + 1))):
            files = {f"{folder}/{file.relative_to(root).as_posix()}": file for file in needed}
            if all(copies.get(name, file) == file for name, file in files.items()):
                break
        copies.update(files)
        return f"{folder}/{path.relative_to(root).as_posix()}"

    return with_files(recipe, place), copies
