"""Record the linear layers' outputs during generation, so that the training pass can reuse them.

The weights must not change in between. Then the pass computes the very nodes that generation did, in another order.
"""

from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor

from rewardlab.models.layout import NONE, Layout
from rewardlab.models.lora import is_fused
from rewardlab.models.plain import Tokens
from rewardlab.recipe.prompts import View

Project = Callable[[Any, Tensor], Tensor]


class Tape:
    """A record of the linear layers' outputs during generation, which the training pass then reuses."""

    def __init__(self) -> None:
        self.predictors: dict[View, dict[tuple[int, ...], list[int]]] = defaultdict(dict)
        self._outputs: dict[Any, list[Tensor]] = defaultdict(list)

    def record(self, projection: Any, inputs: Tensor) -> Tensor:
        outputs: Tensor = projection(inputs)
        if is_fused(projection):
            self._outputs[projection].append(outputs)
        return outputs

    def covers(self, replies: dict[View, list[Tokens]]) -> bool:
        return list(replies) == list(self.predictors) and all(
            set(map(tuple, own)) == self.predictors[view].keys() for view, own in replies.items()
        )

    def replay(self, layout: Layout, replies: dict[View, list[Tokens]]) -> Project:
        """Return a function that gives each linear layer's recorded outputs, for one training pass on these replies."""
        trails = [self.predictors[view][tuple(reply)] for view, own in replies.items() for reply in own]
        orders = {len(order): torch.from_numpy(order) for order in _orders(layout, trails)}

        def project(projection: Any, inputs: Tensor) -> Tensor:
            if projection not in self._outputs:
                return projection(inputs)  # type: ignore[no-any-return]
            known = torch.cat(self._outputs.pop(projection)).index_select(0, orders[len(inputs)].to(inputs.device))
            return projection(inputs, known)  # type: ignore[no-any-return]

        return project


def _orders(layout: Layout, trails: Sequence[list[int]]) -> tuple[Any, Any]:
    """Map each node and each output of the training layout to its position in the order of generation."""
    predicting = layout.outputs.queries[layout.outputs.queries != NONE]
    outputs, prompts = np.empty(len(predicting), np.int64), len(layout.predictors)
    outputs[np.concatenate([path for paths in layout.predictors for path in paths])] = np.concatenate(trails)
    nodes, in_reply = np.full(len(layout.tokens), NONE), outputs >= prompts
    prompt_nodes = len(nodes) - in_reply.sum()
    nodes[predicting[in_reply]] = prompt_nodes + outputs[in_reply] - prompts
    nodes[nodes == NONE] = np.arange(prompt_nodes)
    return nodes, outputs
