"""run.sqlite: one row for each training completion, and facts about the run."""

import json
import sqlite3
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, Self

from rewardlab.errors import UserError
from rewardlab.files import check_format, replacing
from rewardlab.recipe import Lab
from rewardlab.scoring import Scored

FORMAT = 1

_SCHEMA = f"""
CREATE TABLE facts (name TEXT PRIMARY KEY, value TEXT NOT NULL);
CREATE TABLE moves (
    id INTEGER PRIMARY KEY,
    step INTEGER NOT NULL,
    group_id INTEGER NOT NULL,
    state TEXT NOT NULL,
    level INTEGER NOT NULL,
    seed INTEGER NOT NULL,
    completion TEXT NOT NULL,
    tokens INTEGER NOT NULL,
    action TEXT,
    legal INTEGER NOT NULL,
    error TEXT,
    next_state TEXT,
    points REAL NOT NULL,
    game_over INTEGER NOT NULL,
    stats TEXT NOT NULL,
    rewards TEXT NOT NULL,
    weighted TEXT NOT NULL,
    total REAL,
    advantage REAL NOT NULL
);
CREATE INDEX moves_by_step ON moves (step);
PRAGMA user_version = {FORMAT};
"""


class RunLog:
    def __init__(self, path: Path) -> None:
        """Open an existing log. Readers of a run in progress and its writer wait for each other."""
        try:
            # Writable if it can be, since only then does SQLite recover from a kill in mid-write.
            self._db = sqlite3.connect(f"{path.resolve().as_uri()}?mode=rw", uri=True, timeout=120)
            self._db.row_factory = sqlite3.Row
            check_format(path, self._db.execute("PRAGMA user_version").fetchone()[0], FORMAT)
            self._db.execute("SELECT count(*) FROM facts")
        except sqlite3.DatabaseError as error:
            raise UserError(f"{path}: not a run's log, or a damaged one: {error}.") from None

    @classmethod
    def create(cls, path: Path) -> Self:
        with replacing(path) as draft:
            draft.unlink(missing_ok=True)
            database = sqlite3.connect(draft)
            database.executescript(_SCHEMA)
            database.close()
        return cls(path)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._db.close()

    def fact(self, name: str) -> Any:
        rows = self.query("SELECT value FROM facts WHERE name = ?", name)
        return json.loads(rows[0]["value"]) if rows else None

    def set_fact(self, name: str, value: object) -> None:
        with self._db:
            self._db.execute("INSERT OR REPLACE INTO facts VALUES (?, ?)", (name, json.dumps(value)))

    def add(self, rows: Sequence[dict[str, Any]]) -> None:
        names = list(rows[0])
        with self._db:
            self._db.executemany(f"INSERT INTO moves ({', '.join(names)}) VALUES (:{', :'.join(names)})", rows)

    def drop_after(self, step: int) -> None:
        """Forget the moves that a resumed run will make again."""
        with self._db:
            self._db.execute("DELETE FROM moves WHERE step > ?", (step,))

    def query(self, sql: str, *parameters: object) -> list[sqlite3.Row]:
        return self._db.execute(sql, parameters).fetchall()

    def moves(self) -> Iterator[sqlite3.Row]:
        """Every move in order, read in pages so that a run in progress is never kept waiting."""
        last = 0
        while page := self.query("SELECT * FROM moves WHERE id > ? ORDER BY id LIMIT 2000", last):
            yield from page
            last = page[-1]["id"]


def move_row(lab: Lab, scored: Scored) -> dict[str, Any]:
    """The columns that a scored turn decides."""
    turn, game = scored.turn, lab.game
    legal = turn.after is not None
    last = turn.after if legal else turn.before
    weighted = [None if raw is None else raw * weight for raw, weight in zip(scored.raw, lab.weights, strict=True)]
    return {
        "state": json.dumps(game.encode(turn.before)),
        "seed": turn.seed,
        "completion": turn.completion,
        "action": turn.action,
        "legal": legal,
        "error": None if legal else "no action" if turn.action is None else "illegal move",
        "next_state": json.dumps(game.encode(last)) if legal else None,
        "points": float(turn.points),
        "game_over": not game.legal(last),
        "stats": json.dumps({name: float(value) for name, value in game.stats(last).items()}),
        "rewards": json.dumps(dict(zip(lab.labels, scored.raw, strict=True))),
        "weighted": json.dumps(dict(zip(lab.labels, weighted, strict=True))),
        "total": scored.total,
    }
