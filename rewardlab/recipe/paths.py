"""The files that a recipe names. Which options are paths is known only once their plugins are loaded."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

from rewardlab.base.credentials import without_secrets
from rewardlab.recipe.schema import Recipe, ToolKeys, names_a_file
from rewardlab.scripts import SUFFIXES, files_beside, load, split_reference

Layer = dict[str, Any]


class Written(str):
    """An option's text, with the folder of the recipe in which it was written."""

    folder = Path()


def anchored(layer: Layer, folder: Path) -> Layer:
    """Make a layer's paths absolute, and tag its other text options with `folder`, in case they are paths too."""

    def mark(value: Any) -> Any:
        if type(value) is not str:
            return value
        written = Written(value)
        written.folder = folder
        return written

    def absolute(path: str | Path) -> str:
        return str((folder / Path(path).expanduser()).resolve())

    layer = with_paths(layer, absolute)
    if isinstance(layer.get("start_from"), str | Path):
        layer["start_from"] = absolute(layer["start_from"])
    for section in _plugin_sections(layer):
        section |= {key: _each_value(value, mark) for key, value in section.items() if key != "use"}
    return layer


def located(option: Any) -> Any:
    """Make each path in an option absolute if it exists.

    One that does not exist may be an output, and stays as it is.
    """

    def find(value: Any) -> Any:
        if not isinstance(value, str | Path):
            return value
        candidates = [folder / Path(value).expanduser() for folder in (getattr(value, "folder", Path()), Path())]
        return next((path.resolve() for path in candidates if path.exists()), str(value))

    return _each_value(option, find)


def unmarked(option: Any) -> Any:
    return _each_value(option, lambda value: str(value) if isinstance(value, Written) else value)


def with_files(recipe: Recipe, change: Callable[[str], str]) -> Layer:
    """Return a recipe as data, with `change` applied to the path of each file that the recipe reads."""

    def changed(value: Any) -> Any:
        return (change(str(value)) if value.is_file() else str(value)) if isinstance(value, Path) else value

    data = with_paths(recipe.to_data(), change)
    uses = [recipe.domain, recipe.renderer, recipe.rehearse.learner, *recipe.rewards.values()]
    for section, use in zip(_plugin_sections(data), uses, strict=True):
        keys = ToolKeys.model_fields if use is recipe.task else ["function"] if getattr(use, "function", None) else []
        references = {key: section[key] for key in keys if key in section and not isinstance(use.options[key], Path)}
        section |= _each_value(use.options if use else {}, changed) | references
    return dict(without_secrets(data))


def files_needed(recipe: Recipe, path: Path) -> list[Path]:
    """List one of a recipe's files, and those of the user's that it imports."""
    references = [term.function for term in recipe.rewards.values() if term.function and not term.in_memory]
    is_script = any(split_reference(each)[0] == str(path) for each in references)
    run = load(recipe.script.request(str(path))).files if is_script else []
    return list(dict.fromkeys([path, *(each for file in [path, *run] for each in [file, *files_beside(file)])]))


def with_paths(layer: Layer, change: Callable[[str], str]) -> Layer:
    layer = dict(_each_value(layer, lambda value: value))
    if isinstance(layer.get("plugins"), list):
        layer["plugins"] = [change(str(path)) for path in layer["plugins"]]
    data = layer.get("data")
    if isinstance(data, dict) and isinstance(data.get("source"), str | Path) and names_a_file(data["source"]):
        data["source"] = change(data["source"])
    if isinstance(script := layer.get("script"), dict) and names_a_file(str(script.get("data"))):
        script["data"] = change(script["data"])

    def changed(reference: Any) -> Any:
        source, name = split_reference(reference) if isinstance(reference, str) else ("", "")
        return f"{change(source)}:{name}".removesuffix(":") if source.endswith(SUFFIXES) else reference

    for section in _plugin_sections(layer):
        if "function" in section and not section.get("use"):
            section["function"] = changed(section["function"])
    if isinstance(task := layer.get("task"), dict):
        task |= {key: _each_value(task[key], changed) for key in task.keys() & ToolKeys.model_fields}
    return layer


def _plugin_sections(layer: Layer) -> list[Layer]:
    terms = layer["rewards"].values() if isinstance(layer.get("rewards"), dict) else ()
    learner = layer["rehearse"].get("learner") if isinstance(layer.get("rehearse"), dict) else None
    return [
        section
        for section in (layer.get("game"), layer.get("task"), layer.get("renderer"), learner, *terms)
        if isinstance(section, dict)
    ]


def _each_value(data: Any, change: Callable[[Any], Any]) -> Any:
    if isinstance(data, dict):
        return {key: _each_value(value, change) for key, value in data.items()}
    return [_each_value(value, change) for value in data] if isinstance(data, list | tuple) else change(data)
