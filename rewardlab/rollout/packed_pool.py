"""Play the same games as the loop in loop.py, but faster, for a game whose rules work on arrays."""

from collections.abc import Callable, Collection, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rewardlab.api.arrays import Arrays, Packed
from rewardlab.api.game import Game
from rewardlab.api.luck import lucks
from rewardlab.rollout.loop import Pool
from rewardlab.rollout.match import Match, Outcome, outcome_of
from rewardlab.scoring.arrays import Rows, transitions


def play_out(
    game: Game[Any], seeds: Sequence[int], choose: Callable[[Rows, Sequence[Any], Rows], Rows]
) -> list[Outcome]:
    """Play a game on each seed to its end.

    `choose` gets the numbers of the games that go on, their states and their views' seeds, and returns legal actions.
    """
    arrays = game.over_arrays()
    assert arrays
    rows, own = arrays.pack([Match(game, seed).state for seed in seeds]), np.array(seeds, np.int64)
    scores, moves, playing = np.zeros(len(own)), np.zeros(len(own), np.int64), np.arange(len(own))
    while len(playing := playing[arrays.legal(rows[playing]).any(1) & (moves[playing] < game.max_moves)]):
        view, chance = (lucks(own[playing], 2 * moves[playing] + step) for step in (1, 2))
        actions = choose(playing, Packed(arrays, rows[playing]), view)
        _, rows[playing], points = transitions(arrays, rows[playing], actions, chance)
        scores[playing] += points
        moves[playing] += 1
    return [outcome_of(game, *end) for end in zip(scores.tolist(), moves.tolist(), arrays.unpack(rows), strict=True)]


def pool_for(game: Game[Any], seed: int, size: int, held_out: Collection[Any]) -> "Pool | PackedPool":
    pool, arrays = Pool(game, seed, size, held_out), game.over_arrays()
    return PackedPool(game, arrays, pool, held_out) if arrays else pool


class PackedPool:
    """A game that ends, or may have reached a held-out board, is handed back to the plain pool."""

    def __init__(self, game: Game[Any], arrays: Arrays[Any], plain: Pool, held_out: Collection[Any]) -> None:
        self._game, self._plain, self.states = game, plain, Packed(arrays, arrays.pack(plain.states))
        self._seeds, self._moves = np.array([(match.seed, match.moves) for match in plain.matches]).T.copy()
        self._scores = np.array([match.score for match in plain.matches], np.float64)
        self._mixer = np.random.default_rng(0).integers(2**63, size=self.states.rows.shape[1])
        self._suspect = np.zeros(2**24, np.bool_)
        self._suspect[self._hashes(arrays.pack(list(held_out)))] = True

    @property
    def recent_score(self) -> float | None:
        return self._plain.recent_score

    def play(self, actions: Sequence[int] | NDArray[np.int64]) -> None:
        arrays = self.states.arrays
        chance = lucks(self._seeds, 2 * self._moves + 2)
        _, rows, points = transitions(arrays, self.states.rows, np.asarray(actions), chance)
        self._scores += points
        self._moves += 1
        stopped = ~arrays.legal(rows).any(1) | (self._moves >= self._game.max_moves) | self._suspect[self._hashes(rows)]
        for row in np.flatnonzero(stopped).tolist():
            saved = Packed(arrays, rows)[row], float(self._scores[row]), int(self._moves[row])
            match = self._plain.ready(Match(self._game, int(self._seeds[row]), saved))
            [rows[row]], self._seeds[row] = arrays.pack([match.state]), match.seed
            self._scores[row], self._moves[row] = match.score, match.moves
        self.states = Packed(arrays, rows)

    def _hashes(self, rows: Rows) -> Rows:
        hashes: Rows = rows.astype(np.int64) @ self._mixer >> 39 & 2**24 - 1
        return hashes
