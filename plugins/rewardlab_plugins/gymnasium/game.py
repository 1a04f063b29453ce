"""A Gymnasium environment as a `Game`."""

import inspect
import json
import random
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from itertools import compress
from typing import Any
from zlib import crc32

import numpy as np
from numpy.typing import NDArray

from rewardlab import Game, UserError
from rewardlab_plugins.gymnasium.replay import Position, Replayer, frozen

MOST_FEATURES = 64
_COLOURS = ("grey", "red", "green", "yellow", "blue", "magenta", "cyan", "white")


class Gymnasium(Game[Position]):
    """The environment `id`, made with `settings`. Its own reward is the game's points. Needs the extra `gymnasium`.

    `names` are the actions', in order, and `rules` is what the model reads. `markov` says that the observation is the
    whole state, which is much quicker. By default that is assumed of a discrete observation.
    """

    def __init__(
        self,
        *,
        id: str,
        settings: dict[str, Any] | None = None,
        names: tuple[str, ...] | None = None,
        rules: str | None = None,
        markov: bool | None = None,
    ) -> None:
        try:
            import gymnasium
        except ImportError:
            raise UserError("this needs the extra `gymnasium`. Type: pip install 'rewardlab[gymnasium]'") from None

        given = {key: value for key, value in (settings or {}).items() if key != "render_mode"}
        if "FrozenLake" in id and given.get("map_name", "") is None and given.get("desc") is None:
            from gymnasium.envs.toy_text.frozen_lake import generate_random_map

            given["desc"] = generate_random_map(seed=0)  # Left to itself, each copy would draw another map.

        def make(mode: str | None) -> Any:
            # Without its time limit: a game that is cut has not ended, and the core does the cutting.
            ours: dict[str, Any] = {"max_episode_steps": -1, "disable_env_checker": True}
            with _shared_generators_seeded():
                return gymnasium.make(id, **given | ours | ({"render_mode": mode} if mode else {}))

        self._make, environment = make, make(None)
        if not isinstance(space := environment.action_space, gymnasium.spaces.Discrete):
            raise UserError(f"{id} has a {type(space).__name__} of actions, and only Discrete ones can be listed.")
        numbers = range(int(space.start), int(space.start + space.n))
        if names is not None and len(names) != len(numbers):
            raise UserError(f"names: {id} has {len(numbers)} actions, and there are {len(names)} names.")
        self.actions = names or tuple(map(str, numbers))
        self.rules = rules or f"You are playing {id}. Earn as much reward as you can."
        if (limit := given.get("max_episode_steps")) is None:
            limit = gymnasium.spec(environment.spec.id).max_episode_steps or self.max_moves
        elif type(limit) is not int or limit < 1:
            raise UserError(f"settings.max_episode_steps must be a whole number above 0, not {limit!r}.")
        self.max_moves = limit
        self._numbers = dict(zip(self.actions, numbers, strict=True))
        parameters = inspect.signature(type(environment.unwrapped)).parameters.values()
        can_render = any(each.name == "render_mode" or each.kind is each.VAR_KEYWORD for each in parameters)
        self._modes = environment.metadata.get("render_modes", ()) if can_render else ()
        discrete = isinstance(environment.observation_space, gymnasium.spaces.Discrete)
        self._replayer = Replayer(environment, markov=discrete if markov is None else markov)
        self._painters: dict[str, Replayer] = {}

    def initial(self, seed: int) -> Position:
        return self._replayer.reset(seed)

    def legal(self, state: Position) -> Sequence[str]:
        if state.terminated or state.truncated:
            return ()
        return tuple(compress(self.actions, state.action_mask)) if state.action_mask else self.actions

    def move(self, state: Position, action: str) -> tuple[Position, float]:
        """Only record the action. Gymnasium's `step` also draws random events, so the step is taken in `chance`."""
        return replace(state, chosen=self._numbers[action]), 0

    def chance(self, state: Position, seed: int) -> Position:
        return state if state.chosen is None else self._replayer.step(state, state.chosen, seed)

    def chance_points(self, moved: Position, after: Position) -> float:
        return after.reward

    def encode(self, state: Position) -> dict[str, Any]:
        return {key: value for key, value in vars(state).items() if key != "action_mask" or value}

    def decode(self, data: Any) -> Position:
        if not (isinstance(data, dict) and data.keys() >= {"start", "way", "observation"}):
            raise ValueError("a position has start, way and observation, as `rewardlab dataset` writes them")
        return Position(**{key: frozen(value) for key, value in data.items()})

    def text(self, state: Position) -> str:
        seen = f"Observation: {json.dumps(state.observation)}"
        if "ansi" not in self._modes:
            return seen
        # A terminal's colours often mark where things are, so they are kept as words.
        drawing = re.sub(
            r"(?:\x1b\[[0-9;]*[1-9][0-9;]*m)+([^\x1b]*)(?:\x1b\[0m)+", _in_words, self.rendered(state, "ansi")
        )
        return f"{drawing.strip(chr(10))}\n{seen}"

    def rendered(self, state: Position, mode: str) -> Any:
        """Replay the episode up to this state and draw it, since a drawing may show the last action."""
        if mode not in self._modes:
            raise UserError(f"this environment cannot render {mode}. Set renderer=text.")
        if mode not in self._painters:
            self._painters[mode] = Replayer(self._make(mode), markov=False)
        return self._painters[mode].render(state)

    def difficulty(self, state: Position) -> float:
        return len(state.way)

    def stats(self, state: Position) -> Mapping[str, float]:
        return {"terminated": state.terminated}

    def features(self, states: Sequence[Position]) -> NDArray[np.int64]:
        """Return ids for the rounded observation as a whole, and for each of its first values."""
        rows = []
        for state in states:
            values = [
                round(value, 1) + 0.0 if isinstance(value, float) else value for value in _values(state.observation)
            ]
            parts = [values, *(enumerate(values[:MOST_FEATURES]) if len(values) > 1 else ())]
            rows.append([crc32(repr(part).encode()) for part in parts])
        ids = np.array([row + [-1] * (max(map(len, rows)) - len(row)) for row in rows])[:, None]
        return np.where(ids < 0, -1, ids * len(self.actions) + np.arange(len(self.actions))[:, None])


@contextmanager
def _shared_generators_seeded() -> Iterator[None]:
    """Seed the global random generators, so that two copies of an environment make the same random choices in
    `__init__`.
    """
    states = random.getstate(), np.random.get_state()
    random.seed(0)
    np.random.seed(0)
    try:
        yield
    finally:
        random.setstate(states[0])
        np.random.set_state(states[1])


def _values(observation: Any) -> Iterator[Any]:
    if isinstance(observation, tuple):
        for part in observation:
            yield from _values(part)
    else:
        yield observation


def _in_words(match: re.Match[str]) -> str:
    colours = [
        ("on " if layer == "4" else "") + _COLOURS[int(number)]
        for layer, number in re.findall(r"[\[;]([34])([0-7])", match[0])
    ]
    return f"[{match[1]} {' '.join(colours)}]" if colours else match[1]
