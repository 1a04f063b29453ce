"""Keys, passwords and tokens stay out of all that is printed and stored, and go only to their own host."""

import base64
import json
from pathlib import Path

import pytest

from audit_helpers import rows_of
from helpers import SMALL, json_lines
from mock_server import KEY, message, serving
from rewardlab import Lab
from rewardlab.base.credentials import with_secrets, without_secrets
from rewardlab.scoring import Group, score

SECRETS = {"option": "sk-fake111", "password": "fake222", "query": "fake333", "in the code": "sk-fake444fake444fake444"}
PLUGIN = f"""
import rewardlab

CLIENT = dict(api_key="{SECRETS["in the code"]}")

def keyed(turn, *, api_key: str):
    assert (api_key[::-1], CLIENT["api_key"][::-1]) == ("{SECRETS["option"][::-1]}", "{SECRETS["in the code"][::-1]}")
    if "nan" in turn.completion:
        raise ValueError(f"the key {{api_key}} was refused")
    return float(turn.action in ("left", "7"))

@rewardlab.hookimpl
def rewardlab_rewards():
    return {{"keyed": keyed}}
"""
VARIABLES = {
    "KEYED_API_KEY": "option",
    "JUDGE_PASSWORD": "password",
    "JUDGE_KEY": "query",
    "MINE_API_KEY": "in the code",
}


@pytest.fixture
def server(monkeypatch):
    with serving(monkeypatch) as mock:
        mock.answer = lambda _: message("Score: 7")
        yield mock


def with_login(server):
    return server.url.replace("://", f"://me:{SECRETS['password']}@") + f"?key={SECRETS['query']}"


def test_no_command_prints_or_stores_a_secret(cli, write, server, quick, monkeypatch):
    keyed, judge = {"api_key": SECRETS["option"]}, {"url": with_login(server), "model": "m"}
    json_lines(Path("rows.jsonl"), rows_of())
    task = {"task": {"use": "table", "path": "rows.jsonl"}, "rewards": {"keyed": keyed, "judge": judge}}
    write("given/mine.py", PLUGIN)
    write("given/task.yaml", json.dumps({"plugins": ["mine.py"], **task}))
    write(
        "given/game.yaml",
        json.dumps({"extends": "density_max_whole", "plugins": ["mine.py"], "rewards": {"keyed": keyed}}),
    )
    write(
        "given/sweep.yaml",
        json.dumps(
            {"recipe": "game.yaml", "rung": "audit", "seeds": 1, "grid": {"rewards.keyed.api_key": [SECRETS["option"]]}}
        ),
    )
    write("given/f.py", "def f(reply, answer, api_key): return float(reply == str(answer))")
    rehearsal = ["rehearse={seeds: 1, steps: 2, games: 2}", *SMALL]
    commands = [
        ("validate", "given/task.yaml"),
        ("audit", "given/task.yaml", "audit.budget=20"),
        ("audit", "given/task.yaml", "audit.budget=20", "--json"),
        ("report", "audit.json", "--out", "audit.html"),
        ("dataset", "given/task.yaml", "--out", "data", "--for", "trl"),
        ("eval", "given/task.yaml", "--player", with_login(server), "--model", "m", "--json"),
        ("init", "given/f.py", "--data", "rows.jsonl", f"rewards.f.api_key={SECRETS['option']}", "--out", "f.yaml"),
        ("rehearse", "given/game.yaml", *rehearsal, "--out", "rehearsal", "--json"),
        ("sweep", "given/sweep.yaml", *SMALL, "--out", "sweep", "--json"),
        ("run", "given/game.yaml", *quick("llama"), "--out", "run", "--json"),
        ("run", "given/game.yaml", *quick("llama"), "train.steps=6", "--out", "run", "--resume"),
        ("report", "run", "sweep", "rehearsal", "--out", "all.html"),
        ("diagnose", "run", "--json"),
    ]
    for command in commands:
        result = cli(*command)
        assert result.code == 0, (command, result.err)
        write(f"{command[0]}.json", result.out)
        assert not [secret for secret in SECRETS.values() if secret in result.out + result.err], command
    assert not json.loads(Path("sweep/results.json").read_text())["failed"]
    for file in (each for each in Path().rglob("*") if each.is_file() and each.parts[0] != "given"):
        assert not [secret for secret in SECRETS.values() if secret.encode() in file.read_bytes()], file

    result = cli("validate", "data")
    assert (result.code, "export REWARDLAB_SECRET_KEYED_API_KEY=" in result.err) == (2, True)
    for variable, name in VARIABLES.items():
        monkeypatch.setenv(f"REWARDLAB_SECRET_{variable}", SECRETS[name])
    lab = Lab("data", overrides=["rewards.judge.rubric=Another?"])
    assert score(lab, [Group(lab.domain.problems[0], 0, ["<answer>7</answer>"])]).totals.tolist() == [1.7]
    login = base64.b64encode(f"me:{SECRETS['password']}".encode()).decode()
    assert server.requests[-1]["key"] == f"Basic {login}" and server.requests[-1]["path"].endswith(SECRETS["query"])
    assert cli("run", "run/recipe.yaml", "train.steps=8", "--out", "run", "--resume").code == 0


