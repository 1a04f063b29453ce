"""Describe tools to a model as JSON schemas. This loads Transformers, but not torch."""

from typing import Any

from rewardlab.base.errors import UserError, describe
from rewardlab.recipe import BaseLab


def tool_schemas(lab: BaseLab) -> list[dict[str, Any]]:
    """Build each tool's JSON schema from its type hints and docstring, as TRL does."""
    toolbox, schemas = lab.domain.toolbox, []
    for tool in toolbox.tools if toolbox else ():
        from transformers.utils import get_json_schema

        try:
            schemas.append(get_json_schema(tool))
        except Exception as error:
            raise UserError(
                f"task: the tool {tool.__name__} needs type hints, and a docstring that lists its parameters under "
                f"`Args:`. A method that is no tool must begin with an underscore. ({describe(error)})"
            ) from None
    return schemas
