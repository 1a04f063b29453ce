"""The built-in learners. They load by entry point, as any other would, and import numba or torch only once started."""

from collections.abc import Callable
from typing import Any

from rewardlab import hookimpl
from rewardlab_plugins.learners.seeing import Conv, Dinov2, Jepa
from rewardlab_plugins.learners.table import Table


@hookimpl
def rewardlab_learners() -> dict[str, Callable[..., Any]]:
    return {"table": Table, "conv": Conv, "dinov2": Dinov2, "jepa": Jepa}
