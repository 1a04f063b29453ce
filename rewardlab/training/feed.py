"""Which problem or board, and which seed, each group of a run gets."""

import json
import random
from collections.abc import Sequence
from dataclasses import replace
from math import ceil
from pathlib import Path
from typing import Any

from rewardlab.api.luck import luck
from rewardlab.base.errors import UserError
from rewardlab.base.files import read_json, write_json, write_text
from rewardlab.base.terminal import progress
from rewardlab.boards import Boards, Sample
from rewardlab.boards.games import without_flat
from rewardlab.models.model import LanguageModel
from rewardlab.recipe.schema import OWN_PLAY
from rewardlab.rollout import Answer, Match, Pool, game_seeds, rollout
from rewardlab.rollout.samples import read_states
from rewardlab.runlog import RunFolder
from rewardlab.training.batching import Batching
from rewardlab.training.processes import on_main, process_count

BOARDS_A_GAME = 64  # Decides how many games a round plays at once.
POOL_FILE, POOL_FORMAT = "games.json", 1


class Feed:
    """The source of each group's board. It follows from the group's number, or comes from a pool of ongoing games."""

    def __init__(self, model: LanguageModel, boards: Boards, folder: RunFolder) -> None:
        self.model, self.lab, self.boards, self.folder = model, model.lab, boards, folder
        recipe, self._held_out = self.lab.recipe, {sample.state for sample in boards.test}
        self._batching = Batching(recipe.train, process_count())
        self._round, self._samples = 0, boards.train
        self._shuffle: tuple[int, int] | None = None
        self._order: list[Sample] = []
        self.pool = None
        if recipe.data.source == OWN_PLAY and not recipe.data.round_steps:
            self.pool = Pool(self.lab.game, recipe.seed, self._batching.groups_per_generation, self._held_out)

    def luck(self, group: int) -> int:
        return luck(self.lab.recipe.seed, "luck", group)

    def sample(self, group: int, step: int) -> Sample:
        """Return the board for a group. Without a pool, each epoch visits every board once, in a new order."""
        if self.pool:
            return self.boards.levels.sample(self.lab, self.pool.matches[group % len(self.pool.matches)].state)
        data = self.lab.recipe.data
        if data.source == OWN_PLAY and step // data.round_steps != self._round:
            self._round = step // data.round_steps
            states = [self.lab.game.decode(state) for state in on_main(self._round_states)]
            self._samples = [self.boards.levels.sample(self.lab, state) for state in states]
        epoch, index = divmod(group, len(self._samples))
        if self._shuffle != (self._round, epoch):
            self._shuffle = self._round, epoch
            rng = random.Random(luck(self.lab.recipe.seed, "order", *self._shuffle))
            self._order = rng.sample(self._samples, len(self._samples))
        return self._augmented(self._order[index], epoch) if data.augment else self._order[index]

    def answered(self, answers: Sequence[Answer]) -> None:
        """Take the model's answer to each group of a generation batch."""
        if self.pool:
            self.pool.advance(answers)

    def save(self, checkpoint: Path) -> None:
        if self.pool:
            write_json(checkpoint / POOL_FILE, {"format": POOL_FORMAT} | self.pool.to_data())

    def restore(self, checkpoint: Path) -> None:
        if self.pool:
            self.pool.restore(read_json(checkpoint / POOL_FILE, POOL_FORMAT))

    def _augmented(self, sample: Sample, epoch: int) -> Sample:
        game, seed = self.lab.game, luck(sample.seed, epoch)
        images = [state for state, _ in game.symmetries(sample.state, game.actions[0]) if state not in self._held_out]
        return replace(sample, state=images[seed % len(images)] if images else sample.state, seed=seed)

    def _round_states(self) -> list[Any]:
        """Return this round's boards.

        They are saved, as a resumed run would no longer have the weights that played them.
        """
        game = self.lab.game
        path = self.folder.path / "rounds" / f"round-{self._round}.jsonl"
        if not path.exists():
            lines = [json.dumps({"state": game.encode(sample.state)}) + "\n" for sample in self._play_round()]
            with self.folder.writing():
                path.parent.mkdir(exist_ok=True)
                write_text(path, "".join(lines))
        return [row["state"] for _, _, row in read_states(game, path)]

    def _play_round(self) -> list[Sample]:
        """Play whole games until they have given enough new boards for a round, or stop giving new ones."""
        recipe = self.lab.recipe
        seed = luck(recipe.seed, "round", self._round)
        policy, size = (
            self.model.policy(seed),
            min(recipe.data.train, self._batching.groups_in(recipe.data.round_steps)),
        )
        seen, found = set(self._held_out), list[Sample]()
        with progress(f"Own play, round {self._round}", size) as advance:
            while len(found) < size:
                before = len(found)
                seeds = game_seeds(seed, f"after {before}", max(2, ceil((size - before) / BOARDS_A_GAME)))
                matches = [Match(self.lab.game, each) for each in seeds]
                for move in rollout(matches, policy, "next" if recipe.train.legal_only else "random"):
                    if move.view.state not in seen:
                        seen.add(move.view.state)
                        kept = without_flat(self.lab, [self.boards.levels.sample(self.lab, move.view.state)])
                        found += kept
                        advance(len(kept) * (len(found) <= size))
                if len(found) == before:
                    break
        if not found:
            raise UserError("data.source: the model's own play found no board that is not flat or held out.")
        return random.Random(seed).sample(found, min(size, len(found)))
