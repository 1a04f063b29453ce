"""Tasks with tools or an environment, in `eval`, the scorer and the adapters."""

import json
import re
import shutil

import pytest

from helpers import EXAMPLES
from mock_server import message, serving
from rewardlab import Lab, UserError
from rewardlab.adapters import easyr1, trl, verl
from rewardlab.api.transcript import as_reply
from rewardlab.recipe import load_recipe
from rewardlab.recipe.stored import store_recipe
from rewardlab.scoring import Group, score

MORE = '''
import random
from calculator import Calculator

def few_calls(completions, environments, **_):
    assert all(hasattr(each, "submit") for each in environments)
    return [-sum(len(message.get("tool_calls", ())) for message in messages) for messages in completions]

async def double(n: int) -> int:
    """Double a number.

    Args:
        n: The number.
    """
    return 2 * n

class Secret(Calculator):
    def reset(self, **row):
        super().reset(product=random.randrange(10**9))
        return f" The secret is {self._product}."

    async def get_reward(self):
        return super().get_reward()

class Undocumented(Calculator):
    def helper(self, x): ...

class NoReset: ...
'''


@pytest.fixture
def recipe(tmp_path):
    for name in ("calculator.py", "products.jsonl"):
        shutil.copy(EXAMPLES / name, tmp_path)
    (tmp_path / "more.py").write_text(MORE)

    def write(rewards=None, **keys):
        task = {"use": "table", "path": "products.jsonl", "environment": "calculator.py:Calculator"} | keys
        (tmp_path / "r.yaml").write_text(json.dumps({"task": task} | ({"rewards": rewards} if rewards else {})))
        return tmp_path / "r.yaml"

    return write


def call(name, **arguments):
    return {
        "role": "assistant",
        "tool_calls": [{"type": "function", "function": {"name": name, "arguments": arguments}}],
    }


def solver(messages, tools):
    assert [tool["function"]["name"] for tool in tools] == ["multiply", "submit"]
    last = messages[-1]
    if last["role"] == "user":
        a, b = map(int, re.findall(r"\d+", last["content"]))
        return call("multiply", a=a, b=b)
    return call("submit", answer=int(last["content"])) if last["name"] == "multiply" else "Done."


def test_a_function_plays_and_the_environments_reward_is_added(recipe):
    lab = Lab(recipe({"few": {"function": "more.py:few_calls", "weight": 0.1}}))
    marks = lab.evaluate(solver, samples=2)["players"]["solver"]
    assert (marks["rewards"], marks["tool_calls"], marks["accuracy"]) == ({"few": -2, "Calculator": 1}, 2, None)
    assert marks["mean_reward"] == pytest.approx(0.8)


def test_a_server_plays_with_openais_form_of_calls(recipe, cli, monkeypatch):
    def answer(request):
        chat = request["messages"]
        if chat[-1]["role"] == "tool":
            [made] = chat[-2]["tool_calls"]
            assert (made["id"], type(made["function"]["arguments"])) == (chat[-1]["tool_call_id"], str)
        if isinstance(said := solver(chat, request["tools"]), str):
            return message(said)
        function = said["tool_calls"][0]["function"]
        function["arguments"] = json.dumps(function["arguments"])
        return message(None, "tool_calls", tool_calls=[{"id": f"call{len(chat)}", "function": function}])

    with serving(monkeypatch) as server:
        server.answer = answer
        result = cli("eval", recipe(), "--player", server.url, "--model", "mock")
    assert re.search(r"mock .* 1\.00 ± \S+ +2\.00", result.out), result.out + result.err


