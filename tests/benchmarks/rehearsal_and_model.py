"""Rehearsal beside `strong`'s model at one layer, on eight rewards: python tests/benchmarks/rehearsal_and_model.py

Both train on equally many boards of their own play, and then play their best legal move.
"""

import sys
import tempfile
from pathlib import Path

from bench import trainer_of
from scipy.stats import spearmanr

from rewardlab.base.stats import with_margin
from rewardlab.recipe import build, load_recipe
from rewardlab.rehearse import rehearse
from rewardlab.rollout import contest
from rewardlab.rollout.contest import measure_games
from rewardlab.rollout.match import game_seeds

STEPS, BOARDS, GAMES = 300, 128, 48
SETTINGS = [
    "seed=2",
    "model.layers=1",
    f"train={{steps: {STEPS}, save_every: {STEPS}, num_generations: 8, per_device_train_batch_size: {8 * BOARDS}}}",
    # Scaled by group, one entropy bonus suits rewards of any size.
    "train={scale_rewards: group, entropy_coef: 0.4, legality_coef: 0, learning_rate: 2.5e-3}",
    f"rehearse={{seeds: 1, steps: {STEPS}, boards_per_step: {BOARDS}, games: {GAMES}}}",
]
REWARDS = {
    name: f"rewards={{{name}: null}}"
    for name in ("learned_value", "expectimax", "board_shape", "rollout", "points", "merge_points", "survival")
} | {"density": "rewards={density_ratio: null, highest_tile: null}"}


def models_games(lab):
    with tempfile.TemporaryDirectory() as folder:
        trainer = trainer_of(lab, Path(folder))
        trainer.train()
    policy, seeds = trainer.language_model.policy(0, greedy=True), game_seeds(lab.recipe.seed, "games", GAMES)
    return measure_games(lab, "the model", policy, seeds, "next")


def shown(games):
    return with_margin(games["mean_score"], games["ci95"])


if __name__ == "__main__":
    scores = []
    for name, override in REWARDS.items():
        lab = build(load_recipe("strong", [*SETTINGS, override, *sys.argv[1:]]))
        model, rehearsed = models_games(lab), rehearse(lab.recipe).seeds[0]
        scores.append((model["mean_score"], rehearsed["mean_score"]))
        print(f"{name}: the model {shown(model)}, rehearsed {shown(rehearsed)}", flush=True)
    correlation = spearmanr(scores)
    print(f"Blind play: {shown(contest(lab, {}, GAMES, 'next')['blind'])}")
    print(f"Spearman's rank correlation: {correlation.statistic:.2f} (p = {correlation.pvalue:.3f})")
