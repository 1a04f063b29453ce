"""Every override of a private method of TRL. The loop, advantages, loss and checkpoints stay TRL's.

The dataset holds only the numbers of the groups to come. Boards are looked up when a batch is
generated, so they can come from the model's own play, and no image is loaded for a pass that reuses replies.
"""

from collections.abc import Callable, Sequence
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
from rewardlab.prompts import View
from rewardlab.runlog import RunFolder, move_row
from rewardlab.scoring import Scored, score
from rewardlab.training.feed import Feed
from rewardlab.training.policy import Policy, seed_sampling
from rewardlab.training.processes import process_count
from rewardlab.training.schedule import Schedule
from rewardlab.training.settings import trl_config

Row = dict[str, Any]
Recorder = Callable[[list[Row]], None]


def make_trainer(policy: Policy, feed: Feed, folder: RunFolder, record: Recorder) -> "StockTrainer":
    """`record` gets the log rows of each generation batch, from all processes, in the main one."""
    if policy.codec.choice:
        return ChoiceTrainer(policy, feed, folder, record)
    return (StockTrainer if policy.stock_reason else SharedTrainer)(policy, feed, folder, record)


class StockTrainer(GRPOTrainer):  # type: ignore[misc]
    """TRL's own generation and forward pass, on the recipe's boards and rewards."""

    def __init__(self, policy: Policy, feed: Feed, folder: RunFolder, record: Recorder) -> None:
        self.policy, self.lab = policy, policy.codec.lab
        self.feed, self.folder, self.record = feed, folder, record
        self.schedule = Schedule(self.lab.recipe.train, process_count())
        self.scored: list[Scored] = []
        self.lengths: list[int] = []
        groups = self.schedule.groups_in(self.lab.recipe.train.steps)
        placeholder = [{"role": "user", "content": ""}]  # Tells TRL that the prompts are conversations.
        config = trl_config(self.lab.recipe, folder.checkpoints)
        config._n_gpu = min(config.n_gpu, 1)  # A process that sees several GPUs uses one, as TRL refuses DataParallel.
        super().__init__(
            model=policy.model,
            processing_class=policy.codec.processor,
            reward_funcs=[self._reward_function(term) for term in range(len(self.lab.labels))],
            args=config,
            train_dataset=Dataset.from_dict({"group": range(groups), "prompt": [placeholder] * groups}),
        )
        self.remove_callback(PrinterCallback)

    def _send_telemetry(self) -> None:
        """Send nothing, even if the Hub's client was imported before its switch was set."""

    def _reward_function(self, term: int) -> Callable[..., list[float | None]]:
        def reward(**_: object) -> list[float | None]:
            return [scored.raw[term] for scored in self.scored]

        reward.__name__ = self.lab.labels[term]
        return reward

    def _prompt(self, group: int, view: View) -> Any:
        return self.policy.codec.chat(self.policy.codec.picture(view))

    def _generate_and_score_completions(self, inputs: list[Row]) -> Row:
        groups = [row["group"] for row in inputs]
        step = self.state.global_step
        self.samples = {group: self.feed.sample(group, step) for group in groups}
        prompts = {group: self._prompt(group, sample.view) for group, sample in self.samples.items()}
        # Seeded by the batch, so that a resumed run draws what an unbroken one did.
        seed_sampling(luck(self.lab.recipe.seed, "sampling", groups[0], self.accelerator.process_index))
        batch: Row = super()._generate_and_score_completions([{"group": g, "prompt": prompts[g]} for g in groups])
        details = zip(groups, self.scored, self.lengths, batch["advantages"].tolist(), strict=True)
        rows = [
            move_row(self.lab, scored)
            | {"step": step + 1, "group_id": group, "level": self.samples[group].level}
            | {"tokens": length, "advantage": advantage}
            for group, scored, length, advantage in details
        ]
        rows = gather_object(rows)
        if self.accelerator.is_main_process:
            self.record(rows)
        return batch

    def _calculate_rewards(self, inputs: list[Row], prompts: Any, completions: Any, tokens: list[list[int]]) -> Any:
        # From the tokens, since TRL's `completions` can lack tags that the template or tokenizer took.
        self.lengths = [len(reply) for reply in tokens]
        self.scored = [
            score(
                self.lab,
                self.samples[row["group"]].state,
                self.policy.codec.decode(reply),
                self.feed.luck(row["group"]),
            )
            for row, reply in zip(inputs, tokens, strict=True)
        ]
        return super()._calculate_rewards(inputs, prompts, completions, tokens)

    def _save_checkpoint(self, model: Any, trial: Any) -> None:
        if self.state.global_step % self.schedule.steps_per_cycle:
            return  # The last step, inside a generation batch: there is no resuming from here.
        with self.folder.writing():
            super()._save_checkpoint(model, trial)
            self.accelerator.wait_for_everyone()
            if self.accelerator.is_main_process:
                self.folder.keep_checkpoint(self.state.global_step)


class SharedTrainer(StockTrainer):
    """Generation and log-probabilities through the policy. To TRL, a prompt is its group's number."""

    _step: int

    def _prompt(self, group: int, view: View) -> Any:
        return str(group)

    def _views(self, groups: Sequence[int]) -> list[View]:
        return [self.samples[group].view for group in groups]

    def _tokenize_prompts(self, prompts: list[str]) -> tuple[list[list[int]], None, Row]:
        return [[int(group)] for group in prompts], None, {}

    def _generate_single_turn(self, prompt_ids: list[list[int]], *_: Any) -> tuple[list[list[int]], None, None]:
        return self._sample(self._views([ids[0] for ids in prompt_ids])), None, None

    def _sample(self, views: list[View]) -> list[list[int]]:
        return self.policy.generate(views)

    def _prepare_inputs(self, generation_batch: Any) -> Any:
        """As in TRL, but without the shuffle that would scatter a group over the passes."""
        if self._step % self.schedule.passes_per_cycle == 0:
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
            self._log_probs(model, views[at : at + size], replies[at : at + size]) for at in range(0, len(views), size)
        ]
        log_probs, entropies = (
            torch.cat([pad(piece, (0, keep - piece.shape[1])) for piece in part]) * masks
            for part in zip(*parts, strict=True)
        )
        return log_probs, entropies, None

    def _log_probs(self, model: Any, views: list[View], replies: list[list[int]]) -> tuple[Tensor, Tensor]:
        return self.policy.token_log_probs(model, views, replies)


class ChoiceTrainer(SharedTrainer):
    """A reply is one action's token, drawn from a softmax over the actions alone."""

    _sampled_from: Tensor | None = None

    def _sample(self, views: list[View]) -> list[list[int]]:
        if self.args.steps_per_generation == 1:
            # The next pass trains on these very rows with these very weights, so it can reuse the graph.
            self._sampled_from = self.policy.action_log_probs(self.model_wrapped, views)
            odds = self._sampled_from.detach().exp()
        else:
            odds = self.policy.action_probabilities(views)
        return [[self.policy.codec.action_tokens[pick]] for pick in torch.multinomial(odds, 1)[:, 0].tolist()]

    def _log_probs(self, model: Any, views: list[View], replies: list[list[int]]) -> tuple[Tensor, Tensor]:
        # TRL takes old and reference log-probabilities without gradients, and those need their own pass.
        if self._sampled_from is not None and torch.is_grad_enabled():
            table, self._sampled_from = self._sampled_from, None
        else:
            table = self.policy.action_log_probs(model, views)
        picks = [self.policy.codec.action_tokens.index(reply[0]) for reply in replies]
        return table[range(len(picks)), picks][:, None], -(table.exp() * table).sum(1, keepdim=True)
