"""Collect boards by playing games, and sample five levels of difficulty in the proportions 1:2:3:4:5."""

import json
import random
from collections.abc import Iterator, Sequence, Set
from functools import partial
from itertools import count
from pathlib import Path
from typing import Any, NamedTuple

from rewardlab.api.luck import luck
from rewardlab.base.errors import UserError
from rewardlab.base.terminal import note, progress
from rewardlab.processes.pool import chunked, each
from rewardlab.recipe import BaseLab
from rewardlab.recipe.schema import OWN_PLAY, Data
from rewardlab.rollout import episodes, game_seeds, group_terms, has_bulk_play
from rewardlab.rollout.layouts import with_paid_layout
from rewardlab.rollout.samples import (
    LEVELS,
    Boards,
    Levels,
    Rank,
    Sample,
    board_seed,
    rank_of,
    read_states,
    state_text,
)
from rewardlab.scoring import all_tie

OVERSAMPLING = 3
CALIBRATION_BOARDS = 5_000
# Neighbouring boards of a game are much alike, so few are kept: one in so many, but at least the second number.
MOVES_A_BOARD, LEAST_BOARDS_A_GAME = 24, 3
# A wave is the unit of play that decides when to stop, so it must not depend on the number of workers.
GAMES_A_WAVE, GAMES_A_CHUNK = 128, 32
BARREN_WAVES = 12
MANY_BOARDS = 4_000
WAVES_AT_ONCE = 8


class _Found(NamedTuple):
    """A board as text, which can leave a worker process whatever its class."""

    text: str
    rank: Rank
    game: int


def gather_boards(lab: BaseLab) -> Boards:
    """Collect a game's training and held-out boards.

    Held-out boards come from separate games, which no training setting changes.
    """
    data, lab = lab.recipe.data, with_paid_layout(lab) if drops_flat(lab) else lab
    if data.drop_flat and not drops_flat(lab):
        cause = f"{', '.join(group_terms(lab))} depends on the rest of the group"
        note(f"data.drop_flat leaves no board out, as {cause if group_terms(lab) else 'later moves can break a tie'}.")
    levels = _calibrate(lab, "random")
    if data.file:
        train = _from_file(lab, data.file, levels)
        return Boards(train, _sample(lab, "test", "random", levels, _texts(lab, train)), levels)
    test = _sample(lab, "test", "random", levels, set())
    player = "random" if data.source == OWN_PLAY else data.source
    own_levels = levels if player == "random" else _calibrate(lab, player)
    return Boards(_sample(lab, "train", player, own_levels, _texts(lab, test)), test, levels)


