"""Lay out a batch's tokens as a tree, so that a prefix that several sequences share is computed once.

A node keeps its position and attends to just what it would in its own sequence, so its output is the same. The
prompts' common start comes first, then the distinct cells under `model.cells_apart`, and then a tree for each prompt:
the rest of that prompt, and its replies, which branch where they differ.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import accumulate, chain
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from rewardlab.models.plain import Tokens
from rewardlab.models.prompt_cache import IMAGE, Encoded
from rewardlab.processes.pool import chunked

Indices = NDArray[np.int64]
NONE = -1  # Pads a row of nodes, and is the parent of a root.
CELLS_A_ROW = 16


@dataclass(frozen=True)
class Block:
    """A batch of rows for attention. `visible[row, query, key]` says whether a query may attend to a key."""

    queries: Indices
    keys: Indices
    visible: NDArray[np.bool_]

    @classmethod
    def of(cls, context: Indices, nodes: Indices, parents: Indices) -> Self:
        """Build a block in which each node attends to its row's context, its ancestors and itself."""
        rows, width = nodes.shape
        lineage = np.zeros((rows, width + 1, width), np.bool_)  # A root's parent is the spare last entry.
        for column in range(width):
            lineage[:, column] = lineage[np.arange(rows), parents[:, column]]
            lineage[:, column, column] = True
        around = np.broadcast_to((context != NONE)[:, None], (rows, width, context.shape[1]))
        return cls(nodes, np.hstack([context, nodes]), np.concatenate([around, lineage[:, :-1]], 2))

    def from_column(self, first: Indices) -> "Block":
        """Return the block without each row's queries before the column `first`."""
        counts = (self.queries != NONE).sum(1) - first
        offsets, rows = np.arange(counts.max()), np.arange(len(first))[:, None]
        columns = np.minimum(first[:, None] + offsets, self.queries.shape[1] - 1)
        queries = np.where(offsets < counts[:, None], self.queries[rows, columns], NONE)
        return Block(queries, self.keys, self.visible[rows, columns])


@dataclass(frozen=True)
class Layout:
    """Read in order, the queries of `blocks` are all the nodes, and those of `outputs` are the nodes that predict.

    `positions` has one row, or three under Qwen's rotary scheme. `cells` are the keys of the distinct cells, and
    `predictors` has, for each prompt and each of its replies, the output that predicts each token.
    """

    tokens: Indices
    positions: Indices
    blocks: list[Block]
    outputs: Block
    cells: list[int] = field(default_factory=list)
    predictors: list[list[list[int]]] = field(default_factory=list)


class _Tree:
    """The end of a prompt, and its replies."""

    def __init__(self, prompt: Encoded, first: int, replies: Sequence[Tokens], stride: int) -> None:
        self.tokens = prompt.tokens[first:]
        self.end = len(self.tokens) - 1
        self.parents = list(range(NONE, self.end))
        self._children: dict[tuple[int, int], int] = {}
        self._depths = [0]
        self.paths = [self._grow(reply[:-1]) for reply in replies]
        self.positions = prompt.positions[:, first:]
        if self._children:
            later = prompt.positions.max() + stride * np.array(self._depths[1:])
            self.positions = np.hstack([self.positions, np.tile(later, (len(self.positions), 1))])

    def _grow(self, tokens: Tokens) -> list[int]:
        """Add a reply's tokens to the prefix tree, and return its nodes. Node 0 is the end of the prompt."""
        path = [0]
        for token in tokens:
            child = self._children.setdefault((path[-1], token), len(self._depths))
            if child == len(self._depths):
                self.tokens.append(token)
                self.parents.append(self.end + path[-1])
                self._depths.append(len(path))
            path.append(child)
        return path


def lay_out(
    prompts: Sequence[Encoded], replies: Sequence[Sequence[Tokens]], *, cells_apart: bool, stride: int, unit: int
) -> Layout:
    """Arrange prompts and their replies as prefix trees, so that shared tokens are computed once.

    Rows are padded to `unit`.
    """
    start = _common_start(prompts)
    tokens, positions = [prompts[0].tokens[:start]], [prompts[0].positions[:, :start]]
    opening = np.arange(start)[None]
    blocks = [Block.of(opening[:, :0], opening, opening - 1)] if start else []
    context, cells, first = opening.repeat(len(prompts), 0), list[int](), start
    if cells_apart:
        cells, places, own_cells = _distinct_cells(prompts)
        tokens.append([IMAGE] * len(cells))
        positions.append(prompts[0].positions[:, start + places])
        nodes = _padded(list(chunked(range(start, start + len(cells)), CELLS_A_ROW)))
        blocks.append(Block.of(opening.repeat(len(nodes), 0), nodes, np.full_like(nodes, NONE)))
        context, first = np.hstack([context, start + own_cells]), start + own_cells.shape[1]

    trees = [_Tree(prompt, first, own, stride) for prompt, own in zip(prompts, replies, strict=True)]
    sizes = [len(tree.tokens) for tree in trees]
    roots = accumulate(sizes, initial=start + len(cells))
    nodes = _padded([range(root, root + size) for root, size in zip(roots, sizes, strict=False)], unit)
    blocks.append(Block.of(context, nodes, _padded([tree.parents for tree in trees], unit)))
    offsets = accumulate((len(tree.tokens) - tree.end for tree in trees), initial=0)
    return Layout(
        tokens=np.fromiter(chain(*tokens, *(tree.tokens for tree in trees)), np.int64),
        positions=np.concatenate(positions + [tree.positions for tree in trees], 1),
        blocks=blocks,
        outputs=blocks[-1].from_column(np.array([tree.end for tree in trees])),
        cells=cells,
        predictors=[
            [[offset + node for node in path] for path in tree.paths]
            for tree, offset in zip(trees, offsets, strict=False)
        ],
    )


def next_tokens(tokens: Tokens, positions: Indices, keys: Indices, earlier: int) -> Layout:
    """Lay out one step of generation, with one new node for each row of `keys`.

    New nodes are numbered from `earlier`.
    """
    nodes = np.arange(len(tokens))[:, None]
    keys = np.hstack([keys, earlier + nodes])
    block = Block(nodes, keys, (keys != NONE)[:, None])
    return Layout(np.array(tokens), positions, [block], block)


def _common_start(prompts: Sequence[Encoded]) -> int:
    """Find the tokens that all prompts start with. They end before any image, and before each prompt's last token."""
    lowest, highest = min(each.tokens for each in prompts), max(each.tokens for each in prompts)
    most = min(len(each.tokens) for each in prompts) - 1
    return next((at for at in range(most) if lowest[at] != highest[at] or lowest[at] == IMAGE), most)


def _distinct_cells(prompts: Sequence[Encoded]) -> tuple[list[int], Indices, Indices]:
    """List the distinct image cells of a batch: their keys, their positions, and which of them each prompt has."""
    numbers: dict[int, int] = {}
    own = np.array([[numbers.setdefault(key, len(numbers)) for key in prompt.cells] for prompt in prompts])
    places = np.empty(len(numbers), np.int64)
    places[own] = np.arange(own.shape[1])
    return list(numbers), places, own


def _padded(rows: Sequence[Sequence[Any]], unit: int = 1) -> Indices:
    lengths = np.array([len(row) for row in rows])
    padded = np.full((len(rows), -(-lengths.max() // unit) * unit), NONE)
    padded[np.arange(padded.shape[1]) < lengths[:, None]] = list(chain.from_iterable(rows))
    return padded