@pytest.mark.parametrize(
    "data",
    [
        {"hf_token": "abc"},
        {"password": "swordfish"},
        {"token": "tok-123456"},
        {"headers": {"Authorization": "Bearer abc.def"}},
        {"headers": {"X-Api-Key": "abc"}},
        {"url": "https://ghp123456@example.org/x"},
        {"database": "postgresql://me:p%40ss@localhost/db"},
        {"arguments": ["--openai-api-key", "abc", "--steps", "5"]},
        {"arguments": ["--api_key=abc123456"]},
        {"function": "judge.py:make(api_key='abc123456')"},
        {"api_keys": ["abc123456"]},
        {"headers": {"Cookie": "session=abc"}},
        {"code": 'API_KEYS: list[str] = [\n    "abc123456",\n]'},
        {"code": 'post(url, auth=("bob", "abc123456"))'},
        {"code": '{"model": "llama3", "api_key": "abc123456"}'},
        {"anything": "sk-proj-Abcdefgh12345678"},
    ],
)
def test_a_secret_is_found_in_any_of_its_places_and_can_be_put_back(data, monkeypatch):
    hidden = without_secrets(data, found=(found := {}))
    [(variable, secret)] = found.items()
    assert secret not in json.dumps(hidden) and without_secrets(hidden) == hidden
    monkeypatch.setenv(variable, secret)
    assert with_secrets(hidden) == data


def test_other_options_stay(tmp_path):
    data = {
        **{"key": "answer", "answer_key": "solution2", "eos_token": "<|im_end|>", "max_tokens": 100, "secret": 7},
        **{"key_variable": "MY_KEY", "api_key": "EMPTY", "columns": {"secret": "gold"}},
        **{"sort_key": "created_at_2024", "score_key": "rouge1_fmeasure", "token": "step_1", "PWD": str(tmp_path)},
        "system": "Call /search?key=name&token=next. Send the header Bearer YOUR_TOKEN.",
        "url": "https://host:8000/v1?api-version=2024-01-01",
        "code": 'key = "level"; api_key = os.getenv("OPENAI_API_KEY"); url = f"{base}?key={key}"',
    }
    assert without_secrets(data) == data


@pytest.mark.parametrize("named_by", [None, "key_variable", "OPENAI_BASE_URL"])
def test_a_server_gets_only_the_key_that_was_named_for_it(cli, write, server, monkeypatch, named_by):
    monkeypatch.setenv("NETRC", str(Path(write("netrc", "default login me password fake")).absolute()))
    monkeypatch.setenv("OPENAI_BASE_URL", server.url if named_by == "OPENAI_BASE_URL" else "")
    named = {"key_variable": "OPENAI_API_KEY"} if named_by == "key_variable" else {}
    task = {"use": "table", "path": str(json_lines(Path("rows.jsonl"), rows_of()))}
    recipe = {"task": task, "rewards": {"judge": {"url": server.url, "model": "m", **named}}, "eval": named}
    assert cli("eval", write("r.yaml", json.dumps(recipe)), "--player", server.url, "--model", "m").code == 0
    assert {"response_format" in request for request in server.requests} == {True, False}
    assert {request["key"] for request in server.requests} == {named_by and f"Bearer {KEY}"}
