"""A recipe is layers of plain data: its parents, its own file, and then each override."""

from contextlib import suppress
from pathlib import Path
from typing import Any

from rewardlab.base.errors import UserError
from rewardlab.recipe.paths import Layer, anchored
from rewardlab.recipe.schema import Recipe, Rehearse
from rewardlab.recipe.section import Section
from rewardlab.recipe.training_keys import Train
from rewardlab.recipe.yaml_text import parse_yaml

_SECTIONS = [name for name, field in Recipe.model_fields.items() if isinstance(field.default, Section)]


def expanded(layer: Layer, folder: Path) -> Layer:
    """Expand a recipe layer's short forms, such as `game: 2048`, and resolve its paths against `folder`."""
    layer = {key: value for key, value in layer.items() if value is not None or key not in _SECTIONS}
    if isinstance(layer.get("reply"), str):
        layer["reply"] = {"format": layer["reply"]}
    for key in ("game", "task", "renderer"):
        if isinstance(layer.get(key), str | int):
            layer[key] = {"use": str(layer[key])}
    if isinstance(layer.get("rehearse"), dict) and isinstance(name := layer["rehearse"].get("learner"), str):
        layer["rehearse"] = layer["rehearse"] | {"learner": {"use": name}}
    if isinstance(layer.get("plugins"), str | Path):
        layer["plugins"] = [layer["plugins"]]
    if isinstance(layer.get("rewards"), dict):
        layer["rewards"] = {label: _expanded_term(label, term) for label, term in layer["rewards"].items()}
    if isinstance(layer.get("train"), dict):
        layer["train"] = _expanded_train(layer["train"])
    return anchored(layer, folder)


def parse_override(text: str) -> Layer:
    """Parse an override such as `a.b=1` into `{"a": {"b": 1}}`."""
    key, equals, value = text.partition("=")
    path = key.strip().split(".")
    if not equals or not all(path):
        raise UserError(f"{text}: an override is KEY=VALUE, such as train.steps=5.")
    # Its colons and braces are not YAML's.
    is_probe = path[:-1] == ["audit", "probes"]
    prose = is_probe or key.strip() in ("prompt.system", "prompt.user", "reply.layout", "task.prompt", "audit.right")
    layer: Any = value if prose and value != "null" and not value.startswith(("'", '"')) else parse_yaml(value, key)
    for step in reversed(path):
        layer = {step: layer}
    return dict(layer)


def stacked(lower: Layer, upper: Layer, *, whole_rewards: bool) -> Layer:
    """Merge the layer `upper` over `lower`. If it names another plugin or model, the old one's options are dropped."""
    lower = merged({}, lower)
    if whole_rewards and "rewards" in upper:
        lower.pop("rewards", None)
        lower.pop("check", None)
    if _changes(lower, upper, "game", "use"):
        lower.pop("renderer", None)
    for key, other in (("game", "task"), ("task", "game")):
        if upper.get(key) and lower.pop(other, None):
            lower.pop("renderer", None)
    for key in ("game", "task", "renderer"):
        if _changes(lower, upper, key, "use"):
            del lower[key]
    if _changes(lower, upper, "reply", "format"):
        del lower["reply"]
    old, new = (_section(layer, "rehearse") for layer in (lower, upper))
    if _changes(merged({"learner": {"use": Rehearse().learner.use}}, old), new, "learner", "use"):
        old.pop("learner", None)
        old.pop("learning_rate", None)
    if _changes(lower, upper, "model", "name"):
        lower["model"].pop("gpu_memory_gb", None)
    if _section(upper, "model").get("tower_by_cell") is False:
        _section(lower, "model").pop("cells_apart", None)
    for label, term in upper["rewards"].items() if isinstance(upper.get("rewards"), dict) else ():
        if isinstance(term, dict) and term.keys() & {"use", "function"}:
            with suppress(LookupError, TypeError):
                del lower["rewards"][label]["in_memory"]
    result = merged(lower, upper)
    if isinstance(lower.get("plugins"), list) and isinstance(upper.get("plugins"), list):
        result["plugins"] = list(dict.fromkeys(lower["plugins"] + upper["plugins"]))
    return result


def merged(lower: object, upper: Layer) -> Layer:
    base = lower if isinstance(lower, dict) else {}
    return base | {key: merged(base.get(key), new) if isinstance(new, dict) else new for key, new in upper.items()}


def flattened(layer: Layer, prefix: str = "") -> dict[str, Any]:
    """Flatten nested sections into one mapping with dotted keys."""
    flat = {}
    for key, value in layer.items():
        if isinstance(value, dict):
            flat.update(flattened(value, f"{prefix}{key}."))
        else:
            flat[prefix + key] = value
    return flat


def _section(layer: Layer, key: str) -> Layer:
    return layer[key] if isinstance(layer.get(key), dict) else {}


def _changes(lower: Layer, upper: Layer, section: str, key: str) -> bool:
    old, new = (_section(layer, section).get(key) for layer in (lower, upper))
    return None not in (old, new) and str(old) != str(new)


def _expanded_term(label: str, term: Any) -> Any:
    """Expand a term. In Python, a reward function may stand for the whole term, or for its `use` or `function`."""
    term = {} if term is None else {"use": term} if callable(term) else term
    key = next((key for key in ("use", "function") if term.get(key)), None) if isinstance(term, dict) else None
    if key and callable(term[key]):
        return term | {key: getattr(term[key], "__name__", label), "in_memory": term[key]}
    return term


def _expanded_train(train: Layer) -> Layer:
    """Move settings from `train.trl` up to `train`, if `train` has a key of the same name."""
    passed = train.get("trl")
    if not isinstance(passed, dict):
        return {key: value for key, value in train.items() if key != "trl" or value is not None}
    known = {key: value for key, value in passed.items() if key in Train.model_fields}
    if twice := known.keys() & train.keys():
        raise UserError(f"train.{min(twice)}: it is set under train.trl too. Keep one.")
    return train | known | {"trl": {key: value for key, value in passed.items() if key not in known}}
