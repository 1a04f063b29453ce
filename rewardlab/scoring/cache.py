"""Values that are kept on disk between commands.

Nobody can know what a user's function reads, so only a reward whose request names all its inputs is kept, as the
built-in judge's does. Such a reward has the method `rewardlab_request`, which returns JSON data for a turn.
"""

import hashlib
import json
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import Any

from platformdirs import user_cache_path

from rewardlab.recipe.rewards import Reward, SetUpOnUse
from rewardlab.scoring.calls import Call, Value
from rewardlab.scoring.groups import Failure

FORMAT = 2
MOST_BYTES = 2**28


class DiskCache:
    """A failure is never kept, so the next try asks again."""

    def __init__(self, reward: SetUpOnUse) -> None:
        self._reward, self._store = reward, _store(user_cache_path("rewardlab") / f"scores-{FORMAT}")

    @classmethod
    def of(cls, reward: Reward) -> "DiskCache | None":
        is_named = isinstance(reward.function, SetUpOnUse) and hasattr(reward.target.func, "rewardlab_request")
        return cls(reward.function) if is_named else None  # type: ignore[arg-type]

    def get(self, call: Call, repeat: int) -> list[Value] | None:
        stored = self._store.get(self._key(call, repeat))
        return None if stored is None else list(json.loads(stored))

    def put(self, call: Call, repeat: int, values: Sequence[Value]) -> None:
        if not any(isinstance(value, Failure) for value in values):
            self._store.set(self._key(call, repeat), json.dumps(values))

    def _key(self, call: Call, repeat: int) -> str:
        requests = list(map(self._reward.instance.rewardlab_request, call.turns))
        return hashlib.sha256(json.dumps([repeat, requests]).encode()).hexdigest()


@cache
def _store(folder: Path) -> Any:
    from diskcache import Cache  # Few recipes have a judge.

    return Cache(str(folder), size_limit=MOST_BYTES)
