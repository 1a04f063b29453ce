"""What would go wrong on a GPU, made to show on a CPU."""

import json
import shutil

import pytest
import torch
from test_equivalence import GROUPS, REPLIES, ours, step
from torch.overrides import TorchFunctionMode
from torch.utils._pytree import tree_leaves

from helpers import lab_of
from rewardlab import RewardlabError, UserError
from rewardlab.models import shared
from rewardlab.models.model import LanguageModel
from rewardlab.prompts import View
from rewardlab.recipe import load_recipe
from rewardlab.training import run, validate
from rewardlab.training.settings import trl_config

THERE = torch.device("cpu", 7)  # A tensor forgets the index, so the mode remembers it.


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


def is_there(tensor):
    return vars(tensor).get("there", False)


@pytest.mark.parametrize(
    ("model", "response", "extra"),
    [
        ("smol", "choice", ["model={tower_by_cell: true, standardise: true}", "train.legal_only=true"]),
        ("smol", "choice", ["train.share_work=false"]),
        ("qwen", "think", ["train.beta=0.1"]),
    ],
    ids=str,
)
def test_no_operation_mixes_devices(quick, tmp_path, monkeypatch, model, response, extra):
    trainer = ours(lab_of(*quick(model, response), *extra), tmp_path)
    for tensor in (*trainer.model.parameters(), *trainer.model.buffers()):
        tensor.there = True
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
    monkeypatch.setattr("rewardlab.models.model.LOGITS_A_PIECE", 4 * vocabulary)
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
    monkeypatch.setattr(LanguageModel, "action_log_probs", lambda *_: torch.empty(2**60, dtype=torch.uint8))
    with pytest.raises(RewardlabError, match=r"out of memory\. Lower train\.per_device"):
        run(load_recipe("density_max", quick()), tmp_path / "run")


def test_the_process_group_waits_a_day_whoever_starts_it(tmp_path):
    assert trl_config(load_recipe("smoke"), tmp_path).ddp_timeout == 86_400


def test_untested_versions_are_refused_with_the_command(monkeypatch):
    monkeypatch.setattr(
        "rewardlab.training.versions.version", {"transformers": "4.57.1", "trl": "1.20.0", "peft": "0.22.0"}.get
    )
    with pytest.raises(UserError, match=r"not tested with transformers 4\.57\.1\..* pip install 'transformers>=5\.25"):
        validate(load_recipe("smoke"))


def test_a_batch_made_for_choice_is_warned_of_under_think(cli):
    assert "512 generated replies" in cli("validate", "density_max", "train.response=think").err
    assert cli("validate", "density_max_think").err == ""


def test_a_template_that_refuses_a_system_message(quick, tiny, tmp_path):
    shutil.copytree(tiny("llama"), tmp_path / "model")
    template = tmp_path / "model" / "chat_template.jinja"
    template.write_text(
        "{% if messages[0].role == 'system' %}{{ raise_exception('No system') }}{% endif %}" + template.read_text()
    )
    with pytest.raises(UserError, match=r"No system.*`prompt\.system: null`"):
        LanguageModel.load(lab_of(*quick("llama"), f"model.name={tmp_path / 'model'}", "prompt.system=Play."))


def test_remote_code_runs_only_if_trusted(quick, tiny, tmp_path):
    shutil.copytree(tiny("llama"), folder := tmp_path / "model")
    (folder / "own.py").write_text("from transformers import LlamaForCausalLM\nclass Own(LlamaForCausalLM): pass")
    config = json.loads((folder / "config.json").read_text()) | {"auto_map": {"AutoModelForCausalLM": "own.Own"}}
    (folder / "config.json").write_text(json.dumps(config))
    labs = (
        lab_of(*quick("llama"), f"model.name={folder}", f"train.trl.trust_remote_code={trust}")
        for trust in (False, True)
    )
    assert [type(LanguageModel.load(lab).network.get_base_model()).__name__ for lab in labs] == [
        "LlamaForCausalLM",
        "Own",
    ]
