"""Recipes: read from YAML, validated, and built into a `Lab` of live plugins."""

from rewardlab.recipe.json_schema import recipe_schema
from rewardlab.recipe.lab import Lab, build
from rewardlab.recipe.loading import load_recipe
from rewardlab.recipe.schema import Recipe

__all__ = ["Lab", "Recipe", "build", "load_recipe", "recipe_schema"]
