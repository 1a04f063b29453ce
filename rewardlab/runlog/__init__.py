"""The run folder, and its SQLite log of moves."""

from rewardlab.runlog.folder import RunFolder
from rewardlab.runlog.log import RunLog, move_row

__all__ = ["RunFolder", "RunLog", "move_row"]
