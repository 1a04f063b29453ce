"""Kaggle's log of a notebook, which wraps each piece of the console's output in JSON."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress

from rewardlab.diagnosis.metrics.text import Text

_DATA = re.compile(r'"data": *("(?:[^"\\\n]++|\\.)*+")')


def unwrapped(text: Text) -> Text:
    """Extract the console's output from Kaggle's JSON log. Any other text is returned as it is."""

    def blocks() -> Iterator[str]:
        rest = ""
        for block in text.blocks():
            lines, _, rest = "".join([rest, *_pieces(block)]).replace("\r", "\n").rpartition("\n")
            yield f"{lines}\n"
        yield rest

    return Text(text.name, blocks) if '"stream_name"' in text.head[:200] else text


def _pieces(block: str) -> Iterator[str]:
    for quoted in _DATA.findall(block):
        with suppress(ValueError):
            yield json.loads(quoted)
