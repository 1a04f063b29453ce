"""A faster training step for `response: choice`, where TRL's work on each reply would cost more than the model does.

So this draws, scores and batches them as arrays. The loss is still TRL's, and a test holds the batch equal to TRL's.
"""

from array import array
from collections import Counter
from functools import partial
from itertools import accumulate
from typing import Any

import numpy as np
import torch
from torch import Tensor
from trl.trainer.utils import nanstd, use_adapter

from rewardlab.models.model import ActionDistribution
from rewardlab.processes.pool import chunked
from rewardlab.rollout import Answer
from rewardlab.scoring import flat, totals
from rewardlab.scoring.advantages import Floats, mean_total
from rewardlab.training.generation import Drawn, equal_together
from rewardlab.training.trainer import Row, SharedTrainer


class ChoiceTrainer(SharedTrainer):
    """A reply is one action, drawn from a softmax over the actions alone. To TRL, its token is the action's number."""

    _sampled_from: ActionDistribution | None = None

    def get_train_dataloader(self) -> Any:
        self.data_collator = partial(array, "q")  # Accelerate would look into each item of a list for tensors.
        return super().get_train_dataloader()

    def _generate_and_score_completions(self, groups: list[int]) -> Row:
        self._begin_batch(groups)
        sizes, device = Counter(groups), self.accelerator.device
        if self.args.steps_per_generation == 1:
            # The next pass trains on these very rows with these very weights, so it can reuse the graph.
            self._sampled_from = self.language_model.action_distribution(self.model_wrapped, self._views(list(sizes)))
            log_probs = self._sampled_from.log_probs.detach()
        else:
            log_probs = self._without_gradient(list(sizes))
        rows = torch.from_numpy(np.repeat(np.arange(len(sizes)), list(sizes.values()))).to(device)
        picks = self._draw(log_probs.exp(), rows, sizes)
        self._score(self._drawn(log_probs.exp(), picks, sizes))
        actions = torch.from_numpy(np.concatenate(picks)).to(device)
        ones = torch.ones_like(actions)[:, None]
        batch = {
            "prompt_ids": torch.from_numpy(np.array(groups)).to(device)[:, None],
            "prompt_mask": ones,
            "completion_ids": actions[:, None],
            "completion_mask": ones,
            "advantages": torch.from_numpy(self.scored.advantages[self._own_rows]).float().to(device),
            "num_items_in_batch": torch.tensor(len(self.scored.raw), device=device),
        }
        if self.args.gradient_accumulation_steps % self.batching.passes_per_cycle:
            batch["old_per_token_logps"] = log_probs[rows, actions][:, None]
        if self.beta:
            with use_adapter(self.model, adapter_name="ref" if "ref" in self.model.peft_config else None):
                batch["ref_per_token_logps"] = self._without_gradient(list(sizes))[rows, actions][:, None]
        self._log_batch()
        return batch

    def _without_gradient(self, groups: list[int]) -> Tensor:
        model = self.language_model
        with model.inference():
            parts = chunked(self._views(groups), model.boards_a_batch)
            return torch.cat([model.action_distribution(self.model, views).log_probs for views in parts])

    def _draw(self, probabilities: Tensor, rows: Tensor, sizes: Counter[int]) -> list[list[int]]:
        """Sample the actions of each group, as indices into the game's actions."""
        picks = torch.multinomial(probabilities[rows], 1)[:, 0].tolist()
        ends = accumulate(sizes.values())
        return [equal_together(picks[end - size : end]) for end, size in zip(ends, sizes.values(), strict=True)]

    def _drawn(self, probabilities: Tensor, picks: list[list[int]], sizes: Counter[int]) -> list[Drawn]:
        replies, actions = [(token,) for token in self.codec.action_tokens], self.lab.game.actions
        groups = zip(sizes, picks, probabilities.argmax(1).tolist(), probabilities.tolist(), strict=True)
        return [
            Drawn(group, [replies[pick] for pick in own], Answer(actions[likeliest], None, chances))
            for group, own, likeliest, chances in groups
        ]

    def _get_per_token_logps_and_entropies(
        self, model: Any, input_ids: Tensor, *_: Any, **__: Any
    ) -> tuple[Tensor, Tensor, None]:
        groups, rows = torch.unique_consecutive(input_ids[:, 0], return_inverse=True)
        distribution, self._sampled_from = self._sampled_from, None
        distribution = distribution or self.language_model.action_distribution(model, self._views(groups.tolist()))
        self._legality_loss = -distribution.log_legal[rows].mean()
        log_probs = distribution.log_probs
        return log_probs[rows, input_ids[:, 1]][:, None], -(log_probs.exp() * log_probs).sum(1)[rows, None], None

    def _compute_loss(self, model: Any, inputs: Row) -> Any:
        loss, weight = super()._compute_loss(model, inputs), self.lab.recipe.train.legality_coef
        if not weight:
            return loss
        self._metrics["train"]["legality_loss"].append(self._legality_loss.item())
        return loss + weight * self._legality_loss / self.current_gradient_accumulation_steps

    def _log_batch(self) -> None:
        """Log the batch's metrics and completions under the names that TRL would use."""
        scored, train = self.scored, self.lab.recipe.train
        rewards = totals(scored.raw, self.reward_weights.double().numpy())
        by_group = train.scaling in ("group", "none")
        ties = flat(rewards.reshape(-1, train.num_generations) if by_group else scored.advantages)
        metrics = {f"completions/{figure}_length": 1.0 for figure in ("mean", "min", "max")} | {
            "completions/clipped_ratio": 0.0,
            "reward": mean_total(rewards),
            "reward_std": _spread(rewards),
            "frac_reward_zero_std": float(ties.mean()),
            **{name: float(np.mean(values)) for name, values in self._pending_metrics.items()},
        }
        for label, values in zip(self.lab.labels, scored.raw.T, strict=True):
            mean = np.nan if np.isnan(values).all() else mean_total(values)
            metrics |= {f"rewards/{label}/mean": mean, f"rewards/{label}/std": _spread(values)}
        for name, value in metrics.items():
            self._metrics["train"][name].append(value)
        self._pending_metrics.clear()
        self._pending_extra_logs.clear()
        if self.log_completions:
            for row in self.rows:
                self._logs["prompt"].extend([str(row["group_id"])] * row["copies"])
                self._logs["completion"].extend([row["completion"]] * row["copies"])
            self._logs["advantages"].extend(scored.advantages.tolist())
            for label, values in zip(self.lab.labels, scored.raw.T.tolist(), strict=True):
                self._logs["rewards"][label].extend(values)
            for column, extra in scored.extras.items():
                self._logs["extra"][column].extend(extra)


def _spread(values: Floats) -> float:
    return float(nanstd(torch.from_numpy(values)))
