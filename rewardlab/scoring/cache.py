"""A costly term's values on disk, keyed by its code, its options and all that it was given."""

import hashlib
import json
from collections.abc import Sequence
from functools import cache, lru_cache
from pathlib import Path
from typing import Any

from platformdirs import user_cache_path

from rewardlab.api.replies import format_of
from rewardlab.api.transcript import as_data
from rewardlab.functions.code import code_of
from rewardlab.recipe import BaseLab
from rewardlab.scoring.calls import Call, Value
from rewardlab.scoring.groups import Failure

FORMAT = 1
MOST_BYTES = 2**28


def call_key(call: Call) -> object:
    return tuple((turn.before, turn.seed, turn.progress, turn.transcript or turn.completion) for turn in call.turns)


class DiskCache:
    """An error is never kept, so the next try asks again."""

    def __init__(self, lab: BaseLab, term: int) -> None:
        self._lab, self._term = lab, _identity(lab, term)
        self._store = _store(user_cache_path("rewardlab") / f"scores-{FORMAT}")

    def get(self, call: Call, repeat: int) -> list[Value] | None:
        stored = self._store.get(self._key(call, repeat))
        return None if stored is None else list(json.loads(stored))

    def put(self, call: Call, repeat: int, values: Sequence[Value]) -> None:
        if not any(isinstance(value, Failure) for value in values):
            self._store.set(self._key(call, repeat), json.dumps(values))
            self._store.add(self._term, "")

    def is_used(self) -> bool:
        """Whether this term has had values here, and so is known to be costly."""
        return self._term in self._store

    def _key(self, call: Call, repeat: int) -> str:
        encode = self._lab.domain.encode
        given = [
            (encode(turn.before), turn.seed, turn.progress, as_data(turn.transcript or turn.completion))
            for turn in call.turns
        ]
        return _digest([self._term, repeat, given])


@lru_cache(maxsize=32)
def _identity(lab: BaseLab, term: int) -> str:
    options = lab.recipe.rewards[lab.labels[term]].options
    files = {
        name: value.stat().st_mtime_ns for name, value in options.items() if isinstance(value, Path) and value.exists()
    }
    toolbox = lab.domain.toolbox
    code = lab.rewards[term].source_code + (code_of(toolbox.factory) if toolbox and toolbox.factory else "")
    return _digest([code, options, files, dict(lab.recipe.prompt), format_of(lab.domain)])


def _digest(data: Any) -> str:
    return hashlib.sha256(json.dumps(data, default=repr).encode()).hexdigest()


@cache
def _store(folder: Path) -> Any:
    from diskcache import Cache  # Few rewards are costly.

    return Cache(str(folder), size_limit=MOST_BYTES)
