"""Recipes: read from YAML, validated, and built into live plugins."""

from rewardlab.recipe.json_schema import recipe_schema
from rewardlab.recipe.lab import BaseLab, build
from rewardlab.recipe.loading import load_recipe
from rewardlab.recipe.schema import Recipe

__all__ = ["BaseLab", "Recipe", "build", "load_recipe", "recipe_schema"]
