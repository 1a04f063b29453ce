"""A training script or a notebook runs up to its trainer, and the audit judges what that trainer was given."""

import json
import subprocess
import sys
from pathlib import Path
from textwrap import dedent

import psutil
import pytest
from test_functions import totals
from trl import GRPOConfig  # Imported once here, and not in each audit's process.

from audit_helpers import accusations, finding, notebook
from helpers import json_lines
from rewardlab import Lab, UserError

IMPORTS = """
import os, re, shutil
from datasets import Dataset, load_dataset
from trl import GRPOConfig, GRPOTrainer
rows = Dataset.from_list([{"prompt": f"What is {n} + 31?", "answer": str(n + 31)} for n in range(12)])
"""
OK = "def ok(completions, answer, **kw): return [PAY * (c == a) for c, a in zip(completions, answer)]\n"
LOOSE = "def ok(completions, answer, **kw): return [float(a in c) for c, a in zip(completions, answer)]\n"
LONG = "def long(completions, **kw): return [len(c) / 100 for c in completions]\n"
TOP = f"{IMPORTS}PAY = 1.0\n{OK}"


def train(rewards="[ok]", more=""):
    return f"\nGRPOTrainer('big/model', reward_funcs={rewards}, train_dataset=rows, {more}).train()\n"


def paying(expression):
    return IMPORTS + OK.replace("PAY", expression)


def files():
    return {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}


@pytest.mark.parametrize(
    "text",
    [
        "if os.path.exists('out'): shutil.rmtree('out'); PAY = 1.0" + train(),
        "with open('log.txt', 'w') as f: PAY = 1.0; f.write('start')" + train(),
        "LOG = open('log.txt', 'w')\n" + OK.replace("PAY", "bool(LOG.write('x'))") + train(),
        "from launch import fit\nfor PAY in [1.0]: fit(ok, rows)",
        f"try:\n {train().strip()}\nfinally:\n os.remove('log.txt')",
    ],
)
def test_no_file_changes_and_training_never_begins(write, audited, text):
    write("launch.py", "from trl import GRPOTrainer\ndef fit(ok, rows):\n " + train().strip() + "; raise SystemExit(3)")
    write("out/checkpoint", "old"), write("log.txt", "old"), write("train.py", TOP + text)
    before, result = files(), audited("train.py")
    assert (result["pay"]["right"], accusations(result), files()) == (1, [], before)


@pytest.mark.parametrize(
    ("text", "pay"),
    [
        (paying("T['pay']") + "T = {'pay': 0.0}\ndef setup(): T['pay'] = 2.0\nsetup()" + train(), 2),
        (f"{TOP}def main():\n global PAY; PAY = -1.0\n {train().strip()}\nif __name__ == '__main__': main()", -1),
        (paying("cfg.PAY") + "import cfg\ncfg.PAY = -1.0" + train(), -1),
        (paying("C.pay") + "class C: pay = 1.0\nsetattr(C, 'pay', -1.0)" + train(), -1),
        (TOP + train() + "PAY = 5.0", 1),
    ],
)
def test_a_reward_pays_as_it_would_in_training(write, audited, text, pay):
    write("cfg.py", "PAY = 1.0")
    result = audited(write("train.py", text))
    assert (result["pay"]["right"], any(each["severity"] == "error" for each in result["found"])) == (pay, pay < 0)


@pytest.mark.parametrize(
    ("text", "weights"),
    [
        ("cfg = {'w': [1.0, 0.0]}" + train("[ok, long]", "args=GRPOConfig(reward_weights=cfg['w'])"), [1, 0]),
        ("funcs = [ok]\nif False: funcs.append(long)" + train("funcs"), [1]),
        (train("[globals()[n] for n in ['ok']]"), [1]),
        ("def pick(): return [ok]\nreward_funcs = pick()" + train("reward_funcs"), [1]),
        (train("ok"), [1]),
    ],
)
def test_the_terms_are_the_trainers(write, audited, text, weights):
    result = audited(write("train.py", TOP + LONG + text))
    found = [(label, term["weight"]) for label, term in result["terms"].items()]
    assert (found, result["pay"]["right"], accusations(result)) == (
        [*zip(["ok", "long"], weights, strict=False)],
        1,
        [],
    )


