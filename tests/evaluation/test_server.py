"""A model behind an OpenAI-compatible server, played by a mock on this machine."""

import base64
import io
import json
import signal
import subprocess
import sys
from threading import Barrier, Event

import pytest
from PIL import Image

from helpers import EXAMPLES, json_lines
from mock_server import KEY, message, serving
from rewardlab import reply_for
from rewardlab.models.chat_server import ChatServer


@pytest.fixture
def server(cli, monkeypatch):
    """`answer(number)` gives each request's status and body, or None to hang up."""

    def evaluate(answer, recipe=EXAMPLES / "tictactoe.yaml", command="eval", options=("--games", 3, "--json")):
        mock.answer = lambda request: answer(request["number"])
        return cli(command, recipe, "--player", mock.url, "--model", "mock", *options)

    with serving(monkeypatch) as mock:
        mock.evaluate = evaluate
        yield mock


@pytest.fixture
def sums(tmp_path):
    json_lines(tmp_path / "sums.jsonl", [{"prompt": f"What is {n} + {7 - n}?", "answer": "7"} for n in range(20)])
    (tmp_path / "sums.yaml").write_text("task: {use: table, path: sums.jsonl}\nrewards: {exact_match: }")
    return tmp_path / "sums.yaml"


def test_it_plays_beside_the_baselines_with_several_requests_at_once(server):
    together = Barrier(3, timeout=60)

    def answer(number):
        if number < 3:
            together.wait()
        return message("<answer>5</answer>", reasoning_content="The middle.")

    result = server.evaluate(answer)
    players = json.loads(result.out)["players"]
    assert list(players) == ["mock", "random"]
    assert (players["mock"]["action_mix"]["5"], players["mock"]["malformed_rate"]) == (1, 0)
    assert len(server.requests) == 3 * players["mock"]["mean_moves"]
    assert {(r["path"], r["model"]) for r in server.requests} == {("/v1/chat/completions", "mock")}
    assert KEY not in result.out + result.err


def test_it_is_sent_the_image_and_told_the_format(server):
    result = server.evaluate(
        lambda _: message(reply_for("left", "Hm.")), "density_max_whole", "play", ("--moves", 1, "--greedy")
    )
    [request] = server.requests
    system, user = request["messages"]
    url = user["content"][0]["image_url"]["url"].removeprefix("data:image/png;base64,")
    assert Image.open(io.BytesIO(base64.b64decode(url))).size == (256, 256)
    assert ("<answer>" in str(system), request["temperature"], "Hm." in result.out) == (True, 0, True)


@pytest.mark.parametrize("content", ["", None])
def test_an_empty_reply_is_the_models_own_and_counts_as_unparsed(server, content):
    players = json.loads(server.evaluate(lambda _: message(content)).out)["players"]
    assert (players["mock"]["unparsed_rate"], players["mock"]["scores"]) == (1, players["random"]["scores"])


def test_slow_and_failing_requests_are_tried_again_and_change_nothing(server, monkeypatch):
    monkeypatch.setattr("rewardlab.models.chat_server.TIMEOUT_SECONDS", 0.5)

    def flaky(number):
        if number == 0:
            server.closing.wait()
        return {0: None, 1: (500, {}), 2: (429, {}), 4: None}.get(number, message(reply_for("5")))

    assert server.evaluate(flaky).out == server.evaluate(lambda _: message(reply_for("5"))).out != ""


@pytest.mark.parametrize(
    "failure", [(500, {}), (401, {"error": f"bad key {KEY}"}), (200, {"choices": []}), (200, "<html>")]
)
def test_a_failed_request_is_never_scored_as_a_move(server, failure):
    options = ["--games", 3, "eval.key_variable=OPENAI_API_KEY"]
    result = server.evaluate(lambda number: failure if number > 3 else message(reply_for("5")), options=options)
    assert (result.code, result.out, "no game is scored" in result.err, KEY in result.err) == (1, "", True, False)


def test_a_server_and_a_model_are_named_together(cli):
    assert "--model" in cli("eval", "sudoku", "--player", "http://127.0.0.1:1/v1").err
    assert "server's URL" in cli("eval", "sudoku", "--model", "mock").err


def test_content_may_come_in_parts(server):
    parts = [{"type": "text", "text": "<think></think>"}, {"type": "text", "text": "<answer>5</answer>"}]
    assert json.loads(server.evaluate(lambda _: message(parts)).out)["players"]["mock"]["malformed_rate"] == 0


def test_a_url_with_a_bad_port_is_refused(cli):
    assert "no server's URL" in cli("eval", "smoke", "--player", "http://127.0.0.1:80a/v1", "--model", "mock").err


def marks(result):
    assert result.code == 0, result.err
    return json.loads(result.out)["players"]["mock"]


