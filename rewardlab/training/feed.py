"""Which board, and which luck, each group of a run gets. Both follow from the group's number."""

import json
import random
from math import ceil
from typing import Any

from rewardlab.api.luck import luck
from rewardlab.boards import Boards, Sample
from rewardlab.boards.pipeline import without_flat
from rewardlab.boards.samples import read_states
from rewardlab.errors import UserError
from rewardlab.files import write_text
from rewardlab.play import Match, game_seeds, play_replies
from rewardlab.recipe.schema import OWN_PLAY
from rewardlab.runlog import RunFolder
from rewardlab.terminal import progress
from rewardlab.training.policy import Policy, seed_sampling
from rewardlab.training.processes import on_main, process_count
from rewardlab.training.schedule import Schedule

BOARDS_A_GAME = 64  # Decides how many games a round plays at once.


class Feed:
    def __init__(self, policy: Policy, boards: Boards, folder: RunFolder) -> None:
        self.policy, self.lab, self.boards, self.folder = policy, policy.codec.lab, boards, folder
        self._round, self._samples = 0, boards.train
        self._shuffle: tuple[int, int] | None = None
        self._order: list[Sample] = []

    def luck(self, group: int) -> int:
        return luck(self.lab.recipe.seed, "luck", group)

    def sample(self, group: int, step: int) -> Sample:
        """Every board comes once in each epoch, in an order of that epoch's own."""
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
        return self._order[index]

    def _round_states(self) -> list[Any]:
        """This round's boards. They are saved, as a later checkpoint no longer has the weights that played."""
        game = self.lab.game
        path = self.folder.path / "rounds" / f"round-{self._round}.jsonl"
        if not path.exists():
            lines = [json.dumps({"state": game.encode(sample.state)}) + "\n" for sample in self._play()]
            with self.folder.writing():
                path.parent.mkdir(exist_ok=True)
                write_text(path, "".join(lines))
        return [row["state"] for _, _, row in read_states(game, path)]

    def _play(self) -> list[Sample]:
        """Whole games, until they have shown as many new boards as a round can use or show no more."""
        recipe = self.lab.recipe
        seed = luck(recipe.seed, "round", self._round)
        seed_sampling(seed)
        size = min(recipe.data.train, Schedule(recipe.train, process_count()).groups_in(recipe.data.round_steps))
        seen, found = {sample.state for sample in self.boards.test}, list[Sample]()
        with progress(f"Own play, round {self._round}", size) as advance:
            while len(found) < size:
                before = len(found)
                seeds = game_seeds(seed, f"after {before}", max(2, ceil((size - before) / BOARDS_A_GAME)))
                for move in play_replies([Match(self.lab.game, each) for each in seeds], self.policy.replies):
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
