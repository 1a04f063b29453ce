"""Our subclass of TRL's trainer. Only it and `choice.py` override TRL's private methods.

The dataset holds only the numbers of the groups to come. Boards are looked up when a batch is
generated, so they can come from the model's own play, and no image is loaded for a pass that reuses replies.
"""

import gc
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from importlib import import_module
from pathlib import Path
from typing import Any

import torch
from accelerate.utils import gather_object
from datasets import Dataset
from torch import Tensor
from torch.nn.functional import pad
from transformers import PrinterCallback
from trl import GRPOTrainer
from trl.trainer.utils import split_tensor_dict

from rewardlab.api.luck import luck
from rewardlab.models.model import LanguageModel
from rewardlab.processes.pool import YOUNG_OBJECTS
from rewardlab.recipe.prompts import View
from rewardlab.runlog import RunFolder
from rewardlab.scoring import weights_at
from rewardlab.scoring.advantages import progress_at
from rewardlab.training.batching import Batching
from rewardlab.training.continual import LoraRenewal
from rewardlab.training.feed import Feed
from rewardlab.training.generation import Drawn, ScoredBatch, equal_together, score_generation
from rewardlab.training.processes import on_main, own_share, process_count
from rewardlab.training.recorder import Recorder
from rewardlab.training.settings import own_optimizer, trl_config

Row = dict[str, Any]


class StockTrainer(GRPOTrainer):  # type: ignore[misc]
    """A trainer that uses TRL's own generation and forward pass, on the recipe's boards and rewards.

    In the main process, `recorder` gets the log's `rows` for each generation batch, from all processes.
    """

    scored: ScoredBatch
    rows: list[Row]

    def __init__(self, model: LanguageModel, feed: Feed, folder: RunFolder, recorder: Recorder, **tools: Any) -> None:
        self.language_model, self.codec, self.lab = model, model.codec, model.lab
        self.feed, self.folder, self.recorder = feed, folder, recorder
        self.batching = Batching(self.lab.recipe.train, process_count())
        placeholder = [{"role": "user", "content": ""}]  # Tells TRL that the prompts are conversations.
        config = trl_config(self.lab.recipe, folder.checkpoints)
        config._n_gpu = min(config.n_gpu, 1)  # A process that sees several GPUs uses one, as TRL refuses DataParallel.
        adapter = {weight: weight.data for weight in model.network.parameters() if weight.requires_grad}
        super().__init__(
            model=model.network,
            processing_class=self.codec.processor,
            reward_funcs=[self._reward_function(term) for term in range(len(self.lab.labels))],
            args=config,
            train_dataset=Dataset.from_dict({"prompt": [placeholder]}),
            **tools,
        )
        for weight, exact in adapter.items():  # TRL casts a 4-bit model's to bfloat16, where most updates round away.
            weight.data = exact
        self.train_dataset = range(self.batching.groups_in(self.lab.recipe.train.steps))
        self.optimizer_cls_and_kwargs = own_optimizer(self.lab.recipe.train)
        self.remove_callback(PrinterCallback)
        self.renewal = LoraRenewal(model, self.accelerator) if self.lab.recipe.continual.rate else None
        if self.renewal:
            self.add_callback(self.renewal)

    def restore(self, checkpoint: Path) -> None:
        """Restore what a checkpoint holds besides TRL's own state, such as the pool of games."""
        self.feed.restore(checkpoint)
        if self.renewal:
            self.renewal.restore(checkpoint)

    def train(self, *arguments: Any, **options: Any) -> Any:
        with ExitStack() as afterwards:
            gc.freeze()  # Full collections would walk the libraries' million objects every few steps.
            afterwards.callback(gc.unfreeze)
            afterwards.callback(gc.set_threshold, *gc.get_threshold())
            gc.set_threshold(YOUNG_OBJECTS)
            if "wandb" in self.args.report_to and (wandb := import_module("wandb")).run is None:
                afterwards.callback(wandb.finish)  # Or a notebook's next run would go on with this one's curves.
            return super().train(*arguments, **options)

    def _send_telemetry(self) -> None:
        """Send nothing, even if the Hub's client was imported before its switch was set."""

    def _reward_function(self, term: int) -> Callable[..., list[float]]:
        def reward(**_: object) -> list[float]:
            return list(self.scored.raw[self._own_rows, term].tolist())

        reward.__name__ = self.lab.labels[term]
        return reward

    def _prompt(self, group: int, view: View) -> Any:
        return self.codec.chat(view)

    def _generate_and_score_completions(self, groups: list[int]) -> Row:
        self._begin_batch(groups)
        prompts = {group: self._prompt(group, self.samples[group].view) for group in dict.fromkeys(groups)}
        batch: Row = super()._generate_and_score_completions([{"group": g, "prompt": prompts[g]} for g in groups])
        return batch

    def _begin_batch(self, groups: list[int]) -> None:
        """Prepare for a new batch. `groups` gives the group of each reply that this process will generate."""
        step, size = self.state.global_step, self.batching.groups_per_generation
        process, first = self.accelerator.process_index, groups[0] - groups[0] % size
        self._own_rows = slice(process * len(groups), (process + 1) * len(groups))
        needed = sorted({*groups, *own_share(range(first, first + size))})  # To draw replies for, and to score.
        self.samples = {group: self.feed.sample(group, step) for group in needed}
        # Seeded by the batch, so that a resumed run draws what an unbroken one did.
        torch.manual_seed(luck(self.lab.recipe.seed, "sampling", groups[0], process))

    def _calculate_rewards(self, inputs: list[Row], prompts: Any, completions: Any, tokens: list[list[int]]) -> Any:
        self._score(self._as_scored(inputs, completions, tokens))
        return super()._calculate_rewards(inputs, prompts, completions, tokens)

    def _as_scored(self, inputs: list[Row], completions: Any, tokens: list[list[int]]) -> list[Drawn]:
        """Decode the replies from their tokens, since TRL's `completions` can lack tags that the template or tokenizer
        removed.
        """
        return [Drawn(row["group"], [tuple(reply)]) for row, reply in zip(inputs, tokens, strict=True)]

    def _score(self, own: list[Drawn]) -> None:
        """Gather and score all processes' replies, since a group can span several. The main process logs them."""
        step = self.state.global_step
        progress = progress_at(step, self.lab.recipe.train.steps)
        self.scored, self.rows = score_generation(self.feed, self.samples, gather_object(own), progress, self.state)
        for row in self.rows:
            row["step"] = step + 1
        on_main(lambda: self.recorder.add(self.rows))
        for name, value in self.scored.metrics:
            self._log_metric(name, value)
        for column, values in self.scored.extras.items():
            self._log_completion_extra(column, values[self._own_rows])
        self.reward_weights = torch.tensor(weights_at(self.lab.recipe, progress), dtype=torch.float32)
        self.feed.answered(self.scored.answers)

    def _save_checkpoint(self, model: Any, trial: Any) -> None:
        if self.state.global_step % self.batching.steps_per_cycle:
            return  # The last step, inside a generation batch: there is no resuming from here.
        self.recorder.flush()
        with self.folder.writing():
            super()._save_checkpoint(model, trial)
            self.accelerator.wait_for_everyone()
            if self.accelerator.is_main_process:
                checkpoint = self.folder.checkpoint(self.state.global_step)
                self.feed.save(checkpoint)
                for kept in (self.language_model.calibration, self.renewal):
                    if kept:
                        kept.save(checkpoint)
                self.folder.keep_checkpoint(self.state.global_step)


