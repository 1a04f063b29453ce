"""Write a new plugin package."""

import re
from importlib.util import find_spec
from keyword import iskeyword
from pathlib import Path

from jinja2 import Environment, PackageLoader, StrictUndefined

from rewardlab.base.errors import UserError
from rewardlab.base.files import make_empty_folder, write_text
from rewardlab.registry import discover

__all__ = ["new_plugin"]

KINDS = ("game", "renderer", "reward", "learner", "task")

# Names that the templates use themselves.
_TAKEN = {
    "game",
    "state",
    "seed",
    "turn",
    "check",
    "tests",
    "recipe",
    "given",
    "turns",
    "states",
    "make_turn",
}


def new_plugin(name: str, kind: str = "reward") -> Path:
    """Write the folder `name`: an installable package with one plugin, a recipe and tests. Returns it."""
    folder = Path(name)
    module = folder.name.lower().replace("-", "_")
    if kind not in KINDS:
        raise UserError(f"{kind}: the kind must be one of {', '.join(KINDS)}.")
    if not re.fullmatch(r"[a-z][a-z0-9]*(_[a-z0-9]+)*", module) or iskeyword(module) or len(module) > 40:
        raise UserError(
            f"{name}: a name is up to 40 letters, digits and hyphens, starts with a letter, and is no Python keyword."
        )
    spec = find_spec(module)
    if module in _TAKEN or (spec and spec.origin) or any(plugin.name == module for plugin in discover().plugins):
        raise UserError(f"{name}: a plugin or a Python module already uses the name {module}. Choose another.")
    make_empty_folder(folder)
    templates = Environment(loader=PackageLoader(__name__), undefined=StrictUndefined, keep_trailing_newline=True)
    names = {"package": module.replace("_", "-"), "module": module, "kind": kind}
    names["class_name"] = module.title().replace("_", "") + kind.title()
    for template, file in {
        "pyproject.toml": "pyproject.toml",
        "README.md": "README.md",
        f"{kind}/plugin.py": f"{module}.py",
        f"{kind}/test.py": f"tests/test_{module}.py",
        f"{kind}/recipe.yaml": "recipe.yaml",
    }.items():
        (folder / file).parent.mkdir(exist_ok=True)
        write_text(folder / file, templates.get_template(f"{template}.jinja").render(names))
    return folder
