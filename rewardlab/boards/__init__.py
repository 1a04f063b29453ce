"""The boards or problems that a recipe trains and tests on."""

from rewardlab.boards.domains import make_boards, measure_held_out
from rewardlab.boards.export import write_dataset
from rewardlab.rollout.samples import Boards, Sample

__all__ = ["Boards", "Sample", "make_boards", "measure_held_out", "write_dataset"]
