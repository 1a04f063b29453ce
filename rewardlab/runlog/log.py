"""run.sqlite: one row for each training completion, and facts about the run."""

import json
import sqlite3
from collections.abc import Iterator, Sequence
from operator import itemgetter
from pathlib import Path
from typing import Any, Self

from rewardlab.api.game import Game
from rewardlab.api.turn import Turn
from rewardlab.errors import UserError
from rewardlab.files import check_format, replacing
from rewardlab.recipe import BaseLab
from rewardlab.scoring import Scores
from rewardlab.scoring.groups import with_none

FORMAT = 2
_NEW_IN_2 = ("progress", "credit")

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
    advantage REAL NOT NULL,
    progress REAL NOT NULL DEFAULT 0,
    credit REAL NOT NULL DEFAULT 0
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
            self._format = self._db.execute("PRAGMA user_version").fetchone()[0]
            check_format(path, self._format, FORMAT)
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

    def upgrade(self) -> None:
        """Before writing to an older log. Format 1 had no progress or credit, which is as if both were 0."""
        if self._format == 1:
            self._db.executescript(
                "BEGIN; ALTER TABLE moves ADD COLUMN progress REAL NOT NULL DEFAULT 0; "
                "ALTER TABLE moves ADD COLUMN credit REAL NOT NULL DEFAULT 0; PRAGMA user_version = 2; COMMIT;"
            )
            self._format = 2

    def fact(self, name: str) -> Any:
        rows = self.query("SELECT value FROM facts WHERE name = ?", name)
        return json.loads(rows[0]["value"]) if rows else None

    def set_fact(self, name: str, value: object) -> None:
        with self._db:
            self._db.execute("INSERT OR REPLACE INTO facts VALUES (?, ?)", (name, json.dumps(value)))

    def add(self, rows: Sequence[dict[str, Any]]) -> None:
        names = list(rows[0])
        with self._db:
            statement = f"INSERT INTO moves ({', '.join(names)}) VALUES ({', '.join('?' * len(names))})"
            self._db.executemany(statement, map(itemgetter(*names), rows))

    def drop_after(self, step: int) -> None:
        """Forget the moves that a resumed run will make again."""
        with self._db:
            self._db.execute("DELETE FROM moves WHERE step > ?", (step,))

    def query(self, sql: str, *parameters: object) -> list[sqlite3.Row]:
        return self._db.execute(sql, parameters).fetchall()

    def moves_at(self, step: int, columns: Sequence[str]) -> list[sqlite3.Row]:
        chosen = (f"0.0 AS {name}" if self._format == 1 and name in _NEW_IN_2 else name for name in columns)
        return self.query(f"SELECT {', '.join(chosen)} FROM moves WHERE step = ? ORDER BY id", step)

    def moves(self) -> Iterator[sqlite3.Row]:
        """Every move in order, read in pages so that a run in progress is never kept waiting."""
        last, columns = 0, "*, 0.0 AS progress, 0.0 AS credit" if self._format == 1 else "*"
        while page := self.query(f"SELECT {columns} FROM moves WHERE id > ? ORDER BY id LIMIT 2000", last):
            yield from page
            last = page[-1]["id"]


def move_rows(lab: BaseLab, scores: Scores) -> list[dict[str, Any]]:
    """The columns that scoring decides, for each reply. Replies that are equal, and were paid alike, share the work."""
    known: dict[object, dict[str, Any]] = {}
    rows = []
    for (turn, raw, total), weighted in zip(
        scores.plain(lab.labels), with_none(scores.raw * scores.weights), strict=True
    ):
        if (key := (id(turn), *raw.values())) not in known:
            known[key] = _turn_columns(lab.game, turn) | {
                "rewards": json.dumps(raw),
                "weighted": json.dumps(dict(zip(lab.labels, weighted, strict=True))),
                "total": total,
            }
        rows.append(known[key])
    return rows


def _turn_columns(game: Game[Any], turn: Turn[Any]) -> dict[str, Any]:
    legal = turn.after is not None
    last = turn.after if legal else turn.before
    return {
        "state": json.dumps(game.encode(turn.before)),
        "seed": turn.seed,
        "progress": turn.progress,
        "completion": turn.completion,
        "action": turn.action,
        "legal": legal,
        "error": None if legal else "no action" if turn.action is None else "illegal move",
        "next_state": json.dumps(game.encode(last)) if legal else None,
        "points": float(turn.points),
        "game_over": not game.legal(last),
        "stats": json.dumps({name: float(value) for name, value in game.stats(last).items()}),
    }
