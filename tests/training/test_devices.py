"""What would go wrong on a GPU, made to show on a CPU."""

import numpy as np
import pytest
import torch
from test_equivalence import GROUPS, REPLIES, ours, step
from torch.overrides import TorchFunctionMode
from torch.utils._pytree import tree_leaves

from helpers import lab_of
from rewardlab import RewardlabError
from rewardlab.models import shared
from rewardlab.models.model import LanguageModel
from rewardlab.models.student import Student
from rewardlab.recipe import load_recipe
from rewardlab.recipe.prompts import View
from rewardlab.rehearse.loop import Step
from rewardlab.training import run
from rewardlab.training.settings import trl_config

THERE = torch.device("cpu", 7)  # A tensor forgets the index, so the mode remembers it.
without_a_gpu = pytest.mark.skipif(torch.cuda.is_available(), reason="every other test uses the real device")


class PretendDevice(TorchFunctionMode):
    """Tensors that were sent to THERE say so, and may not meet others, as on a GPU."""

    def __torch_function__(self, function, types, args=(), kwargs=None):
        kwargs, name = kwargs or {}, getattr(function, "__name__", "")
        given = tree_leaves((args, kwargs))
        tensors = [each for each in given if isinstance(each, torch.Tensor)]
        devices = [
            torch.device(each)
            for each in given
            if isinstance(each, torch.device) or (isinstance(each, str) and each.startswith("cpu"))
        ]
        if function == torch.Tensor.device.__get__ and is_there(args[0]):
            return THERE
        there = any(map(is_there, tensors))
        if name == "numpy" and there:
            raise RuntimeError("numpy() of a tensor that is not on the CPU")
        if name in ("to", "cpu"):
            there = name == "to" and (devices[0] == THERE if devices else is_there(tensors[-1]))
        elif name in ("__getitem__", "__setitem__", "index_put"):  # Indices may come from the CPU.
            tensors = [
                args[0],
                *(each for each in args[2:] if isinstance(each, torch.Tensor)),
                *filter(is_there, tensors),
            ]
        if (
            name not in ("to", "cpu", "copy_", "__set__")
            and len({is_there(each) for each in tensors if each.dim()}) > 1
        ):
            raise RuntimeError(f"{name} mixes devices")
        result = function(*args, **kwargs)
        if name in ("to", "cpu") and result is args[0] and there != is_there(result):
            result = result.clone()
        for tensor in tree_leaves(result):
            if isinstance(tensor, torch.Tensor) and (devices[0] == THERE if devices else there):
                tensor.there = True
        return result


def send_there(module):
    for tensor in (*module.parameters(), *module.buffers()):
        tensor.there = True


def is_there(tensor):
    return vars(tensor).get("there", False)


@without_a_gpu
@pytest.mark.parametrize(
    ("model", "response", "extra"),
    [
        ("smol", "choice", ["model={tower_by_cell: true, standardise: true}", "train.legal_only=true"]),
        ("smol", "choice", ["model={tower_by_cell: true, cells_apart: true}", "train.legality_coef=0.3"]),
        ("llama", "think", ["model.vocabulary=[up, down]"]),
        ("smol", "choice", ["train.share_work=false"]),
        ("qwen", "think", ["train.beta=0.1"]),
    ],
    ids=str,
)
def test_no_operation_mixes_devices(quick, tmp_path, monkeypatch, model, response, extra):
    trainer = ours(lab_of(*quick(model, response), *extra), tmp_path)
    send_there(trainer.model)
    monkeypatch.setattr(type(trainer.accelerator), "device", THERE)
    monkeypatch.setattr(shared, "SHAPE_UNITS", {"cpu": 128})
    trainer.model.train()
    trainer.current_gradient_accumulation_steps = 1
    with PretendDevice():
        loss = trainer.compute_loss(trainer.model, trainer._generate_and_score_completions(GROUPS))
        assert loss.device == THERE
        assert trainer.language_model.policy(0)([trainer.samples[0].view])
        with pytest.raises(RuntimeError, match="mixes devices"):
            loss[None] + torch.zeros(1)


@without_a_gpu
@pytest.mark.parametrize("learner", ["conv", "jepa"])
def test_no_operation_of_a_neural_learner_mixes_devices(learner):
    """With Muon and renewal, which `run` uses too."""
    lab = lab_of(
        f"rehearse.learner={{use: {learner}, width: 16}}", "continual={rate: 0.1, maturity: 1}", source="smoke"
    )
    student, states = Student(lab), [lab.game.initial(seed) for seed in range(4)]
    send_there(network := student.learner.network)
    with PretendDevice():
        for _ in range(3):
            Step(student, states, np.random.default_rng(0), 0).take()
        seen = student.shown([View(state, 0) for state in states])
        assert network(network.encode(seen)).device == THERE
        assert student.learner.logits(seen).shape == (4, 4)
        student.learner.measures(seen, [seen] * 4, np.ones((4, 4), bool))
        assert min(age.min() for name, age in student.learner.weights().items() if name.endswith("age")) < 3


def test_padding_the_trees_changes_no_gradient(quick, tmp_path, monkeypatch):
    results = []
    for unit in (1, 128):
        monkeypatch.setattr(shared, "SHAPE_UNITS", {"cpu": unit})
        trainer = ours(lab_of(*quick("qwen", "think"), "train.max_completion_length=64"), tmp_path)
        trainer._sample = lambda views, codec=trainer.codec: [codec.reply_tokens(reply) for reply in REPLIES]
        results.append(step(trainer, GROUPS)[2])
    torch.testing.assert_close(*results, rtol=1e-3, atol=1e-6)


def test_no_logits_are_kept_for_the_backward_pass(quick, monkeypatch):
    model = LanguageModel.load(lab := lab_of(*quick("smol", "think")))
    vocabulary, kept = model.codec.config.text_config.vocab_size, []
    monkeypatch.setattr("rewardlab.models.log_probs.LOGITS_A_PIECE", 4 * vocabulary)
    with torch.autograd.graph.saved_tensors_hooks(
        lambda tensor: kept.append(tensor.shape) or tensor, lambda same: same
    ):
        model.token_log_probs(model.network, [View(lab.game.initial(0), 0)], [list(range(20))])
    assert kept and not any(shape[-1:] == (vocabulary,) for shape in kept)


def test_a_4_bit_models_adapter_stays_in_float32(quick, tmp_path, monkeypatch):
    def as_on_a_gpu(recipe, output):
        config = trl_config(recipe, output)
        config.bf16 = True
        return config

    monkeypatch.setattr("rewardlab.training.trainer.trl_config", as_on_a_gpu)
    trainer = ours(lab_of(*quick("qwen", "think"), "model.load_in_4bit=true"), tmp_path)
    weights = [weight for weight in trainer.model.parameters() if weight.requires_grad]
    assert all(
        weight.dtype == torch.float32 and not torch.equal(weight, weight.bfloat16().float()) for weight in weights
    )


def test_running_out_of_memory_names_the_settings(quick, tmp_path, monkeypatch):
    monkeypatch.setattr(LanguageModel, "action_distribution", lambda *_: torch.empty(2**60, dtype=torch.uint8))
    with pytest.raises(RewardlabError, match=r"out of memory\. Lower train\.per_device"):
        run(load_recipe("density_max_whole", quick()), tmp_path / "run")


def test_the_process_group_waits_a_day_whoever_starts_it(tmp_path):
    assert trl_config(load_recipe("smoke"), tmp_path).ddp_timeout == 86_400