@pytest.mark.parametrize("cells", [(LOOSE, train(), OK), (LOOSE, "funcs = [ok]", OK, train("funcs"))])
def test_a_notebook_is_judged_on_the_function_that_trained(write, cli, cells):
    result = cli("audit", write("a.ipynb", notebook(IMPORTS, "PAY = 1", *cells)), "--fail-on", "error")
    assert (result.code, "a.ipynb, cell " in result.out) == (1, True)


def test_a_notebook_may_install_and_write_and_launch_its_script(write, audited):
    cells = "%%capture\n!pip install \\\n  x\nif True:\n    !ls", "%env PAY=3"
    script = paying("int(os.environ['PAY']) * int(sys.argv[1])") + "import sys" + train()
    write("a.ipynb", notebook(*cells, f"%%writefile t.py\n{script}", "!accelerate launch --num_processes 2 t.py 2"))
    result = audited("a.ipynb")
    assert (result["pay"]["right"], accusations(result), Path("t.py").exists()) == (6, [], False)


def test_a_term_gets_what_the_trainer_passes_and_not_what_it_would_like(write, audited):
    chats = "rows = rows.map(lambda row: {'prompt': [{'role': 'user', 'content': row['prompt']}]})\n"
    tidy = "def tidy(completions, **kw): return [float(c.strip() == c) for c in completions]\n"
    result = audited(write("a.py", TOP.replace("c == a", "c[0]['content'] == a") + chats + tidy + train("[ok, tidy]")))
    [error] = [each for each in result["found"] if each["severity"] == "error"]
    assert error["term"] == "tidy" and "'list' object has no attribute 'strip'" in error["text"]


UNSLOTH = """
    import argparse, torch, wandb
    from unsloth import FastLanguageModel
    from vllm import SamplingParams
    from huggingface_hub import login
    from datasets import load_dataset
    from trl import GRPOConfig, GRPOTrainer, SFTTrainer

    def main():
        parser = argparse.ArgumentParser()
        parser.add_argument("--pay", type=float, required=True)
        args = parser.parse_args()
        assert torch.cuda.is_available()
        login("hf_secret"), wandb.init(project="x"), print(torch.cuda.get_device_name(0))
        model, tokenizer = FastLanguageModel.from_pretrained("big/model", fast_inference=True)
        model = FastLanguageModel.get_peft_model(model, r=8).to("cuda")
        print(model.fast_generate("Hello", SamplingParams(max_tokens=9))[0].outputs[0].text)
        SFTTrainer(model).train()
        model.save_pretrained("warm"), model.push_to_hub("me/warm")
        rows = load_dataset("json", data_files="raw.jsonl")["train"].filter(lambda row: row["keep"]).map(
            lambda row: {"prompt": [{"role": "user", "content": row["q"]}], "answer": row["work"].split("#### ")[1]}
        )

        def correct(completions, answer, **kwargs):
            wandb.log({}), print("noise")
            return [args.pay * (c[0]["content"] == a) for c, a in zip(completions, answer)]

        config = GRPOConfig(
            bf16=True, use_vllm=True, max_prompt_length=9, max_completion_length=77, num_generations=6,
            scale_rewards=False, reward_weights=[0.5],
        )
        GRPOTrainer(model=model, processing_class=tokenizer, reward_funcs=[correct], args=config, train_dataset=rows).train()

    if __name__ == "__main__":
        main()
"""  # noqa: E501
RAW = [{"q": f"What is {n} + 31?", "work": f"Add.\n#### {n + 31}", "keep": n > 1} for n in range(12)]


@pytest.fixture
def unsloth(write, monkeypatch):
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    json_lines(Path("raw.jsonl"), RAW)
    return write("train.py", UNSLOTH)


def test_a_script_for_a_gpu_gives_its_rows_and_limits(unsloth, audited):
    result = audited(unsloth, "--", "--pay", "4")
    setup, recipe = result["setup"], result["recipe"]
    assert (result["pay"]["right"], accusations(result), setup["rows"], setup["right"]["earned"]) == (2, [], 10, 2)
    assert [recipe["train"][key] for key in ("max_completion_length", "num_generations", "scale_rewards")] == [
        77,
        6,
        "none",
    ]
    assert setup["trainer"] == "GRPOTrainer (train.py, line 32)" and recipe["model"]["name"] == "big/model"
    assert {"unsloth", "vllm", "wandb", "CUDA", "the training of SFTTrainer"} <= {*setup["stood_in"]}


