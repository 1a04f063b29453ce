"""What each lever of `strong` is worth, or rehearsal beside its model: python tests/benchmarks/levers.py levers|rewards

Each trial trains for the same time on one core, at a rate that falls to zero over that time, and then plays.
"""

import json
import os
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

from bench import in_a_process, trainer_of
from scipy.stats import spearmanr
from transformers import TrainerCallback

from rewardlab.recipe import build, load_recipe
from rewardlab.rehearse import rehearse
from rewardlab.rollout import game_seeds
from rewardlab.rollout.contest import measure_games
from rewardlab.stats import with_margin

SECONDS, GAMES = {"levers": 180, "rewards": 60}, 64
SETTINGS = [
    "seed=2",
    "train={steps: 2000, save_every: 2000, lr_scheduler_type: constant}",
    f"rehearse={{seeds: 1, steps: 200, games: {GAMES}}}",
]
LEVERS = {
    "nothing": "seed=2",
    "one layer, for four": "model.layers=4",
    "legal-only draws": "train.legal_only=false",
    "own play": "data={source: random, train: 15000}",
    "standardised tokens": "model.standardise=false",
    "Muon": "train={optim: adamw_torch_fused, learning_rate: 1e-3}",
}
REWARDS = {
    name: f"rewards={{{name}: null}}"
    for name in ("learned_value", "expectimax", "board_shape", "rollout", "points", "merge_points", "survival")
} | {"density": "rewards={density_ratio: null, highest_tile: null}"}


class Budget(TrainerCallback):
    def __init__(self, seconds):
        self.seconds = seconds

    def on_train_begin(self, *_, **__):
        self.start = time.perf_counter()

    def on_step_begin(self, args, *_, optimizer, **__):
        for group in optimizer.param_groups:
            group["lr"] = args.learning_rate * max(0, self.left())

    def on_step_end(self, _args, _state, control, **_):
        control.should_training_stop = self.left() <= 0

    def left(self):
        return 1 - (time.perf_counter() - self.start) / self.seconds


def trial(part, override):
    lab = build(load_recipe("strong", [*SETTINGS, override]))
    with tempfile.TemporaryDirectory() as folder:
        trainer = trainer_of(lab, Path(folder))
        trainer.add_callback(Budget(SECONDS[part]))
        trainer.train()
    policy, seeds = trainer.language_model.policy(0, greedy=True), game_seeds(lab.recipe.seed, "games", GAMES)
    return {
        "boards": trainer.batching.groups_in(trainer.state.global_step),
        "model": measure_games(lab.game, "the model", policy, seeds, "next"),
        "rehearsal": rehearse(lab.recipe).seeds[0] if part == "rewards" else None,
    }


def shown(games):
    return with_margin(games["mean_score"], games["ci95"])


def main(part):
    trials = REWARDS if part == "rewards" else {f"without {name}": override for name, override in LEVERS.items()}
    on_one_core, pairs = partial(in_a_process, part, OMP_NUM_THREADS="1", REWARDLAB_WORKERS="1"), []
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        for name, result in zip(trials, pool.map(on_one_core, trials.values()), strict=True):
            line = f"{name}: {result['boards']:,} boards, {shown(result['model'])}"
            if result["rehearsal"]:
                line += f", rehearsed {shown(result['rehearsal'])}"
                pairs.append((result["model"]["mean_score"], result["rehearsal"]["mean_score"]))
            print(line, flush=True)
    if pairs:
        print(f"Spearman's rank correlation: {spearmanr(pairs).statistic:.2f}")


if __name__ == "__main__":
    print(json.dumps(trial(*sys.argv[2:]))) if sys.argv[1] == "--trial" else main(sys.argv[1])
