"""How steps, passes and generation batches line up."""

from dataclasses import dataclass
from math import ceil, gcd, lcm

from rewardlab.errors import UserError
from rewardlab.recipe.schema import Train


@dataclass(frozen=True)
class Batching:
    train: Train
    processes: int

    @property
    def replies_per_generation(self) -> int:
        return self.train.batch_size * self.processes * self.train.passes_per_generation

    @property
    def groups_per_generation(self) -> int:
        return self.replies_per_generation // self.train.num_generations

    @property
    def passes_per_cycle(self) -> int:
        """Passes from one generation to the next."""
        return self.train.passes_per_generation * self.train.num_iterations

    @property
    def steps_per_cycle(self) -> int:
        """Only at multiples of this is no generated batch half used, so only there can a run resume."""
        accumulation = self.train.gradient_accumulation_steps
        return lcm(self.passes_per_cycle, accumulation) // accumulation

    @property
    def save_every(self) -> int:
        return ceil(self.train.save_every / self.steps_per_cycle) * self.steps_per_cycle

    def groups_in(self, steps: int) -> int:
        generations = ceil(steps * self.train.gradient_accumulation_steps / self.passes_per_cycle)
        return generations * self.groups_per_generation

    def check(self) -> None:
        train, replies = self.train, self.replies_per_generation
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