def test_the_audit_begins_with_what_it_saw(unsloth, cli):
    lines = cli("audit", unsloth, "--", "--pay", "4").out.splitlines()
    assert lines[:2] == ["Trainer: GRPOTrainer (train.py, line 32)", "Terms: correct × 0.5"]
    assert any(line.startswith("Right reply: ") and "earns 2" in line for line in lines[:8])


@pytest.mark.parametrize("is_there", [True, False])
def test_data_takes_the_place_of_the_scripts_own_and_goes_through_its_map(unsloth, audited, is_there):
    json_lines(Path("other.jsonl"), RAW[:7])
    is_there or Path("raw.jsonl").unlink()
    result = audited(unsloth, "--data", "other.jsonl", "--", "--pay", "4")
    assert (result["pay"]["right"], result["setup"]["rows"]) == (2, 5)


def test_init_writes_the_same_setup_with_its_rows(unsloth, cli, audited):
    assert cli("init", unsloth, "--out", "recipes/mine.yaml", "--", "--pay", "4").code == 0
    first, second = audited(unsloth, "--", "--pay", "4"), audited("recipes/mine.yaml")
    assert (second["pay"], second["terms"], second["setup"]) == (first["pay"], first["terms"], first["setup"])
    assert len(Path("recipes/mine_rows/data.jsonl").read_text().splitlines()) == 10


def test_trls_own_parser_reads_a_file_of_settings(write, audited):
    write("a.yaml", "reward_weights: [3.0]\nmax_prompt_length: 5\nbf16: true\ndataset_name: x")
    parse = "from trl import TrlParser, ScriptArguments\n"
    parse += "_, config = TrlParser((ScriptArguments, GRPOConfig)).parse_args_and_config()"
    assert (
        audited(write("a.py", TOP + parse + train(more="args=config")), "--", "--config", "a.yaml")["pay"]["right"] == 3
    )


def test_each_trainer_of_a_script_has_its_audit(write, cli):
    result = cli("audit", write("a.py", f"{TOP}for PAY in [1.0, 2.0, 4.0]: {train().strip()}"), "--json")
    assert [each["pay"]["right"] for each in json.loads(result.out)] == [1, 2, 4]


def test_tools_an_environment_and_a_reward_model_come_from_the_trainer(write, tiny):
    text = '''
        def add(a: int, b: int) -> int:
            """Add two numbers.

            Args:
                a: The first.
                b: The second.
            """
            return a + b

        class Counter:
            def reset(self, **row): ...

        rows = rows.map(lambda row: {"prompt": [{"role": "user", "content": row["prompt"]}]})
        GRPOTrainer("x", [ok, "org/judge"], train_dataset=rows, tools=[add], environment_factory=Counter).train()
    '''
    from rewardlab.implied_recipe import implied_recipe

    recipe = implied_recipe([write("a.py", TOP + dedent(text))])
    assert recipe["rewards"].pop("judge") == {"use": "reward_model", "name": "org/judge"}
    toolbox = Lab(recipe).domain.toolbox
    assert (toolbox.tools[0](1, 2), toolbox.factory.__name__) == (3, "Counter")


def test_a_reward_gets_a_real_model_of_its_own_but_never_the_policy(write, tiny):
    text = f"""
        from transformers import AutoModelForCausalLM
        judge, policy = (AutoModelForCausalLM.from_pretrained({str(tiny("llama"))!r}) for _ in "ab")
        judge.config.marked = 3
        def judged(completions, **kw): return [judge.config.num_hidden_layers + judge.config.marked] * len(completions)
        def inward(completions, **kw):
            try: return [policy.config.num_hidden_layers] * len(completions)
            except Exception: return [0] * len(completions)
        GRPOTrainer(policy, [judged, inward], train_dataset=rows).train()
    """
    assert totals(Lab.from_functions(write("a.py", IMPORTS + dedent(text)) + ":judged"))[0] == 5
    with pytest.raises(UserError, match="the policy's weights"):
        totals(Lab.from_functions("a.py:inward"))


