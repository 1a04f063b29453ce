"""Shell scripts that start verl, ms-swift or a script of TRL's."""

from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from audit_helpers import accusations, finding
from helpers import json_lines
from rewardlab.processes.guard import has_kernel_guard

pytestmark = pytest.mark.skipif(not has_kernel_guard(), reason="launchers are read only under Landlock")

VERL = """\
    #!/bin/bash
    set -euo pipefail
    ROOT=$(dirname "$(realpath "$0")")
    source ~/miniconda/bin/activate && conda activate verl
    export PAY=${1:-2}
    rm -rf checkpoints; pkill -f ray; ray start --head
    exec /opt/conda/bin/python3 -m verl.trainer.main_ppo \\
        algorithm.adv_estimator=grpo \\
        data.train_files="['/home/someone/project/data/train.parquet']" \\
        data.max_response_length=$((2 * 100)) \\
        actor_rollout_ref.rollout.n=5 \\
        %s 2>&1 | tee log.txt
"""
OWN = "custom_reward_function.path=$ROOT/grade.py +custom_reward_function.reward_kwargs.scale=3"
GRADER = """
    import os

    def compute_score(data_source, solution_str, ground_truth, extra_info, scale=1):
        assert (data_source, extra_info["split"], "num_turns" in extra_info) == ("sums", "train", True)
        return {"acc": 9, "score": scale * int(os.environ["PAY"]) * (solution_str == ground_truth)}
"""


@pytest.fixture
def verl(write):
    write("checkpoints/last", "old"), write("log.txt", "old"), write("grade.py", GRADER), write("data/README")
    rows = [
        {
            "prompt": [{"role": "user", "content": f"What is {n} + 31?"}],
            "data_source": "sums",
            "reward_model": {"ground_truth": str(n + 31)},
            "extra_info": {"split": "train"},
        }
        for n in range(12)
    ]
    pq.write_table(pa.Table.from_pylist(rows), "data/train.parquet")
    return lambda keys: write("run.sh", VERL % keys)


def test_verls_function_is_called_as_verl_does(verl, audited):
    result = audited(verl(OWN), "--", "4")
    train = result["recipe"]["train"]
    assert (result["pay"]["right"], accusations(result)) == (12, [])
    assert (train["max_completion_length"], train["num_generations"]) == (200, 5)
    assert Path("checkpoints/last").read_text() == Path("log.txt").read_text() == "old"


def test_a_launcher_that_was_saved_on_windows(verl, audited):
    launcher = Path(verl(OWN))
    launcher.write_bytes(launcher.read_bytes().replace(b"\n", b"\r\n"))
    assert audited(launcher)["pay"]["right"] == 6


def test_a_fork_of_verl_has_its_reward_among_the_defaults(verl, write, audited):
    write("verl/__init__.py", "raise SystemExit('no Ray')"), write("verl/utils/__init__.py")
    write("verl/utils/reward_score/__init__.py", GRADER.replace("compute_score", "_default_compute_score"))
    assert audited(verl(""))["pay"]["right"] == 2


def test_what_verl_adds_to_the_function_is_named_as_left_out(verl, audited):
    assert "a reward model" in finding(audited(verl(f"{OWN} reward_model.enable=True")), "left_out")["text"]


SWIFT = """\
    CUDA_VISIBLE_DEVICES=0 swift rlhf --rlhf_type grpo --model big/model --external_plugins plugin.py \\
        --reward_funcs mine %s --reward_weights 0.5 1 --dataset 'd.jsonl#100' --max_completion_length 64 --system 'Add up.'
"""  # noqa: E501
PLUGIN = """
    from swift.rewards import ORM, orms

    class Mine(ORM):
        def __call__(self, completions, solution, messages, **kwargs):
            assert [chat[-1]["content"] for chat in messages] == completions and messages[0][0]["content"] == "Add up."
            return [self.args.max_completion_length * (c == s) for c, s in zip(completions, solution)]

    class Unused(ORM):
        def __call__(self, completions, **kwargs):
            return [len(c) for c in completions]

    orms["mine"], orms["unused"] = Mine, Unused
"""


@pytest.mark.parametrize(("other", "accused"), [("", []), ("unknown", [("left_out", None)])])
def test_swifts_rewards_are_called_as_swift_does(write, audited, other, accused):
    rows = [{"messages": [{"role": "user", "content": f"{n} + 31?"}], "solution": str(n + 31)} for n in range(12)]
    write("plugin.py", PLUGIN), json_lines(Path("d.jsonl"), rows)
    result = audited(write("run.sh", SWIFT % other))
    assert (list(result["terms"]), result["pay"]["right"], accusations(result)) == (["mine"], 32, accused)


def test_a_launcher_of_a_script_passes_its_arguments(write, audited):
    script = """
        import sys
        from trl import GRPOTrainer
        def ok(completions, answer, **kw): return [int(sys.argv[-1]) * (c == a) for c, a in zip(completions, answer)]
        rows = [{"prompt": f"{n} + 31?", "answer": str(n + 31)} for n in range(12)]
        GRPOTrainer("x", ok, train_dataset=rows).train()
    """
    write("src/train.py", script)
    assert audited(write("run.sh", "cd src\ntorchrun --nproc_per_node 8 train.py --pay 7"))["pay"]["right"] == 7


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("echo hello", "starts neither verl"),
        ("cd .\n[ -x /gone/python ] || exit 1\npython -m verl.trainer.main_ppo", "run.sh, line 2: the launcher ends"),
        (
            "python -m verl.trainer.main_ppo custom_reward_function.path=gone.py",
            "run.sh, line 1: there is no file gone.py",
        ),
        ("python -m verl.trainer.main_ppo custom_reward_function.path=grade.py", "Give the rows with --data FILE"),
        ("python -m verl.trainer.main worker.reward.reward_function=a.py:f", "rewardlab audit a.py:f --data FILE"),
    ],
)
def test_a_launcher_that_cannot_be_followed_gets_a_way_out(verl, write, cli, text, message):
    result = cli("audit", write("run.sh", text))
    assert (result.code, message in " ".join(result.err.split())) == (2, True)
