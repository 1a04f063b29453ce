"""Training on a task with tools. TRL runs the conversation, on the user's own environment objects."""

from collections.abc import Callable
from typing import Any

from rewardlab.api.toolbox import Toolbox, reset
from rewardlab.api.transcript import Transcript
from rewardlab.models.model import LanguageModel
from rewardlab.runlog import RunFolder
from rewardlab.training.feed import Feed
from rewardlab.training.generation import Drawn
from rewardlab.training.recorder import Recorder
from rewardlab.training.trainer import Row, StockTrainer


class ToolTrainer(StockTrainer):
    def __init__(self, model: LanguageModel, feed: Feed, folder: RunFolder, recorder: Recorder) -> None:
        assert model.lab.domain.toolbox
        self._toolbox: Toolbox = model.lab.domain.toolbox
        factory = self._new_environment if self._toolbox.factory else None
        super().__init__(
            model, feed, folder, recorder, tools=list(self._toolbox.functions), environment_factory=factory
        )
        self.max_tool_calling_iterations = self._toolbox.most_rounds
        # TRL has added the environment's reward, which is one of the recipe's terms already.
        for listed in (self.reward_funcs, self.reward_func_names, self.reward_processing_classes):
            del listed[len(self.lab.labels) :]

    def _new_environment(self) -> Any:
        """Make an environment whose `reset` gets the problem's real columns.

        TRL's dataset here holds only a group's number.
        """
        environment = self._toolbox.new_environment()
        own_reset: Callable[..., Any] = environment.reset

        def reset_to_the_groups_problem(*arguments: Any, **row: Any) -> Any:
            if row.keys() != {"group", "prompt"}:  # One of its own tools starts over.
                return own_reset(*arguments, **row)
            return reset(own_reset, self.samples[row["group"]].state, self.feed.luck(row["group"]))

        environment.reset = reset_to_the_groups_problem
        return environment

    def _as_scored(self, inputs: list[Row], completions: Any, tokens: list[list[int]]) -> list[Drawn]:
        environments = self.environments or [None] * len(inputs)
        return [
            Drawn(row["group"], [tuple(reply)], transcripts=[Transcript.of(messages, self.codec.prefill, environment)])
            for row, messages, reply, environment in zip(inputs, completions, tokens, environments, strict=True)
        ]