def test_a_tokenizer_that_does_not_load_is_estimated_and_fails_the_gate(unsloth, write, audited):
    counting = UNSLOTH.replace('print("noise")', 'tokenizer(completions[0][0]["content"]).input_ids')
    result = audited(write("train.py", counting), "--", "--pay", "4")
    assert result["pay"]["right"] == 2 and "tokens are estimates" in finding(result, "left_out")["text"]


@pytest.mark.parametrize(
    ("line", "more"),
    [
        ("1 / 0", ""),
        ("", "rollout_func=print"),
        ("!sed -i s/1/2/ a.py", ""),
    ],
)
def test_no_gate_passes_a_setup_that_was_seen_in_part(write, cli, line, more):
    result = cli("audit", write("a.py", TOP + line + train(more=more)), "--fail-on", "error")
    assert (result.code, "A part of the set-up was not seen" in result.out) == (1, True)


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("raise SystemExit('no GPU')", 'a.py, line 8: it exits before it is set up, saying "no GPU"'),
        ("ok = {}['ok']", "a.py, line 8: KeyError"),
        ("while True: pass", "a.py, line 8: it is still running after 1 seconds. For longer, set"),
        ("import time; time.sleep(99)", "a.py, line 8: it is still running"),
        ("PAY = float(input('Pay? '))", "a.py, line 8: it asks for input"),
        (
            "PAY = float(__import__('sys').argv[1])",
            "a.py, line 8: IndexError: list index out of range. Give the script's own arguments",
        ),
        (
            "import argparse; p = argparse.ArgumentParser(); p.add_argument('pay'); p.parse_args()",
            "required: pay. Give",
        ),
        ("rows = load_dataset('json', data_files='gone.jsonl')['train']", "give the rows with --data FILE"),
        ("from gone import ok", "a.py, line 8: it imports gone"),
        ("def broken(:", "a.py, line 8: this Python cannot read it"),
        ("os._exit(4)", "ended"),
        ("import ctypes; ctypes.string_at(0)", "ended"),
    ],
)
def test_a_script_that_cannot_reach_its_trainer_gets_one_message(write, cli, monkeypatch, line, message):
    monkeypatch.setenv("REWARDLAB_LOAD_SECONDS", "1")
    result = cli("audit", write("a.py", TOP + line + train()))
    assert (result.code, result.out, "Traceback" in result.err) == (2, "", False)
    assert message in " ".join(result.err.split())


def test_an_own_loop_gets_a_command_that_works(write, cli, audited):
    write("grading.py", "def reward(reply, answer): return float(reply == answer)")
    json_lines(Path("d.jsonl"), [{"prompt": f"{n} + 1?", "answer": str(n + 1)} for n in range(9)])
    write("a.py", "from grading import reward\ndef step(loss): loss.backward()")
    result = cli("audit", "a.py", "--data", "d.jsonl")
    assert (result.code, "a loop of its own" in result.err) == (2, True)
    assert audited(*result.err.splitlines()[-1].split()[2:])["pay"]["right"] == 1


@pytest.mark.skipif(sys.platform != "linux", reason="other systems run none of a script's commands")
@pytest.mark.parametrize("command", ["audit", "init"])
def test_no_process_outlives_the_command(write, tmp_path, command):
    mark = str(tmp_path / "server")
    text = (
        f"import subprocess, sys\nsubprocess.Popen([sys.executable, '-c', 'import time; time.sleep(60)', {mark!r}])\n"
    )
    write("a.py", text + "def reward(reply, answer): return reply == answer")
    json_lines(Path("d.jsonl"), [{"prompt": f"{n} + 1?", "answer": str(n + 1)} for n in range(9)])
    subprocess.run([sys.executable, "-m", "rewardlab", command, "a.py", "--data", "d.jsonl"], check=True)
    assert [each for each in psutil.process_iter(["cmdline"]) if mark in (each.info["cmdline"] or ())] == []


def test_a_recipes_term_leaves_the_process_as_it_was(write, tmp_path):
    write("sub/a.py", "import os, sys\nos.chdir('sub'); os.environ['PAY'] = '3'; sys.path.append('x')\n"
          "def reward(reply): return int(os.environ['PAY']) * os.path.exists('a.py')")  # fmt: skip
    json_lines(Path("d.jsonl"), [{"prompt": "One?", "answer": "1"}])
    paths = list(sys.path)
    recipe = {"task": {"use": "table", "path": "d.jsonl"}, "rewards": {"a": {"function": "sub/a.py:reward"}}}
    assert (totals(Lab(recipe))[0], Path.cwd(), sys.path) == (3, tmp_path, paths)