class SharedTrainer(StockTrainer):
    """A trainer that computes the tokens shared by a group's replies only once.

    It gives TRL a group's number as its prompt.
    """

    _step: int

    def _prompt(self, group: int, view: View) -> Any:
        return str(group)

    def _views(self, groups: Sequence[int]) -> list[View]:
        views = {group: self.samples[group].view for group in set(groups)}
        return [views[group] for group in groups]

    def _tokenize_prompts(self, prompts: list[str]) -> tuple[list[list[int]], None, Row]:
        return [[int(group)] for group in prompts], None, {}

    def _generate_single_turn(self, prompt_ids: list[list[int]], *_: Any) -> tuple[list[list[int]], None, None]:
        groups = [ids[0] for ids in prompt_ids]
        # Groups are neighbours already, so this moves a reply only within its own.
        drawn = equal_together(zip(groups, map(tuple, self._sample(self._views(groups))), strict=True))
        return [list(reply) for _, reply in drawn], None, None

    def _calculate_rewards(self, inputs: list[Row], prompts: Any, completions: Any, tokens: list[list[int]]) -> Any:
        if self.log_completions:  # The tokenizer alone can drop tags, and knows no phrase of `model.vocabulary`.
            completions[:] = map(self.codec.decode, tokens)
        return super()._calculate_rewards(inputs, prompts, completions, tokens)

    def _sample(self, views: list[View]) -> list[list[int]]:
        # Generation's products are kept for the next pass, if that takes all the replies and memory is not scarce.
        reuse = self.args.steps_per_generation == 1 and not self.model.get_decoder().layers[0].gradient_checkpointing
        return self.language_model.generate(views, to_train_on=reuse)

    def _prepare_inputs(self, generation_batch: Any) -> Any:
        """Split a generated batch into passes as TRL does, but without the shuffle that would scatter a group over
        them.
        """
        if self._step % self.batching.passes_per_cycle == 0:
            batch = self._generate_and_score_completions(generation_batch)
            self._buffered_inputs = split_tensor_dict(batch, self.args.steps_per_generation)
        return self._buffered_inputs[self._step % self.args.steps_per_generation]

    def _get_per_token_logps_and_entropies(
        self,
        model: Any,
        input_ids: Tensor,
        attention_mask: Tensor,
        keep: int,
        batch_size: int | None = None,
        **_: Any,
    ) -> tuple[Tensor, Tensor, None]:
        views = self._views(input_ids[:, -keep - 1].tolist())
        masks = attention_mask[:, -keep:]
        lengths = masks.sum(1).clamp(min=1).tolist()  # A truncated reply may be masked whole.
        replies = [row[:length] for row, length in zip(input_ids[:, -keep:].tolist(), lengths, strict=True)]
        size = batch_size or len(views)
        parts = [
            self.language_model.token_log_probs(model, views[at : at + size], replies[at : at + size])
            for at in range(0, len(views), size)
        ]
        log_probs, entropies = (
            torch.cat([pad(piece, (0, keep - piece.shape[1])) for piece in part]) * masks
            for part in zip(*parts, strict=True)
        )
        return log_probs, entropies, None
