"""Work out the sizes of steps, passes and generation batches, and check that they fit together."""

from dataclasses import dataclass
from math import ceil, gcd, lcm

from rewardlab.base.errors import UserError
from rewardlab.base.terminal import warn
from rewardlab.recipe.training_keys import Train
from rewardlab.training.processes import processes_a_device

MANY_TOKENS = 32_768
TOKENS_A_GB = 1000  # The activations of 30 layers of width 576, in float32.


@dataclass(frozen=True)
class Batching:
    train: Train
    processes: int

    @property
    def replies_per_pass(self) -> int:
        """The replies of one process's forward and backward pass."""
        return self.train.batch_size // processes_a_device()

    @property
    def replies_per_generation(self) -> int:
        return self.replies_per_pass * self.processes * self.train.passes_per_generation

    @property
    def groups_per_generation(self) -> int:
        return self.replies_per_generation // self.train.num_generations

    @property
    def passes_per_cycle(self) -> int:
        """The number of forward and backward passes between one generation and the next."""
        return self.train.passes_per_generation * self.train.num_iterations

    @property
    def steps_per_cycle(self) -> int:
        """The number of optimizer steps after which no generated batch is half used.

        A run can resume only at multiples of it.
        """
        accumulation = self.train.gradient_accumulation_steps
        return lcm(self.passes_per_cycle, accumulation) // accumulation

    @property
    def save_every(self) -> int:
        return ceil(self.train.save_every / self.steps_per_cycle) * self.steps_per_cycle

    def groups_in(self, steps: int) -> int:
        generations = ceil(steps * self.train.gradient_accumulation_steps / self.passes_per_cycle)
        return generations * self.groups_per_generation

    def warn_if_costly(self) -> None:
        """Warn if the batch is too large for generated replies, as one that suits `choice` would be."""
        train, tokens = self.train, self.train.batch_size * self.train.max_completion_length
        if train.response == "think" and train.batch_size > train.num_generations and tokens > MANY_TOKENS:
            warn(
                f"train.per_device_train_batch_size: under `think`, each pass holds {train.batch_size:,} generated "
                f"replies, or up to {tokens:,} tokens. For even a small model that can take {tokens // TOKENS_A_GB} GB "
                f"and, on a CPU, many minutes a step. Set it to {train.num_generations}, or lower "
                "train.max_completion_length."
            )

    def check(self) -> None:
        train, replies = self.train, self.replies_per_generation
        if train.batch_size % train.cpu_processes:
            raise UserError(
                f"train.cpu_processes: it must divide the batch of {train.batch_size} replies. Set it to 1."
            )
        if replies % train.num_generations == 0:
            return
        key = "steps_per_generation" if train.steps_per_generation else "gradient_accumulation_steps"
        unit = train.num_generations // gcd(train.num_generations, train.batch_size * self.processes)
        fixes = [f"train.{key}={ceil(train.passes_per_generation / unit) * unit}"]
        if sizes := [size for size in range(2, 1025) if replies % size == 0]:
            fixes.append(f"train.num_generations={min(sizes, key=lambda n: abs(n - train.num_generations - 0.1))}")
        raise UserError(
            f"train.num_generations: groups of {train.num_generations} do not divide the {replies} replies of "
            f"batch {train.batch_size} × {train.passes_per_generation} passes × {self.processes} process(es). "
            f"Set {' or '.join(fixes)}."
        )
