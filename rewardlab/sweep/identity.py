"""Hash everything that a cell's result depends on, so that a stale result is never reused."""

import json
from hashlib import sha256
from importlib.metadata import entry_points
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from rewardlab.base.credentials import code_without_secrets
from rewardlab.recipe import BaseLab, Recipe
from rewardlab.recipe.paths import files_needed, with_files
from rewardlab.scripts import SUFFIXES, files_beside, split_reference


def digest(data: Any) -> str:
    return sha256(json.dumps(data).encode()).hexdigest()[:16]


def with_contents(recipe: Recipe) -> dict[str, Any]:
    """Return the recipe as data, with a digest of each file in place of its path."""
    return with_files(recipe, lambda path: _contents(files_needed(recipe, Path(path))))


def fingerprint(lab: BaseLab) -> str:
    """Hash all that a recipe's result depends on, except its seed.

    Plugins' code is included, as their versions may not change.
    """
    versions = [plugin.version for plugin in lab.plugins]
    return digest([with_contents(lab.recipe) | {"seed": None}, start_digest(lab), code_digests(lab), versions])


def start_digest(lab: BaseLab) -> str:
    return _contents(sorted(lab.recipe.start_from.glob("*.json")) if lab.recipe.start_from else [])


def code_digests(lab: BaseLab) -> dict[str, str]:
    return {name: _contents(files) for name, files in packages(lab).items()}


def packages(lab: BaseLab) -> dict[str, list[Path]]:
    """Return the Python files of each package or module from which the recipe takes a plugin or a function."""
    used = {plugin.distribution for plugin in lab.plugins}
    modules = [entry.module for entry in entry_points(group="rewardlab") if entry.dist and entry.dist.name in used]
    functions = [split_reference(term.function)[0] for term in lab.recipe.rewards.values() if term.function]
    modules += [module for module in functions if module and not module.endswith(SUFFIXES)]
    names = {module.partition(".")[0] for module in modules} - {"rewardlab"}  # The core goes by its version.
    return {name: _python_files(name) for name in sorted(names)}


def _python_files(name: str) -> list[Path]:
    if not (spec := find_spec(name)):
        return []
    if spec.submodule_search_locations:
        return [file for folder in spec.submodule_search_locations for file in sorted(Path(folder).rglob("*.py"))]
    return [Path(spec.origin), *files_beside(Path(spec.origin))] if spec.origin and spec.has_location else []


def _contents(files: list[Path]) -> str:
    return sha256(
        b"".join(code_without_secrets(file) if file.suffix in SUFFIXES else file.read_bytes() for file in files)
    ).hexdigest()
