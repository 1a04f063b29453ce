"""Write rows of moves into the log's tables."""

import sqlite3
from collections.abc import Sequence
from itertools import groupby
from operator import itemgetter
from typing import Any

from rewardlab.runlog.rows import Row
from rewardlab.runlog.schema import CUT, LAST_VALUE, PIECES

REMEMBERED_CHARACTERS = 20_000_000
_OUTCOME = itemgetter("completion", "tokens", "action", "legal", "error", "game_over", "stats")


class _Ids(dict[Any, int]):
    """The id of each value in a table, which gains the value on first sight. One that was forgotten is stored again."""

    def __init__(self, database: sqlite3.Connection, table: str) -> None:
        self._database, self._table, self._characters = database, table, 0

    def __missing__(self, value: Any) -> int:
        if self._characters > REMEMBERED_CHARACTERS:
            self.clear()
            self._characters = 0
        row = value if isinstance(value, tuple) else (value,)
        self._characters += len(row[0]) + 100
        cursor = self._database.execute(f"INSERT INTO {self._table} VALUES (NULL{', ?' * len(row)})", row)
        self[value] = number = int(cursor.lastrowid or 0)
        return number


class MoveWriter:
    """A writer of moves to the log. It caches the ids that it has stored, so discard it if a transaction fails."""

    def __init__(self, database: sqlite3.Connection) -> None:
        self._database, self._texts, self._outcomes = database, _Ids(database, "texts"), _Ids(database, "outcomes")

    def write(self, rows: Sequence[Row]) -> None:
        [[number]] = self._database.execute(
            "SELECT ifnull((SELECT id + copies FROM replies ORDER BY id DESC LIMIT 1), 1)"
        )
        batches, groups, replies = [], {}, []
        for (step, progress), members in groupby(rows, itemgetter("step", "progress")):
            first = number
            for row in members:
                if (group := row["group_id"]) not in groups:
                    groups[group] = group, row["level"], row["seed"], *self._pieces(row["state"])
                replies.append((number, *self._reply(row)))
                if "messages" in row:  # A resumed run writes over what it dropped.
                    self._database.execute("REPLACE INTO transcripts VALUES (?, ?)", (number, row["messages"]))
                number += row["copies"]
            batches.append((step, progress, first, number - 1))
        for table, values in (("batches", batches), ("groups", list(groups.values())), ("replies", replies)):
            self._database.executemany(f"INSERT INTO {table} VALUES ({', '.join('?' * len(values[0]))})", values)

    def _reply(self, row: Row) -> tuple[Any, ...]:
        start, mark, end = row["rewards"].rpartition(LAST_VALUE)
        return (
            row["copies"],
            row["group_id"],
            self._outcomes[_OUTCOME(row)],
            *self._pieces(row["next_state"]),
            row["points"],
            self._texts[start + mark],
            end,
            None if row["weighted"] == row["rewards"] else row["weighted"],
            row["total"],
            row["advantage"],
            row.get("credit", 0),
        )

    def _pieces(self, state: str | None) -> list[int | None]:
        pieces = [] if state is None else state.split(CUT, PIECES - 1)
        return [*map(self._texts.__getitem__, pieces), *[None] * (PIECES - len(pieces))]
