"""The sections `model` and `train` of a recipe."""

from typing import Annotated, Any, Literal

from pydantic import AfterValidator, Field

from rewardlab.base.errors import did_you_mean
from rewardlab.recipe.section import Count, Number, Rate, Section, Whole
from rewardlab.results.findings import kinds_of


def diagnosed_kind(name: str) -> str:
    if name not in (kinds := kinds_of("diagnose")):
        raise ValueError(f"{name} is not a kind of finding of `diagnose`.{did_you_mean(name, kinds)}")
    return name


class Lora(Section):
    rank: Count = 16
    """LoRA's rank."""
    alpha: Count = 32
    """LoRA's alpha."""
    targets: tuple[str, ...] = Field(
        default=("q_proj", "k_proj", "v_proj", "o_proj", "gate_proj", "up_proj", "down_proj"), min_length=1
    )
    """The language model's layers that get adapters."""


class Model(Section):
    name: str = Field(default="HuggingFaceTB/SmolVLM-256M-Instruct", min_length=1)
    """A model on the Hugging Face Hub, or a folder."""
    dtype: Literal["auto", "float32", "bfloat16"] = "auto"
    """`auto` is bfloat16 on a GPU or CPU that has it natively, and float32 elsewhere."""
    load_in_4bit: bool = False
    """Hold the language model's weights in bitsandbytes NF4."""
    freeze_tower: bool = True
    """If false, every linear layer of the vision tower and its connector gets an adapter too."""
    min_pixels: Annotated[Whole, Field(ge=1)] | None = None
    """The least area that an image is scaled to, for Qwen-VL models."""
    max_pixels: Annotated[Whole, Field(ge=1)] | None = None
    """The greatest area that an image is scaled to, for Qwen-VL and SmolVLM models."""
    gpu_memory_gb: Rate | None = None
    """Refuse to start without a GPU this large. Changing `name` drops it."""
    layers: Count | None = None
    """Keep only this many of the language model's first layers. Null is all."""
    tower_by_cell: bool = False
    """Run a frozen SmolVLM tower on each image token's 64-pixel window alone, and cache the token by its pixels."""
    cells_apart: bool = False
    """With `tower_by_cell`, an image token attends only to itself and the text before the image, so that a step
    computes each distinct cell once."""
    standardise: bool = False
    """Centre and whiten the image tokens, and under `choice` start with no favourite action."""
    vocabulary: tuple[Annotated[str, Field(min_length=1)], ...] = ()
    """Under `think`, the only phrases that a reply can hold, each as one token. Empty is the model's own tokens."""
    lora: Lora = Lora()

    @property
    def cuts(self) -> list[str]:
        """How the model differs from the published one, in words."""
        layers = "first language layer" if self.layers == 1 else f"first {self.layers} language layers"
        return [
            *([layers] if self.layers else []),
            *(["tower run by cell"] if self.tower_by_cell else []),
            *(["cells attend to no other cell"] if self.cells_apart else []),
            *(["standardised image tokens"] if self.standardise else []),
            *([f"a vocabulary of {len(set(self.vocabulary))} phrases"] if self.vocabulary else []),
        ]


class Warmup(Section):
    steps: Whole = Field(default=0, ge=0, le=100_000)
    """Under `think`, supervised steps that teach the format before GRPO. Their answers are uniformly random."""
    batch_size: Count = 4
    """Examples in each warm-up step."""
    learning_rate: Rate = 5e-4
    """The warm-up's learning rate."""
    reasoning: str | None = None
    """A [reasoner](plugins.md#reasoners) whose true reasoning the warm-up teaches, with random legal answers."""
    player: str | None = None
    """In a game, take the warm-up's boards from `random`, a baseline, or `follower` (the reward's greedy player)."""


class Train(Section):
    response: Literal["think", "choice"] = "think"
    """With `think`, the model generates its reply. With `choice`, for games, it only picks one of the actions."""
    legal_only: bool = False
    """Under `choice`, draw among the legal actions alone, in `run` and `rehearse`."""
    legality_coef: Number = Field(default=0.0, ge=0)
    """Under `choice`, in `run` and `rehearse`, the weight of a loss that teaches legality: −log P(a legal action)."""
    steps: Count = 250
    """Optimizer steps."""
    save_every: Count = 25
    """Steps between checkpoints, rounded up to whole generation batches."""
    learning_rate: Rate = 2e-4
    """The learning rate."""
    lr_scheduler_type: Literal["constant", "constant_with_warmup", "linear", "cosine"] = "constant"
    """How the learning rate changes."""
    optim: str = "adamw_torch_fused"
    """One of the optimizers of Transformers, or `muon`."""
    num_generations: Whole = Field(default=8, ge=2, le=1024)
    """Replies to each prompt: the size of a group."""
    per_device_train_batch_size: Count | None = None
    """Replies in one forward and backward pass. Null is one group."""
    gradient_accumulation_steps: Count = 1
    """Passes in one optimizer step."""
    steps_per_generation: Count | None = None
    """Passes whose replies are generated together. Null is one optimizer step's."""
    num_iterations: Count = 1
    """Times that each generated batch is trained on."""
    scale_rewards: Literal["group", "batch", "none"] = "group"
    """Divide the advantages by the standard deviation of the group, or of the batch, or by nothing."""
    multi_objective_aggregation: Literal["sum_then_normalize", "normalize_then_sum"] = "sum_then_normalize"
    """`normalize_then_sum` standardises each term first, and ignores `scale_rewards`."""
    loss_type: Literal["dapo", "grpo", "bnpo", "dr_grpo", "cispo", "sapo", "luspo", "vespo"] = "dapo"
    """TRL's loss."""
    beta: Number = Field(default=0.0, ge=0)
    """The weight of the KL term. Its reference is the model as GRPO found it."""
    entropy_coef: Number = Field(default=0.0, ge=0)
    """The weight of the entropy bonus."""
    temperature: Rate = 1.0
    """The sampling temperature."""
    top_k: Whole = Field(default=0, ge=0)
    """Under `think`, sample from this many tokens. 0 is all."""
    top_p: Number = Field(default=1.0, gt=0, le=1)
    """Under `think`, sample from this much of the probability."""
    max_prompt_length: Count = 4096
    """Longer prompts, image tokens included, are refused and never cut."""
    max_completion_length: Whole = Field(default=256, ge=1, le=1_000_000)
    """The most tokens in a reply under `think`."""
    share_work: bool = True
    """Compute what a group's replies have in common once. If false, take TRL's stock path."""
    cpu_processes: Whole = Field(default=1, ge=1, le=64)
    """Without a GPU, share each batch among this many processes. That speeds up a very small model."""
    stop_on: tuple[Annotated[str, AfterValidator(diagnosed_kind)], ...] = ()
    """Save a checkpoint and stop when the run's [diagnosis](diagnose.md) finds one of these kinds."""
    warmup: Warmup = Warmup()
    trl: dict[str, Any] = {}
    """Further settings of TRL's `GRPOConfig`, such as `report_to` or `use_vllm`."""

    @property
    def scaling(self) -> str:
        """The one setting that decides how advantages are scaled."""
        per_term = self.multi_objective_aggregation == "normalize_then_sum"
        return self.multi_objective_aggregation if per_term else self.scale_rewards

    @property
    def trusts_remote_code(self) -> bool:
        return self.trl.get("trust_remote_code") is True

    @property
    def batch_size(self) -> int:
        return self.per_device_train_batch_size or self.num_generations

    @property
    def passes_per_generation(self) -> int:
        return self.steps_per_generation or self.gradient_accumulation_steps
