"""An environment changes as it steps, but a game's states must not. So a state is a seed and the actions so far."""

from dataclasses import dataclass, field
from threading import RLock
from typing import Any

import numpy as np

_MIXER = 0x9E3779B97F4A7C15F39CC0605CEDC835
Steps = tuple[tuple[int, int], ...]  # Each step's action and luck.


@dataclass(frozen=True)
class Position:
    """A state, given as the seed `start` of a reset and the steps since, in `way`.

    `chosen` is an action not yet taken.
    """

    start: int
    way: Steps = field(hash=False)
    observation: Any
    reward: float = 0.0
    terminated: bool = False
    truncated: bool = False
    chosen: int | None = None
    action_mask: tuple[int, ...] = ()


class Replayer:
    """A replayer brings one environment to any position, using only `reset`, `step` and `np_random`.

    With `markov`, positions with one observation are alike, so the shortest way known to it will do.
    """

    def __init__(self, environment: Any, *, markov: bool) -> None:
        self._environment, self._markov, self._lock = environment, markov, RLock()
        self._at: Position | None = None
        self._shortest: dict[Any, tuple[int, Steps]] = {}
        self._bits: Any = np.random.PCG64(0)
        self._generator, self._state = np.random.Generator(self._bits), dict(self._bits.state)

    def reset(self, seed: int) -> Position:
        with self._lock:
            observation, info = self._environment.reset(seed=seed)
            self._at = Position(seed, (), frozen(observation), action_mask=_mask(observation, info))
            self._remember(self._at, seed, ())
            return self._at

    def step(self, position: Position, action: int, seed: int) -> Position:
        with self._lock:
            self._go_to(position)
            observation, reward, terminated, truncated, info = self._stepped(action, seed)
            way = (*position.way, (action, seed))
            self._at = Position(
                position.start,
                way,
                frozen(observation),
                float(reward),
                bool(terminated),
                bool(truncated),
                action_mask=_mask(observation, info),
            )
            if known := self._shortest.get(position.observation):
                self._remember(self._at, known[0], (*known[1], (action, seed)))
            return self._at

    def render(self, position: Position) -> Any:
        with self._lock:
            self._go_to(position)
            return self._environment.render()

    def _go_to(self, position: Position) -> None:
        at, self._at = self._at, None  # In case the environment raises on the way.
        alike = at and self._markov and at.observation == position.observation and not (at.terminated or at.truncated)
        if not (alike or (at and (at.start, at.way) == (position.start, position.way))):
            start, way = self._shortest.get(position.observation, (position.start, position.way))
            observation = self._environment.reset(seed=start)[0]
            for step in way:
                observation = self._stepped(*step)[0]
            if frozen(observation) != position.observation:
                raise ValueError(
                    "the same seeds and actions led to another observation. If it hides state, set markov: false"
                )
            self._remember(position, start, way)

    def _stepped(self, action: int, seed: int) -> Any:
        # Quicker than a new generator, and the seeds are already well mixed.
        self._bits.state = self._state | {"state": {"state": seed * _MIXER % 2**128, "inc": 2 * seed + 1}}
        self._environment.np_random = self._generator
        return self._environment.step(action)

    def _remember(self, position: Position, start: int, way: Steps) -> None:
        known = self._shortest.get(position.observation)
        if self._markov and not (position.terminated or position.truncated) and (not known or len(way) < len(known[1])):
            self._shortest[position.observation] = start, way


def _mask(observation: Any, info: Any) -> tuple[int, ...]:
    """Return the mask of legal actions, if the environment gives one in its observation or its `info`."""
    masks = (each["action_mask"] for each in (info, observation) if isinstance(each, dict) and "action_mask" in each)
    return tuple(frozen(next(masks, ())))


def frozen(value: Any) -> Any:
    """Turn an observation into nested tuples of plain values, which can be hashed."""
    value = value.tolist() if isinstance(value, np.ndarray | np.generic) else value
    if isinstance(value, dict):
        value = sorted(value.items())
    return tuple(map(frozen, value)) if isinstance(value, list | tuple) else value
