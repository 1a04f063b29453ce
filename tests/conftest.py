import json
import os
import sys
from pathlib import Path
from textwrap import dedent
from types import SimpleNamespace

import pytest
from hypothesis import settings

from rewardlab.cli import main

os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"
# Starting workers costs more than these small jobs do. The tests of parallel work ask for their own.
os.environ["REWARDLAB_WORKERS"] = "1"
os.environ.pop("REWARDLAB_FEATURE_CACHE", None)
os.environ.pop("OPENAI_API_KEY", None)
if not os.getenv("REWARDLAB_TEST_GPU"):  # Many tests ask for results that are equal bit for bit, as a CPU's are.
    os.environ["CUDA_VISIBLE_DEVICES"] = ""
if "PYTEST_XDIST_WORKER" in os.environ:
    os.environ["OMP_NUM_THREADS"] = "1"  # Each core already has a test of its own.

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=60)
settings.load_profile("seeded")


@pytest.fixture(scope="session", autouse=True)
def values_cache(tmp_path_factory):
    """Learned values go to a folder of the tests' own, and models stay where the Hub's client keeps them."""
    os.environ.setdefault("HF_HOME", str(Path(os.getenv("XDG_CACHE_HOME") or Path.home() / ".cache", "huggingface")))
    os.environ["XDG_CACHE_HOME"] = str(tmp_path_factory.mktemp("cache"))


@pytest.fixture
def cli(capsys, monkeypatch, tmp_path):
    """Run the command in this process, from an empty folder."""
    monkeypatch.chdir(tmp_path)

    def invoke(*arguments):
        capsys.readouterr()
        monkeypatch.setattr(sys, "argv", ["rewardlab", *map(str, arguments)])
        with pytest.raises(SystemExit) as stop:
            main()
        out, err = capsys.readouterr()
        return SimpleNamespace(code=stop.value.code, out=out, err=err)

    return invoke


@pytest.fixture
def write(tmp_path, monkeypatch):
    """Save a file in the test's folder, which is the current one, and return its name."""
    monkeypatch.chdir(tmp_path)

    def save(name, text=""):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(dedent(text))
        return name

    return save


@pytest.fixture
def audited(cli):
    """Run `rewardlab audit` with these arguments, and return its one result."""

    def invoke(*arguments):
        done = cli("audit", "--json", *arguments)
        assert done.code == 0, done.err
        [result] = json.loads(done.out)
        return result

    return invoke


@pytest.fixture
def writable(monkeypatch, tmp_path):
    """Let audited rewards really write in the test's folder."""
    monkeypatch.setenv("REWARDLAB_WRITABLE", str(tmp_path))


@pytest.fixture(scope="session")
def tiny(tmp_path_factory):
    """The folder of a tiny random model, by its function in tiny_models."""
    folder = tmp_path_factory.mktemp("models")

    def model(name):
        import tiny_models

        if not (folder / name).exists():
            getattr(tiny_models, name)(folder / name)
        return folder / name

    return model


@pytest.fixture(scope="session")
def quick(tiny):
    """Overrides of density_max_whole for a run of a second or so."""

    def overrides(model="smol", response="choice"):
        return [
            f"model={{name: {tiny(model)}, dtype: float32}}",
            "renderer=text" if model in ("llama", "gpt2", "qwen2", "qwen3") else "renderer.size=128",
            "data={train: 15, test: 6}",
            "train.lr_scheduler_type=constant",
            f"train={{response: {response}, steps: 4, save_every: 2, num_generations: 4, learning_rate: 0.01}}",
            "train={per_device_train_batch_size: 8, gradient_accumulation_steps: 1, max_completion_length: 6}",
        ]

    return overrides


@pytest.fixture(scope="session")
def finished_run(quick, tmp_path_factory):
    from rewardlab.recipe import load_recipe
    from rewardlab.training import run

    folder = tmp_path_factory.mktemp("runs") / "finished"
    run(load_recipe("density_max_whole", quick()), folder)
    return folder
