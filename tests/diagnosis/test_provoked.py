"""Real failures of a stock `GRPOTrainer` on a tiny model, each diagnosed from its console output alone.

`pytest tests/diagnosis/test_provoked.py -m slow -s` prints what is said of each.
"""

import math
import random
import re
from contextlib import redirect_stderr, redirect_stdout

import pytest

from rewardlab.diagnosis import diagnose

pytestmark = pytest.mark.slow
WORDS = ["up", "down", "left", "right"]


@pytest.fixture(scope="module")
def warmed(tiny, tmp_path_factory):
    """A model that has learned to answer with one of the words, and the prompt's about half of the time."""
    from tiny_models import warmed_up

    rng = random.Random(0)

    def batch():
        return [f"{word}:<answer>{rng.choice([word, word, *WORDS])}</answer>" for word in WORDS * 8]

    return warmed_up(tiny("llama"), (batch() for _ in range(120)), tmp_path_factory.mktemp("warmed"))


def correct(completions, word, **_):
    return [float(f"<answer>{right}</answer>" in reply) for reply, right in zip(completions, word, strict=True)]


def strict_format(completions, **_):
    return [float(bool(re.match(r"<answer>\n.*\n</answer>", reply))) for reply in completions]


def log_score(completions, word, **_):
    return [math.log(paid) if paid else -math.inf for paid in correct(completions, word)]


@pytest.mark.parametrize(
    ("settings", "rewards", "first"),
    [
        pytest.param({}, [correct], None, id="nothing wrong"),
        pytest.param({"learning_rate": 0.1}, [correct], "divergence", id="a rate 300 times too high"),
        pytest.param({"max_completion_length": 4}, [correct], "truncation", id="too low a limit"),
        pytest.param({"learning_rate": 1e-9}, [correct], "no_gradient", id="a rate far too low"),
        pytest.param({}, [correct, strict_format], "dead_term", id="a pattern that never matches"),
        pytest.param({}, [log_score], "non_finite", id="the log of 0"),
    ],
)
def test_a_failure_is_named_from_the_console(settings, rewards, first, warmed, tmp_path):
    from datasets import Dataset
    from trl import GRPOConfig, GRPOTrainer

    usual = {"max_steps": 40, "learning_rate": 3e-4, "beta": 0.04, "max_completion_length": 12, "logging_steps": 1}
    usual |= {"per_device_train_batch_size": 32, "bf16": False, "use_cpu": True, "report_to": "none"}
    with (log := tmp_path / "train.log").open("w") as console, redirect_stdout(console), redirect_stderr(console):
        GRPOTrainer(
            model=str(warmed),
            reward_funcs=rewards,
            train_dataset=Dataset.from_list([{"prompt": f"{word}:", "word": word} for word in WORDS * 50]),
            args=GRPOConfig(str(tmp_path / "out"), save_strategy="no", **usual | settings),
        ).train()
    result = diagnose(log)
    print(result.conclusion, *(finding.seen for finding in result.findings), sep="\n  ")
    assert (result.trainer, len(result.steps)) == ("TRL", 40)
    causes = [finding.kind for finding in result.findings if not finding.follows]
    assert causes[:1] == [first] * bool(first)