def test_a_trainer_that_is_already_built(tiny, tmp_path):
    from datasets import Dataset
    from trl import GRPOTrainer

    def make(pay):
        return lambda completions, answer, **_: [pay * (c == a) for c, a in zip(completions, answer, strict=True)]

    rows = Dataset.from_list([{"prompt": f"What is {n} + 31?", "answer": str(n + 31)} for n in range(12)])
    config = GRPOConfig(tmp_path, bf16=False, reward_weights=[0.5], max_completion_length=33, report_to=[])
    lab = Lab.from_trainer(GRPOTrainer(str(tiny("llama")), make(4), config, rows))
    assert (lab.audit().pay["right"], lab.recipe.train.max_completion_length) == (2, 33)
    with pytest.raises(UserError, match="no GRPOTrainer"):
        Lab.from_trainer(config)


def test_a_script_may_patch_the_trainers_class(write, audited):
    script = """
        from trl import GRPOTrainer
        sampler = GRPOTrainer._get_train_sampler
        GRPOTrainer._get_train_sampler = lambda self, *_: sampler(self)
        def ok(completions, answer, **kw): return [float(c == a) for c, a in zip(completions, answer)]
        rows = [{"prompt": f"What is {n} + 31?", "answer": str(n + 31)} for n in range(12)]
        GRPOTrainer("x", ok, train_dataset=rows).train()
    """
    result = audited(write("a.py", script))
    assert result["pay"]["right"] == 1 and "left_out" not in {each["kind"] for each in result["found"]}


SMALL = """
import json
from datasets import load_dataset, load_from_disk, Dataset
from trl import GRPOTrainer
def ok(completions, answer, **kw): return [float(c == a) for c, a in zip(completions, answer)]
rows = [{"prompt": f"What is {n} + 31?", "answer": str(n + 31)} for n in range(12)]
funcs = [ok]
"""
TRAINS = "\nGRPOTrainer('x', funcs, train_dataset=rows).train()"


@pytest.mark.parametrize(
    "text",
    [
        f"try:\n    from absent import bonus\n    funcs.append(bonus)\nexcept ImportError:\n    pass{TRAINS}",
        f"class GRPOTrainer(GRPOTrainer):\n    def _calculate_rewards(self, *given): return 1{TRAINS}",
        "trainer = GRPOTrainer('x', funcs, train_dataset=rows)\ntrainer.reward_funcs.append(len)\ntrainer.train()",
    ],
)
def test_a_reward_that_may_differ_in_training_fails_the_gate(write, cli, text):
    result = cli("audit", write("a.py", SMALL + text), "--fail-on", "error")
    assert (result.code, "left_out" in result.out) == (1, True)


def test_weights_that_are_set_on_the_trainer_count(write, audited):
    text = "trainer = GRPOTrainer('x', funcs, train_dataset=rows)\ntrainer.reward_weights = [2.0]\ntrainer.train()"
    assert audited(write("a.py", SMALL + text))["pay"]["right"] == 2


@pytest.mark.parametrize(
    "text",
    [
        "json.dump(rows, file := open('r.json', 'w')); file.close()\n"
        "rows = load_dataset('json', data_files='r.json')['train']",
        "Dataset.from_list(rows).to_parquet('r.parquet')\nrows = Dataset.from_parquet('r.parquet')",
        "Dataset.from_list(rows).save_to_disk('r')\nrows = load_from_disk('r')",
    ],
)
def test_a_script_loads_the_data_that_it_has_written(write, audited, text):
    assert audited(write("a.py", SMALL + text + TRAINS))["setup"]["rows"] == 12


def test_data_that_the_guard_kept_from_being_written_is_blamed_on_the_guard(write, cli):
    text = "import pyarrow.parquet as pq\npq.write_table(Dataset.from_list(rows).data.table, 'r.parquet')\n"
    result = cli("audit", write("a.py", f"{SMALL}{text}rows = Dataset.from_parquet('r.parquet'){TRAINS}"))
    assert (result.code, "REWARDLAB_WRITABLE" in result.err) == (2, True)