def test_errors_are_results_and_the_rounds_have_a_limit(recipe):
    results = set()

    def clumsy(messages):
        results.update(each["content"] for each in messages if each["role"] == "tool")
        return [call("nothing"), call("multiply", a=1), call("double", n=4)][len(messages) // 2 % 3]

    lab = Lab(recipe(tools=["more.py:double"]), overrides=["train.trl.max_tool_calling_iterations=3"])
    assert lab.evaluate(clumsy, greedy=True)["players"]["clumsy"]["tool_calls"] == 4
    missing = "Calculator.multiply() missing 1 required positional argument: 'b'"
    assert results == {"8", str({"error": "Tool nothing not found."}), str({"error": missing})}


def test_what_reset_returns_is_shown_and_each_reply_keeps_its_own_environment(recipe):
    def reader(messages):
        told = re.search(r"secret is (\d+)", messages[-1]["content"])
        return call("submit", answer=int(told[1])) if told else "Done."

    assert Lab(recipe(environment="more.py:Secret")).evaluate(reader)["players"]["reader"]["mean_reward"] == 1


def transcripts(product):
    received = {"role": "tool", "name": "submit", "content": "Received."}
    in_openais_form = call("submit")
    in_openais_form["tool_calls"][0]["function"]["arguments"] = json.dumps({"answer": product})
    return [
        [call("submit", answer=product), received, {"role": "assistant", "content": "Done."}],
        [in_openais_form, received],
        [call("submit", answer=1), received],
        [{"role": "assistant", "content": f"I submitted {product}."}, received],
    ]


def test_recorded_conversations_are_replayed_in_the_scorer_and_the_adapters(recipe):
    path = recipe({"few": {"function": "more.py:few_calls", "weight": 0.25}})
    lab, row = Lab(path), trl.dataset(load_recipe(path))[0]
    problem = lab.domain.decode(json.loads(row["ground_truth"])["state"])
    replies, truth, expected = transcripts(row["product"]), row["ground_truth"], [0.75, 0.75, -0.25, 0]
    assert score(lab, [Group(problem, 0, list(map(as_reply, replies)))]).totals.tolist() == expected
    assert [verl.compute_score(str(path), reply, truth)["score"] for reply in replies] == expected
    inputs = [{"response": reply, "ground_truth": truth} for reply in replies]
    assert [each["overall"] for each in easyr1.compute_score(inputs, recipe=str(path))] == expected
    [few], weights = trl.reward_functions(lab.recipe), trl.reward_weights(lab.recipe)
    assert (few(replies, [truth] * 4), weights) == ([-1, -1, -1, 0], [0.25])


def test_the_answer_is_the_models_last_word_and_never_a_tools(recipe):
    lab = Lab(recipe({"exact_match": None}, answer="product", environment=None), overrides=["reply=whole"])
    problem = lab.domain.problems[0]
    start = [call("multiply") | {"content": "Let me see."}, {"role": "tool", "content": problem.answer}]
    replies = [start, [*start, {"role": "assistant", "content": problem.answer}]]
    assert score(lab, [Group(problem, 0, list(map(as_reply, replies)))]).totals.tolist() == [0, 1]


def test_the_environments_reward_can_be_given_a_label_and_a_weight(recipe):
    lab = Lab(recipe({"solved": {"use": "environment_reward", "weight": 3}}))
    assert (lab.labels, lab.evaluate(solver)["players"]["solver"]["mean_reward"]) == (("solved",), 3)


def test_a_stored_recipe_takes_the_environment_along(recipe, tmp_path):
    (folder := tmp_path / "stored").mkdir()
    store_recipe(load_recipe(recipe(environment="more.py:Secret", tools="more.py:double")), folder)
    for name in ("more.py", "calculator.py"):
        (tmp_path / name).unlink()
    assert [tool.__name__ for tool in Lab(folder).domain.toolbox.tools] == ["double", "multiply", "submit"]


def test_an_environment_in_a_training_script_is_taken_without_running_it(recipe, tmp_path):
    ending = "\nfrom trl import GRPOTrainer\nGRPOTrainer(model='x', environment_factory=Calculator).train()\n"
    (tmp_path / "train.py").write_text((EXAMPLES / "calculator.py").read_text() + ending)
    assert Lab(recipe(environment="train.py:Calculator")).evaluate(solver)["players"]["solver"]["mean_reward"] == 1


@pytest.mark.parametrize(
    ("keys", "cause"),
    [
        ({"environment": "more.py:NoReset"}, "needs a method reset"),
        ({"environment": "more.py:Secrett"}, "Did you mean Secret"),
        ({"environment": "more.py:Undocumented"}, "helper needs type hints"),
        ({"tools": ["more.py:double"] * 2}, "two tools are named double"),
        ({"environment": None, "answer": None}, "rewards: is required"),
    ],
)
def test_faults_are_named(recipe, keys, cause):
    with pytest.raises(UserError, match=cause):
        Lab(recipe(**keys)).evaluate(solver)
