"""Turn each kind of `--player` argument into a policy."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from rewardlab.api.faults import at
from rewardlab.api.game import Player
from rewardlab.base.errors import UserError, did_you_mean, excerpt
from rewardlab.base.terminal import note, warn
from rewardlab.boards.domains import built_in_players
from rewardlab.evaluation.agents import function_policy
from rewardlab.evaluation.server import ServerPlayer
from rewardlab.models import load_policy
from rewardlab.models.student import Student
from rewardlab.recipe import BaseLab, build, load_recipe
from rewardlab.recipe.schema import Continual
from rewardlab.rollout import RULES, Policy, shown_blank
from rewardlab.rollout.greedy import FOLLOWER
from rewardlab.rollout.hidden import warn_of_hidden_state
from rewardlab.runlog import RunFolder
from rewardlab.runlog.rehearsals import RehearsalFolder
from rewardlab.scripts import load_function

Entrant = str | Player[Any]
MODELS = ("trained", "untrained", "blank", "warmup")


@dataclass(frozen=True)
class Contestants:
    """The players that `--player` can name for a lab. `folder` is its run or rehearsal, or None for a bare recipe."""

    lab: BaseLab
    folder: RunFolder | RehearsalFolder | None

    @classmethod
    def of(cls, source: str | Path, overrides: Sequence[str]) -> "Contestants":
        folder = trained_in(source) or (RunFolder.existing(source) if Path(source).is_dir() else None)
        return cls(build(load_recipe(source, overrides)), folder)

    def entrants(
        self, players: Sequence[Entrant], *, greedy: bool, illegal: str, model: str | None
    ) -> dict[str, Callable[[], Policy]]:
        """Map each player's name to a function that loads it.

        A badly named player is refused here, before any game is played.
        """
        if illegal not in RULES:
            raise UserError(f"--illegal: must be {' or '.join(RULES)}, not {illegal!r}.")
        if model and not any(map(_is_url, players)):
            raise UserError("--model: it names a server's model, so give the server's URL as --player.")
        found: dict[str, Callable[[], Policy]] = {}
        for player in players:
            if not isinstance(player, str) and not callable(player):
                raise UserError(
                    f"a player is a function or a name, each as an argument of its own, not {excerpt(player)}."
                )
        for player in dict.fromkeys(players or ["trained" if self.folder else "untrained"]):
            name, load = self._entrant(player, greedy, model)
            while name != player and name in (*found, *MODELS, *built_in_players(self.lab)):
                name += "'"
            found[name] = load
        return found

    def adapter(self) -> Path:
        assert isinstance(self.folder, RunFolder)
        if self.folder.summary():
            return self.folder.adapter
        step = self.folder.last_checkpoint()
        if step is None:
            raise UserError(f"{self.folder.path}: the run has saved no model yet.")
        note(f"The run has not finished: playing its checkpoint of step {step}.")
        return self.folder.checkpoint(step)

    def _entrant(self, player: Entrant, greedy: bool, model: str | None) -> tuple[str, Callable[[], Policy]]:
        known = built_in_players(self.lab)
        if callable(player):
            name = getattr(player, "__name__", type(player).__name__)
            return name, partial(function_policy, self.lab, player, name)
        if _is_url(player):
            if not model:
                raise UserError("--model: a server needs the name of the model to ask.")
            return model, ServerPlayer(self.lab, player, model, greedy=greedy)
        if player in ("trained", "blank") and not self.folder:
            raise UserError(f"--player {player}: it needs the folder of a run or a rehearsal, not a recipe.")
        if player == "warmup" and not (isinstance(self.folder, RunFolder) and self.folder.warmup_adapter.is_dir()):
            raise UserError("--player warmup: it needs the folder of a run that has saved its model after a warm-up.")
        if player in MODELS:
            return player, partial(self._model, player, greedy)
        if player == FOLLOWER and player in known:
            warn_of_hidden_state(self.lab, "The greedy player")
        if player in known:
            return player, lambda: known[player]
        if RehearsalFolder(Path(player[:255])).finished:
            return player, partial(_learner, self.lab, RehearsalFolder(Path(player)), greedy)
        if ":" in player:
            with at("--player"):
                return player, partial(function_policy, self.lab, load_function(player), player)
        names = [*MODELS, *known]
        raise UserError(
            f"--player {player}: no such player.{did_you_mean(player, names)} "
            f"Players: {', '.join(names)}, a rehearsal's folder, file.py:function, or a server's URL."
        )

    def _model(self, name: str, greedy: bool) -> Policy:
        if isinstance(self.folder, RehearsalFolder):
            policy = _learner(self.lab, None if name == "untrained" else self.folder, greedy)
        elif name == "warmup" and self.folder:
            policy = load_policy(self.lab, self.folder.warmup_adapter, greedy=greedy)
        else:
            policy = load_policy(self.lab, None if name == "untrained" else self.adapter(), greedy=greedy)
        return shown_blank(self.lab.game, policy) if name == "blank" else policy


def trained_in(source: str | Path) -> RunFolder | RehearsalFolder | None:
    run, rehearsal = RunFolder(Path(source)), RehearsalFolder(Path(source))
    return run if run.started else rehearsal if rehearsal.finished else None


def _learner(lab: BaseLab, folder: RehearsalFolder | None, greedy: bool) -> Policy:
    """Load the learner of a rehearsal's folder, to play this lab's game. With no folder, start an untrained learner."""
    if folder is None:
        return Student(lab).policy(greedy=greedy)
    saved, theirs = folder.saved_for(lab), build(load_recipe(folder.path))
    if hidden := folder.result().get("hidden_state"):
        warn(hidden)
    recipe = lab.recipe.model_copy(update={"rehearse": theirs.recipe.rehearse, "continual": Continual()})
    return Student(BaseLab(recipe, lab.domain, lab.renderer, lab.rewards, lab.plugins, theirs.learner), saved).policy(
        greedy=greedy
    )


def _is_url(player: Entrant) -> bool:
    return isinstance(player, str) and player.startswith(("http://", "https://"))
