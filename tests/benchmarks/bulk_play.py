"""Random 2048 play beside pgx, and the board pipeline: python tests/benchmarks/bulk_play.py

pgx comes with the `benchmark` extra. Both sides are compiled first, and may use every core.
"""

import time
from functools import partial

import jax
import jax.numpy as jnp
import pgx
from pgx.experimental import auto_reset

from rewardlab.boards import make_boards
from rewardlab.processes.pool import chunked, each
from rewardlab.recipe import build, load_recipe
from rewardlab.rollout import game_seeds

STEPS = 200


def best_rate(work):
    """`work` returns how many moves it made."""
    work()
    rates = []
    for _ in range(3):
        start = time.perf_counter()
        rates.append(work() / (time.perf_counter() - start))
    return max(rates)


def rewardlab_moves(game, seeds):
    def moves(chunk):
        return sum(len(episode.states) - 1 for episode in game.bulk_play("random", chunk))

    return sum(each(moves, chunked(seeds, 2000), threads=True))


def pgx_player(batch):
    env = pgx.make("2048")
    step = jax.vmap(auto_reset(env.step, env.init))

    @jax.jit
    def play(key):
        def advance(state, key):
            choice, chance = jax.random.split(key)
            action = jax.random.categorical(choice, jnp.log(state.legal_action_mask.astype(jnp.float32)))
            return step(state, action, jax.random.split(chance, batch)), None

        first = jax.vmap(env.init)(jax.random.split(key, batch))
        return jax.lax.scan(advance, first, jax.random.split(key, STEPS))[0]

    def moves():
        jax.block_until_ready(play(jax.random.key(0)))
        return batch * STEPS

    return moves


if __name__ == "__main__":
    game = build(load_recipe("density_max")).game
    ours = best_rate(partial(rewardlab_moves, game, game_seeds(0, "games", 100_000)))
    print(f"rewardlab: {ours / 1e6:.1f} M moves a second")
    for batch in (1024, 4096):
        theirs = best_rate(pgx_player(batch))
        print(
            f"pgx {pgx.__version__}, batch {batch}: {theirs / 1e6:.2f} M, so rewardlab is {ours / theirs:.1f}× as fast"
        )
    for size in (8_000, 80_000):
        lab = build(load_recipe("density_max", [f"data.train={size}"]))
        start = time.perf_counter()
        make_boards(lab)
        print(f"{size:,} boards: {time.perf_counter() - start:.1f} s")
