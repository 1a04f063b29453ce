"""A plain GRPOTrainer script on a recipe's boards and rewards: python train_with_trl.py [KEY=VALUE]..."""

import sys

from peft import LoraConfig
from trl import GRPOConfig, GRPOTrainer

from rewardlab.adapters.trl import dataset, reward_functions, reward_weights
from rewardlab.recipe import load_recipe

recipe = load_recipe("density_max_think", sys.argv[1:])
settings = {"max_steps": recipe.train.steps, "max_completion_length": recipe.train.max_completion_length}
trainer = GRPOTrainer(
    model=recipe.model.name,
    reward_funcs=reward_functions(recipe),
    train_dataset=dataset(recipe),
    args=GRPOConfig("trl-run", reward_weights=reward_weights(recipe), bf16=False, **settings),
    peft_config=LoraConfig(target_modules=["q_proj", "v_proj"]),
)
trainer.train()
