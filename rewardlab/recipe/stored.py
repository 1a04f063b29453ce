"""A recipe as a folder keeps it."""

import shutil
from pathlib import Path
from typing import Any

from rewardlab.files import make_folder, replacing, write_text
from rewardlab.recipe.paths import with_files
from rewardlab.recipe.schema import Recipe
from rewardlab.recipe.yaml_text import dump_yaml
from rewardlab.registry import files_beside

INPUTS = "inputs"


def store_recipe(recipe: Recipe, folder: Path) -> None:
    """With copies of its local files, so that the folder opens anywhere."""
    data, copies = portable(recipe)
    write_text(folder / "recipe.yaml", dump_yaml(data))
    for copy, source in copies.items():
        make_folder((folder / copy).parent)
        with replacing(folder / copy) as draft:
            shutil.copyfile(source, draft)


def portable(recipe: Recipe) -> tuple[dict[str, Any], dict[str, Path]]:
    """The recipe as stored, and the source of each file in the folder's inputs."""
    copies: dict[str, Path] = {}

    def place(source: str) -> str:
        """Python files keep their neighbours beside them, in a folder of their own if a name is taken."""
        path = Path(source)
        for folder in (INPUTS, *(f"{INPUTS}/{number}" for number in range(1, len(copies) + 1))):
            files = {
                f"{folder}/{file.relative_to(path.parent).as_posix()}": file for file in [path, *files_beside(path)]
            }
            if all(copies.get(name, file) == file for name, file in files.items()):
                break
        copies.update(files)
        return f"{folder}/{path.name}"

    return with_files(recipe, place), copies