def quotas(size: int) -> dict[int, int]:
    """Split `size` over the five levels of difficulty as 1:2:3:4:5. Any remainder goes to the largest fractions."""
    whole = sum(LEVELS)
    by_fraction = sorted(LEVELS, key=lambda level: (size * level % whole, level), reverse=True)
    spare = size - sum(size * level // whole for level in LEVELS)
    return {level: size * level // whole + (level in by_fraction[:spare]) for level in LEVELS}


def drops_flat(lab: BaseLab) -> bool:
    """Tell whether to drop boards on which all actions tie.

    With credit or a group reward, such boards can still teach.
    """
    return lab.recipe.data.drop_flat and not lab.recipe.credit.horizon and not group_terms(lab)


def without_flat(lab: BaseLab, samples: Sequence[Sample]) -> list[Sample]:
    """Return the samples that `data.drop_flat` lets through."""
    if not drops_flat(lab):
        return list(samples)
    ties = all_tie(lab, [sample.board for sample in samples])
    return [sample for sample, tie in zip(samples, ties, strict=True) if not tie]


def _calibrate(lab: BaseLab, player: str) -> Levels:
    ranks: dict[str, Rank] = {}
    with progress("Games to calibrate levels", BARREN_WAVES * GAMES_A_WAVE) as advance:
        for waves, wave in enumerate(_waves(lab, "calibration", player, drop_flat=False), 1):
            ranks.update((found.text, found.rank) for found in wave)
            advance(GAMES_A_WAVE)
            if len(ranks) >= CALIBRATION_BOARDS or waves == BARREN_WAVES:
                break
    if not ranks:
        raise UserError("game: its first state has no legal action, so there are no boards.")
    return Levels.calibrated(ranks.values())


def _sample(lab: BaseLab, split: str, player: str, levels: Levels, taken: Set[str]) -> list[Sample]:
    size: int = getattr(lab.recipe.data, split)
    drop_flat = split == "train" and drops_flat(lab)
    wanted = quotas(size)
    pools: dict[int, dict[str, _Found]] = {level: {} for level in LEVELS}
    gathered = barren = 0
    with progress(f"Boards to {split} on", OVERSAMPLING * size) as advance:
        for wave in _waves(lab, split, player, drop_flat):
            short = [level for level in LEVELS if len(pools[level]) < wanted[level]]
            if barren == BARREN_WAVES or (not short and gathered >= OVERSAMPLING * size):
                break
            barren, before = barren + 1, gathered
            for found in wave:
                level = levels.of(found.rank)
                if found.text not in taken and pools[level].setdefault(found.text, found) is found:
                    gathered += 1
                    barren = 0 if level in short or not short or gathered <= size else barren
            advance(gathered - before)
    if short:
        kind = "distinct boards" + " that are not flat" * drop_flat + " besides those held out" * (split == "train")
        size = _possible(lab, split, gathered, f"play by {player} found {gathered:,} {kind}")
        wanted = _within(size, {level: len(pool) for level, pool in pools.items()})
    rng = random.Random(luck(lab.recipe.seed, split, "sample"))
    samples = [
        Sample(lab.game.decode(json.loads(found.text)), level, board_seed(lab, found.text), found.game)
        for level in LEVELS
        for found in rng.sample(list(pools[level].values()), wanted[level])
    ]
    rng.shuffle(samples)
    return samples


def _possible(lab: BaseLab, split: str, found: int, finding: str) -> int:
    """Return the size of a split. A default size shrinks to the boards that were found, and a chosen one is refused."""
    size, default = getattr(lab.recipe.data, split), getattr(Data(), split)
    shared = split == "test" and not lab.recipe.data.file  # The training boards are yet to come from the same ones.
    most = found - shared
    if most < 1 or (size > most and size != default):
        way_out = f"Set data.{split}={most} or less" if most > 0 else "There are none to spare"
        unfiltered = ", or turn off data.drop_flat" if split == "train" and drops_flat(lab) else ""
        raise UserError(f"data.{split}: too few distinct boards for {size:,}: {finding}. {way_out}{unfiltered}.")
    if size == default and (fitting := max(1, found // 5) if shared else most) < size:
        note(f"data.{split}: using {fitting:,} boards, as {finding}.")
        return fitting
    return int(size)


def _within(size: int, stock: dict[int, int]) -> dict[int, int]:
    """Return how many boards to take from each level.

    If a level has too few, the hardest other levels make up for it.
    """
    counts = {level: min(quota, stock[level]) for level, quota in quotas(size).items()}
    for level in reversed(LEVELS):
        counts[level] = min(stock[level], counts[level] + size - sum(counts.values()))
    return counts


def _waves(lab: BaseLab, purpose: str, player: str, drop_flat: bool) -> Iterator[list[_Found]]:
    work = partial(_find, lab, player, drop_flat)
    # Compiled play releases the GIL, but scoring does not, so many boards to filter repay processes.
    threads = has_bulk_play(lab, player) and not (drop_flat and lab.recipe.data.train > MANY_BOARDS)
    # Handing out work has a fixed cost, which a large dataset spreads over several waves.
    games = GAMES_A_WAVE * (WAVES_AT_ONCE if purpose == "train" and lab.recipe.data.train > MANY_BOARDS else 1)
    for start in count(0, games):
        chunks = chunked(game_seeds(lab.recipe.seed, purpose, games, start), GAMES_A_CHUNK)
        for wave in chunked(list(each(work, chunks, threads=threads)), GAMES_A_WAVE // GAMES_A_CHUNK):
            yield [found for chunk in wave for found in chunk]


def _find(lab: BaseLab, player: str, drop_flat: bool, seeds: Sequence[int]) -> list[_Found]:
    picked: list[tuple[Any, _Found]] = []
    for seed, episode in zip(seeds, episodes(lab, player, seeds), strict=True):
        moves = len(episode.states) - 1
        keep = min(moves, max(LEAST_BOARDS_A_GAME, moves // MOVES_A_BOARD))
        for index in random.Random(seed).sample(range(moves), keep):
            state = episode.states[index]
            text = state_text(lab.game, state)
            picked.append((state, _Found(text, rank_of(lab.game, state, text), seed)))
    if drop_flat:
        ties = all_tie(lab, [(state, board_seed(lab, found.text)) for state, found in picked])
        picked = [pair for pair, tie in zip(picked, ties, strict=True) if not tie]
    return [found for _, found in picked]


def _from_file(lab: BaseLab, path: Path, levels: Levels) -> list[Sample]:
    """Draw training boards from a user's file, with no quota for each level of difficulty."""
    states = dict.fromkeys(state for _, state, _ in read_states(lab.game, path) if lab.game.legal(state))
    samples = without_flat(lab, [levels.sample(lab, state) for state in states])
    kind = "distinct boards with a legal move" + (" that are not flat" * drops_flat(lab))
    size = _possible(lab, "train", len(samples), f"{path} has {len(samples):,} {kind}")
    return random.Random(luck(lab.recipe.seed, "file")).sample(samples, size)


def _texts(lab: BaseLab, samples: Sequence[Sample]) -> set[str]:
    return {state_text(lab.game, sample.state) for sample in samples}
