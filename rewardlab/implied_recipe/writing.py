"""Write an implied recipe as a file, with the rows that its script has prepared."""

import os
import shutil
from collections.abc import Sequence
from pathlib import Path

from rewardlab.base.errors import UserError
from rewardlab.base.files import check_new_file, write_text
from rewardlab.implied_recipe.building import implied_recipe
from rewardlab.processes.guard import scratch
from rewardlab.recipe import load_recipe
from rewardlab.recipe.paths import unmarked, with_paths
from rewardlab.recipe.yaml_text import dump_yaml
from rewardlab.scripts import names_a_file, split_reference


def write_recipe(
    functions: Sequence[str],
    data: str | Path | None = None,
    overrides: Sequence[str] = (),
    *,
    out: Path | None = None,
    force: bool = False,
) -> Path:
    """Write the recipe that `audit FUNCTION...` stands for, with paths that start from its own folder.

    Rows that a script has prepared go into a folder beside it, which is named after it.
    """
    source = split_reference(next(iter(functions), "functions"))[0]
    out = out or Path(f"{Path(source).stem if names_a_file(source) else source}.yaml")
    check_new_file(out, ".yaml", force=force)
    recipe = unmarked(implied_recipe(functions, data, overrides=overrides))
    load_recipe(recipe)
    task = recipe.get("task", {})
    if (rows := Path(task.get("path", ""))).is_relative_to(scratch()):
        folder = out.with_name(f"{out.stem}_rows")
        if folder.exists() and not force:
            raise UserError(f"{folder}: it exists, and the rows would go there. Choose another --out, or add --force.")
        shutil.copytree(rows.parent, folder, dirs_exist_ok=True)
        task["path"] = str(folder / rows.name)

    def relative(path: str) -> str:
        return Path(os.path.relpath(path, out.parent)).as_posix() if Path(path).exists() else path

    task |= {"path": relative(task["path"])} if "path" in task else {}
    write_text(
        out, dump_yaml({key: value for key, value in with_paths(recipe, relative).items() if key != "name" and value})
    )
    return out
