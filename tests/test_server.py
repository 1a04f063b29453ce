"""A model behind an OpenAI-compatible server, played by a mock on this machine."""

import base64
import io
import json
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import count
from threading import Barrier, Event, Thread
from types import SimpleNamespace

import pytest
from PIL import Image

from helpers import EXAMPLES
from rewardlab import reply_for

KEY = "sk-not-a-real-key"


def message(content, **more):
    return 200, {"choices": [{"index": 0, "message": {"role": "assistant", "content": content, **more}}]}


@pytest.fixture
def server(cli, monkeypatch):
    """`answer(number)` gives each request's status and body, or None to hang up."""
    mock, numbers = SimpleNamespace(requests=[], closing=Event()), count()

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            mock.requests.append(request | {"path": self.path, "key": self.headers["Authorization"]})
            if answer := mock.answer(next(numbers)):
                self.send_response(answer[0])
                self.send_header("Content-Type", "application/json")
                self.send_header("Retry-After-Ms", "1")
                self.end_headers()
                self.wfile.write(json.dumps(answer[1]).encode())

        def log_message(self, *_):
            pass

    def evaluate(answer, recipe=EXAMPLES / "tictactoe.yaml", command="eval", options=("--games", 3, "--json")):
        mock.answer = answer
        return cli(command, recipe, "--player", f"http://127.0.0.1:{http.server_port}/v1", "--model", "mock", *options)

    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    monkeypatch.setenv("NO_PROXY", "127.0.0.1")
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as http:
        Thread(target=http.serve_forever, args=[0.01], daemon=True).start()
        mock.evaluate = evaluate
        yield mock
        mock.closing.set()
        http.shutdown()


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
    assert {(r["path"], r["model"], r["key"]) for r in server.requests} == {
        ("/v1/chat/completions", "mock", f"Bearer {KEY}")
    }
    assert KEY not in result.out + result.err


def test_it_is_sent_the_image_and_told_the_format(server):
    result = server.evaluate(
        lambda _: message(reply_for("left", "Hm.")), "density_max", "play", ("--moves", 1, "--greedy")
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
    monkeypatch.setattr("rewardlab.evaluation.server.TIMEOUT_SECONDS", 0.5)

    def flaky(number):
        if number == 0:
            server.closing.wait()
        return {0: None, 1: (500, {}), 2: (429, {}), 4: None}.get(number, message(reply_for("5")))

    assert server.evaluate(flaky).out == server.evaluate(lambda _: message(reply_for("5"))).out != ""


@pytest.mark.parametrize(
    "failure", [(500, {}), (401, {"error": f"bad key {KEY}"}), (200, {"choices": []}), (200, "<html>")]
)
def test_a_failed_request_is_never_scored_as_a_move(server, failure):
    result = server.evaluate(lambda number: failure if number > 3 else message(reply_for("5")))
    assert (result.code, result.out, "no game is scored" in result.err, KEY in result.err) == (1, "", True, False)


def test_a_server_and_a_model_are_named_together(cli):
    assert "--model" in cli("eval", "sudoku", "--player", "http://127.0.0.1:1/v1").err
    assert "server's URL" in cli("eval", "sudoku", "--model", "mock").err


def test_content_may_come_in_parts(server):
    parts = [{"type": "text", "text": "<think></think>"}, {"type": "text", "text": "<answer>5</answer>"}]
    assert json.loads(server.evaluate(lambda _: message(parts)).out)["players"]["mock"]["malformed_rate"] == 0


def test_a_url_with_a_bad_port_is_refused(cli):
    assert "no server's URL" in cli("eval", "smoke", "--player", "http://127.0.0.1:80a/v1", "--model", "mock").err
