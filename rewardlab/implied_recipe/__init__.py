"""Build a recipe from a training script, or from reward functions and a dataset."""

from rewardlab.implied_recipe.building import implied_recipe, implied_recipes, recipe_of_trainer
from rewardlab.implied_recipe.terms import Function, names_a_function
from rewardlab.implied_recipe.writing import write_recipe

__all__ = ["Function", "implied_recipe", "implied_recipes", "names_a_function", "recipe_of_trainer", "write_recipe"]
