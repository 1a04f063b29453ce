"""Several training processes, as Accelerate launches them. One process alone needs no torch here."""

import atexit
import os
from collections.abc import Callable
from datetime import timedelta
from functools import cache
from typing import Any, TypeVar

from rewardlab.base.errors import RewardlabError, UserError

Result = TypeVar("Result")

LONGEST_WAIT = timedelta(days=1)  # The others wait while the main process evaluates or plays, which can take hours.


def process_count() -> int:
    return int(os.getenv("WORLD_SIZE", "1"))


def on_main(work: Callable[[], Result]) -> Result:
    """Do `work` in the main process, and give its result or its error to all."""
    if process_count() == 1:
        return work()
    from accelerate.utils import broadcast_object_list

    box: list[Any] = [None]
    if _joined().is_main_process:
        try:
            box[0] = work()
        except RewardlabError as error:
            box[0] = error
    result: Result = broadcast_object_list(box)[0]
    if isinstance(result, RewardlabError):
        raise result
    return result


@cache
def _joined() -> Any:
    import torch
    from accelerate import PartialState

    if "true" in (os.getenv("ACCELERATE_USE_FSDP"), os.getenv("ACCELERATE_USE_DEEPSPEED")):
        raise UserError("each process must hold the whole model: launch without FSDP and DeepSpeed.")
    state = PartialState(cpu=not torch.cuda.is_available(), timeout=LONGEST_WAIT)
    atexit.register(state.destroy_process_group)
    return state
