"""Recipe errors that name the key, the cause and the way out."""

from collections.abc import Mapping, Sequence
from typing import Any, TypeVar, get_args

from pydantic import BaseModel, ValidationError

from rewardlab.base.errors import UserError, did_you_mean, excerpt

Validated = TypeVar("Validated", bound=BaseModel)


def validated(model: type[Validated], data: object, prefix: str = "") -> Validated:
    try:
        return model.model_validate(data)
    except ValidationError as error:
        # A misspelt key also shows as a missing one, and the misspelling is the cause.
        fault = min(error.errors(), key=lambda fault: fault["type"] != "extra_forbidden")
        key = ".".join(str(step) for step in (prefix, *fault["loc"]) if step != "")
        raise UserError(f"{key}: {_explain(model, fault)}") from None


def _explain(model: type[BaseModel], fault: Mapping[str, Any]) -> str:
    if fault["type"] == "missing":
        return "is required."
    if fault["type"] in ("model_type", "dict_type"):
        keys = _keys(model, fault["loc"])
        example = ", such as {weight: 2}" if len(fault["loc"]) == 2 and fault["loc"][0] == "rewards" else ""
        listing = f" Keys here: {', '.join(keys)}." if keys and not example else ""
        return f"must be a mapping of `key: value`{example}, not {excerpt(fault['input'], 60)}.{listing}"
    if fault["type"] != "extra_forbidden":
        return f"{fault['msg'].removeprefix('Value error, ')} (got {excerpt(fault['input'], 60)})."
    keys = _keys(model, fault["loc"][:-1])
    listing = f" Keys here: {', '.join(keys)}." if keys else " Options are keyword-only parameters."
    return f"no such key.{did_you_mean(fault['loc'][-1], keys) or listing}"


def _keys(section: Any, path: Sequence[Any]) -> list[str]:
    for step in path:
        by_label = get_args(section)
        section = (
            by_label[-1] if by_label else getattr(getattr(section, "model_fields", {}).get(step), "annotation", None)
        )
    return [field.alias or name for name, field in getattr(section, "model_fields", {}).items()]