def test_cut_and_refused_replies_are_counted_and_the_setting_is_named(server, sums):
    endings = [
        message(None, "length", reasoning_content="Let me"),
        message(None, refusal="No."),
        message(reply_for("7")),
    ]
    result = server.evaluate(lambda number: endings[min(number % 4, 2)], sums, options=["--json"])
    assert [marks(result)["server"][key] for key in ("replies", "cut", "refused")] == [16, 4, 4]
    assert "4 of 16 replies were cut at train.max_completion_length" in result.err


def test_a_right_reply_past_the_length_limit_counts_and_is_reported(server, sums):
    result = server.evaluate(lambda _: message(reply_for("7", "so " * 35_000)), sums, options=["--json", "--greedy"])
    assert (marks(result)["accuracy"], marks(result)["server"]["too_long"]) == (1, 4)
    assert "100,000 characters" in result.err


def test_the_limit_on_tokens_reaches_a_server_under_both_names(server, sums):
    server.evaluate(lambda _: message("7"), sums, options=["train.max_completion_length=33"])
    assert {(each["max_tokens"], each["max_completion_tokens"]) for each in server.requests} == {(33, 33)}


def test_settings_that_a_model_refuses_are_left_out(server, sums):
    def answer(number):
        request = server.requests[number]
        if "max_tokens" in request:
            return 400, {"error": "Unsupported parameter: 'max_tokens'. Use 'max_completion_tokens' instead."}
        if request.get("temperature", 1) != 1:
            return 400, {"error": "Unsupported value: 'temperature' does not support 0 with this model."}
        return message(reply_for("7"))

    result = server.evaluate(answer, sums, options=["--json", "--greedy"])
    assert (marks(result)["accuracy"], "takes no temperature of 0" in result.err) == (1, True)
    assert all("max_completion_tokens" in request for request in server.requests)


def test_the_last_limit_on_tokens_is_never_left_out(server, sums):
    result = server.evaluate(lambda _: (400, {"error": "max_tokens, max_completion_tokens: unsupported"}), sums)
    assert result.code == 1
    assert all(request.keys() & {"max_tokens", "max_completion_tokens"} for request in server.requests)


def test_requests_at_once_is_an_option(server, sums):
    server.evaluate(lambda _: Event().wait(0.01) or message("7"), sums, options=["eval.requests_at_once=1"])
    assert (server.most_at_once, len(server.requests)) == (1, 16)


@pytest.mark.parametrize("stop", ["Ctrl-C", 401])
def test_the_command_ends_while_the_server_still_holds_its_requests(server, sums, stop):
    asked = Event()

    def answer(request):
        if request["number"] == 3:
            asked.set()
            if stop == 401:
                return 401, {}
        server.closing.wait()

    server.answer = answer
    command = [sys.executable, "-m", "rewardlab", "eval", sums, "--player", server.url, "--model", "mock"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True, preexec_fn=hear_ctrl_c) as process:
        assert asked.wait(60)
        if stop == "Ctrl-C":
            process.send_signal(signal.SIGINT)
        assert "Traceback" not in process.communicate(timeout=60)[1]
    assert process.returncode in (1, 130)


def hear_ctrl_c():
    signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.mark.parametrize("answer", [message("", "error"), (200, {"error": {"message": "upstream failed"}})])
def test_a_failure_under_status_200_is_asked_again_and_is_no_reply(server, sums, answer):
    result = server.evaluate(lambda _: answer, sums, options=["--json"])
    assert (result.code, "gave no reply" in result.err) == (1, True)
    start = len(server.requests)
    result = server.evaluate(lambda n: answer if n == start else message(reply_for("7")), sums, options=["--json"])
    assert json.loads(result.out)["players"]["mock"]["accuracy"] == 1


@pytest.mark.parametrize(
    "answer", [(400, {"error": {"code": "content_filter"}}), (403, {"error": "input was flagged"})]
)
def test_a_filtered_prompt_counts_as_a_refusal(server, sums, answer):
    result = server.evaluate(lambda n: message(reply_for("7")) if n else answer, sums, options=["--json"])
    assert (result.code, "1 of 16 replies were refusals" in result.out) == (0, True)


def test_a_server_gets_its_own_fields_back(server):
    call = {"id": "a", "type": "function", "function": {"name": "f", "arguments": "{}"}, "extra_content": {"a": "b"}}
    own = {"reasoning": "Hm.", "reasoning_details": [{"signature": "c"}], "tool_calls": [call]}
    server.answer, client = lambda _: message("", **own), ChatServer(server.url, "mock")
    client.ask([client.ask([], max_tokens=9).message], max_tokens=9)
    assert server.requests[-1]["messages"] == [{"role": "assistant", "content": "", **own}]
