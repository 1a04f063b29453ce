"""The boards that a recipe trains and tests on."""

from rewardlab.boards.export import write_dataset
from rewardlab.boards.held_out import measure_held_out
from rewardlab.boards.pipeline import Boards, make_boards
from rewardlab.boards.samples import Sample

__all__ = ["Boards", "Sample", "make_boards", "measure_held_out", "write_dataset"]
