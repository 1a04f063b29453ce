"""run.sqlite: every training completion, and facts about the run."""

import json
import sqlite3
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, Self

from rewardlab.base.errors import UserError
from rewardlab.base.files import check_format, replacing
from rewardlab.runlog import schema
from rewardlab.runlog.rows import Row
from rewardlab.runlog.writer import MoveWriter

_NEW_IN_2 = ("progress", "credit")


class RunLog:
    def __init__(self, path: Path) -> None:
        """Open an existing log. Readers of a run in progress and its writer wait for each other."""
        try:
            # Writable if it can be, since only then does SQLite recover from a kill in mid-write.
            self._db = sqlite3.connect(f"{path.resolve().as_uri()}?mode=rw", uri=True, timeout=120)
            self._db.row_factory = sqlite3.Row
            self._format = self._db.execute("PRAGMA user_version").fetchone()[0]
            check_format(path, self._format, schema.FORMAT)
            self._db.execute("SELECT count(*) FROM facts")
        except sqlite3.DatabaseError as error:
            raise UserError(f"{path}: not a run's log, or a damaged one: {error}.") from None
        self._writer = MoveWriter(self._db)

    @classmethod
    def create(cls, path: Path) -> Self:
        with replacing(path) as draft:
            draft.unlink(missing_ok=True)
            database = sqlite3.connect(draft)
            database.executescript(";".join(["BEGIN", schema.FACTS, *schema.MOVES, "COMMIT"]))
            database.close()
        return cls(path)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._db.close()

    def upgrade(self) -> None:
        """Convert a log of an older format, in one transaction, so that a resumed run can add to it."""
        if self._format == schema.FORMAT:
            return
        with self._db:
            for statement in ("BEGIN", "ALTER TABLE moves RENAME TO old_moves", *schema.MOVES):
                self._db.execute(statement)
            for [step] in self.query("SELECT DISTINCT step FROM old_moves ORDER BY step"):
                moves = self.query("SELECT * FROM old_moves WHERE step = ? ORDER BY id", step)
                self._writer.write([{"progress": 0.0, "copies": 1} | dict(move) for move in moves])
            self._db.execute("DROP TABLE old_moves")
        self._format = schema.FORMAT

    def fact(self, name: str) -> Any:
        rows = self.query("SELECT value FROM facts WHERE name = ?", name)
        return json.loads(rows[0]["value"]) if rows else None

    def set_fact(self, name: str, value: object) -> None:
        with self._db:
            self._db.execute("INSERT OR REPLACE INTO facts VALUES (?, ?)", (name, json.dumps(value)))

    def add(self, rows: Sequence[Row]) -> None:
        """Log rows that have the columns of `moves`, except `id`.

        A row's `copies` says how many equal replies it stands for.
        """
        writer, self._writer = self._writer, MoveWriter(self._db)  # If the write fails, its memory goes with it.
        with self._db:
            writer.write(rows)
        self._writer = writer

    def drop_after(self, step: int) -> None:
        """Forget the moves that a resumed run will make again."""
        with self._db:
            [[first]] = self.query("SELECT min(first) FROM batches WHERE step > ?", step)
            self._db.execute("DELETE FROM groups WHERE id >= (SELECT group_id FROM replies WHERE id = ?)", (first,))
            self._db.execute("DELETE FROM replies WHERE id >= ?", (first,))
            self._db.execute("DELETE FROM batches WHERE step > ?", (step,))

    def query(self, sql: str, *parameters: object) -> list[sqlite3.Row]:
        return self._db.execute(sql, parameters).fetchall()

    def steps(self) -> list[int]:
        """List the steps for which moves were logged."""
        table = "batches" if self._format >= 3 else "moves"
        return [step for [step] in self.query(f"SELECT DISTINCT step FROM {table} ORDER BY step")]

    def moves_at(self, step: int, columns: Sequence[str]) -> list[sqlite3.Row]:
        chosen = (f"0.0 AS {name}" if self._format == 1 and name in _NEW_IN_2 else name for name in columns)
        return self.query(f"SELECT {', '.join(chosen)} FROM moves WHERE step = ? ORDER BY id", step)

    def moves(self) -> Iterator[sqlite3.Row]:
        """Yield every move in order. It reads one step at a time, so that a running training never waits for it."""
        for step in self.steps():
            yield from self.moves_at(step, ["*", *(_NEW_IN_2 if self._format == 1 else ())])
