"""What a run refuses, or warns of, before it trains."""

import json
import shutil

import pytest

from helpers import lab_of
from rewardlab import UserError
from rewardlab.models.model import LanguageModel
from rewardlab.recipe import load_recipe
from rewardlab.training import validate


def test_untested_versions_are_refused_with_the_command(monkeypatch):
    monkeypatch.setattr(
        "rewardlab.training.versions.version", {"transformers": "4.57.1", "trl": "1.20.0", "peft": "0.22.0"}.get
    )
    with pytest.raises(UserError, match=r"not tested with transformers 4\.57\.1\..* pip install 'transformers>=5\.25"):
        validate(load_recipe("smoke"))


def test_a_batch_made_for_choice_is_warned_of_under_think(cli):
    assert "512 generated replies" in cli("validate", "density_max_whole", "train.response=think").err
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
