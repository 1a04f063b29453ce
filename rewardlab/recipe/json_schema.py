"""The JSON Schema of a recipe file as people write it, short forms and installed plugins included."""

from typing import Any

from rewardlab.api.replies import LAYOUTS
from rewardlab.recipe.schema import FunctionKeys, Recipe, Traits
from rewardlab.recipe.section import Section
from rewardlab.registry import Plugin, discover


def recipe_schema() -> dict[str, Any]:
    """Build the JSON Schema of a recipe, for editors.

    It allows unknown reward labels, as local plugins may offer them.
    """
    schema = Recipe.model_json_schema()
    keys, plugins = schema["properties"], discover().plugins
    schema["$schema"] = "https://json-schema.org/draft/2020-12/schema"
    schema["anyOf"] = [
        {"required": ["extends"]},
        *({"required": ["rewards", kind]} for kind in ("game", "task")),
        {"required": ["task"], "properties": {"task": {"type": "object", "required": ["environment"]}}},
    ]
    keys["extends"] = {"type": "string", "description": "A parent recipe: a file, or a shipped name."}
    keys["plugins"]["type"] = ["array", "string"]
    schema["$defs"]["Use"]["properties"]["use"] = {"type": ["string", "integer"]}
    for kind, holder in (
        ("game", keys),
        ("task", keys),
        ("renderer", keys),
        ("learner", schema["$defs"]["Rehearse"]["properties"]),
    ):
        names = [plugin.name for plugin in plugins if plugin.kind == kind]
        short = {"type": ["string", "integer"], "examples": names}
        holder[kind] = {"description": holder[kind]["description"], "anyOf": [short, {"$ref": "#/$defs/Use"}]}
    for name, field in Recipe.model_fields.items():
        if isinstance(field.default, Section):
            keys[name] = {"anyOf": [keys[name], {"type": "null"}]}
    keys["reply"]["anyOf"].append({"enum": list(LAYOUTS)})
    term = schema["$defs"]["Term"] | {"type": ["object", "null"]}
    term["properties"] |= Traits.model_json_schema()["properties"] | FunctionKeys.model_json_schema()["properties"]
    keys["rewards"]["additionalProperties"] = term
    keys["rewards"]["properties"] = {
        plugin.name: _term_schema(term, plugin, schema["$defs"]) for plugin in plugins if plugin.kind == "reward"
    }
    return schema


def _term_schema(term: dict[str, Any], plugin: Plugin, definitions: dict[str, Any]) -> dict[str, Any]:
    options = plugin.options.model_json_schema()
    definitions.update(options.get("$defs", {}))
    return term | {
        "description": plugin.help,
        "properties": term["properties"] | options["properties"],
        # With `use` or `function`, the label may stand for another reward with other options.
        "anyOf": [
            {"required": ["use"]},
            {"required": ["function"]},
            {"propertyNames": {"enum": ["weight", *Traits.model_fields, *options["properties"]]}},
        ],
    }
