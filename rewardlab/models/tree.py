"""Sequences laid out as a tree, so that what they begin with in common is computed once.

Each node attends to its ancestors alone and keeps its position, so its output is the same as in any
sequence that passes through it. Unlike a shared key-value cache, this survives activation checkpointing.
"""

from collections.abc import Hashable, Iterable

import numpy as np
from numpy.typing import NDArray

ROOT = -1


class Tree:
    def __init__(self) -> None:
        self.parents: list[int] = []
        self._children: dict[tuple[int, Hashable], int] = {}

    def __len__(self) -> int:
        return len(self.parents)

    def extend(self, node: int, keys: Iterable[Hashable]) -> list[int]:
        """The nodes along `keys` below `node`, made where they are missing."""
        path = []
        for key in keys:
            child = self._children.setdefault((node, key), len(self.parents))
            if child == len(self.parents):
                self.parents.append(node)
            path.append(node := child)
        return path

    def visibility(self, size: int) -> NDArray[np.bool_]:
        """Who attends to whom, padded to `size` with nodes that see only themselves."""
        visible = np.eye(size, dtype=np.bool_)
        for node, parent in enumerate(self.parents):
            if parent != ROOT:
                visible[node] |= visible[parent]
        return visible
