"""Find the columns that a script has dropped from its rows. The right answer is often among them."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

from rewardlab.scripts.functions import DROPPED

Row = dict[str, Any]
KEY_LENGTH, TRIED_ON = 12, 8


def with_dropped_columns(rows: list[Row], raw_tables: Sequence[Sequence[Row]]) -> list[Row]:
    """Add what each row has lost, under a column that no reward is given.

    A row is matched to the raw one whose text it still holds, since scripts shuffle, filter and rebuild their rows.
    """
    for table in (table for table in raw_tables if table and table[0].keys() - rows[0].keys()):
        texts = [name for name, value in table[0].items() if isinstance(value, str)]
        for column in sorted(texts, key=lambda name: -len({str(row.get(name)) for row in table})):
            index = _Index(table, column)
            if sum(index.find(row) is not None for row in rows[:TRIED_ON]) > 0.7 * len(rows[:TRIED_ON]):
                return [row | {DROPPED: _lost(index.find(row) or {}, row)} for row in rows]
    return rows


def _lost(raw: Row, row: Row) -> Row:
    return {name: value for name, value in raw.items() if name not in row}


class _Index:
    """The raw rows by the end of one column's text. Texts of a dataset begin alike more often than they end alike."""

    def __init__(self, table: Sequence[Row], column: str) -> None:
        self._by_text = defaultdict[str, list[Row]](list)
        for row in table:
            self._by_text[str(row.get(column) or "").strip()].append(row)
        self._lengths = defaultdict[str, set[int]](set)
        for text in (text for text in self._by_text if len(text) >= KEY_LENGTH):
            self._lengths[text[-KEY_LENGTH:]].add(len(text))
        self._last_tail = 0

    def find(self, row: Row) -> Row | None:
        """Return the one raw row whose text is a cell of this row, or a part of its prompt."""
        cells = [value for value in row.values() if isinstance(value, str) and value in self._by_text]
        found = self._by_text.get(next(iter(cells), None) or self._in_prompt(row.get("prompt")) or "\0", [])
        return found[0] if found and found[0] == found[-1] else None

    def _in_prompt(self, prompt: Any) -> str | None:
        text = prompt if isinstance(prompt, str) else "\n".join(map(_text_of, prompt or ()))
        for tail in (self._last_tail, *range(len(text))):  # What follows the raw text is mostly the same.
            end = len(text) - tail
            for length in sorted(self._lengths.get(text[max(0, end - KEY_LENGTH) : end], ()), reverse=True):
                if length <= end and text[end - length : end] in self._by_text:
                    self._last_tail = tail
                    return text[end - length : end]
        return None


def _text_of(message: Any) -> str:
    content = message.get("content") if isinstance(message, dict) else message
    return "".join(str(part.get("text") or "") for part in content) if isinstance(content, list) else str(content)
