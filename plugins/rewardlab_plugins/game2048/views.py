"""The board in its eight mirrors and rotations, and the features that rehearsal reads from them."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from rewardlab_plugins.game2048.board import ACTIONS, Board
from rewardlab_plugins.game2048.lines import GRID

_VIEWS = [np.rot90(grid, turns) for grid in (GRID, GRID.T) for turns in range(4)]
_ACTION_BY_STEP = {-4: "up", 4: "down", -1: "left", 1: "right"}


def _renaming(view: NDArray[np.int64]) -> dict[str, str]:
    """Map each action on a board to the same action on a mirrored or rotated view of that board."""
    cells = view.ravel()
    return {_ACTION_BY_STEP[cells[5 + step] - cells[5]]: name for step, name in _ACTION_BY_STEP.items()}


SYMMETRIES = [(view.ravel().tolist(), _renaming(view)) for view in _VIEWS]

# Rows, columns and squares. A mirror image supplies the lower half of the board.
_PATTERNS = np.array([*GRID[:2], *GRID.T, *(GRID[r : r + 2, c : c + 2].ravel() for r in range(2) for c in range(3))])
# Each action reads the two views in which it is "left", so that the four actions share what they learn.
_CELLS = np.array(
    [
        np.concatenate([np.array(cells)[_PATTERNS] for cells, names in SYMMETRIES if names[action] == "left"])
        for action in ACTIONS
    ]
)
_TABLE_OFFSETS = np.tile(np.arange(len(_PATTERNS)), 2) << 20


def features(boards: Sequence[Board]) -> NDArray[np.int64]:
    """Return an id for the tiles under each pattern of cells. No move is simulated."""
    cells = np.frombuffer(b"".join([board.exponents for board in boards]), np.uint8).reshape(-1, 16)
    wide = cells.astype(np.int64)
    ids: NDArray[np.int64] = _TABLE_OFFSETS + sum(wide[:, _CELLS[..., i]] << 5 * i for i in range(4))
    return ids
