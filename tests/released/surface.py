"""The public names with their parameters. At a release, write them down: python tests/released/surface.py > FILE"""

import inspect
import json
import pkgutil
import re
from importlib import import_module

import typer
from pydantic import BaseModel

from rewardlab.cli import app
from rewardlab.recipe import Recipe, load_recipe
from rewardlab.recipe.schema import Claims, Term
from rewardlab.sweep.plan import Sweep

EXPORTING = ["rewardlab", "rewardlab.testing", "rewardlab.adapters.trl"]
EXPORTING += ["rewardlab_plugins.game2048", "rewardlab_plugins.sudoku"]
FUNCTIONS = """adapters.verl.compute_score adapters.easyr1.compute_score recipe.load_recipe recipe.recipe_schema
    registry.list_plugins scaffold.new_plugin training.validate training.run boards.write_dataset
    rescoring.score_replies audit.audit rehearse.rehearse rehearse.compare evaluation.evaluate evaluation.play
    sweep.sweep report.write_report"""

# Defaults that are filled in once the recipe's plugins are known.
RESOLVED = {"rehearse.learning_rate": load_recipe({"game": 2048, "rewards": {"points": None}}).rehearse.learning_rate}


def parameters(target):
    """Each parameter's name, kind and default. None for what is not called, or whose parameters are private."""
    if not (inspect.isfunction(target) or inspect.isclass(target)) or getattr(target, "__origin__", None):
        return None
    if inspect.isclass(target) and issubclass(target, Exception):
        return None
    found = inspect.signature(target).parameters.values()
    if any(each.name.startswith("_") and each.kind != each.VAR_KEYWORD for each in found):
        return None
    return [
        f"{each.name} {each.kind.name}"
        + ("" if each.default is each.empty else re.sub(r" at 0x\w+", "", f" ={each.default!r}"))
        for each in found
    ]


def names():
    paths = [f"{module}.{name}" for module in EXPORTING for name in import_module(module).__all__]
    targets = {path: pkgutil.resolve_name(path) for path in paths + [f"rewardlab.{f}" for f in FUNCTIONS.split()]}
    for path, target in list(targets.items()):
        if inspect.isclass(target) and target.__module__.startswith("rewardlab") and not issubclass(target, Exception):
            targets |= {f"{path}.{name}": getattr(target, name) for name in dir(target) if not name.startswith("_")}
    return {path: parameters(target) for path, target in targets.items()}


def keys(model, prefix):
    for name, field in model.model_fields.items():
        if isinstance(field.default, BaseModel):
            yield from keys(type(field.default), f"{prefix}{name}.")
        else:
            default = RESOLVED.get(f"{prefix}{name}", field.default)
            yield f"{prefix}{name}" + ("" if field.is_required() else f" ={default!r}")


def surface():
    commands = typer.main.get_command(app).commands.items()
    sections = ((Recipe, ""), (Term, "rewards.*."), (Claims, "check.*."), (Sweep, "sweep "))
    return {
        "names": names(),
        "flags": [f"{name} {flag}" for name, command in commands for each in command.params for flag in each.opts],
        "keys": [key for model, prefix in sections for key in keys(model, prefix)],
    }


if __name__ == "__main__":
    print(json.dumps(surface(), indent=1))
