"""An OpenAI-compatible server on this machine, whose answers a test gives."""

import json
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Event, Lock, Thread
from types import SimpleNamespace

KEY = "sk-not-a-real-key"


def message(content, finish_reason="stop", **more):
    choice = {"index": 0, "message": {"role": "assistant", "content": content, **more}, "finish_reason": finish_reason}
    return 200, {"choices": [choice]}


def between(tag, request):
    """The text that a judge was given inside a tag."""
    return request["messages"][0]["content"].partition(f"<{tag}>\n")[2].partition(f"\n</{tag}>")[0]


class _Server(ThreadingHTTPServer):
    request_queue_size = 128


@contextmanager
def serving(monkeypatch):
    """Set `answer(request)` to give each request's status, body and any headers, or None to hang up."""
    mock, lock = SimpleNamespace(requests=[], closing=Event(), at_once=0, most_at_once=0), Lock()

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            with lock:
                request |= {"path": self.path, "key": self.headers["Authorization"], "number": len(mock.requests)}
                mock.requests.append(request)
                mock.at_once += 1
                mock.most_at_once = max(mock.most_at_once, mock.at_once)
            answer = mock.answer(request)
            with lock:
                mock.at_once -= 1
            with suppress(OSError):  # The client has given up.
                if answer:
                    self.send_response(answer[0])
                    self.send_header("Content-Type", "application/json")
                    for name, value in dict(*answer[2:]).items():
                        self.send_header(name, value)
                    self.end_headers()
                    self.wfile.write(json.dumps(answer[1]).encode())

        def log_message(self, *_):
            pass

    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    monkeypatch.delenv("OPENAI_BASE_URL", raising=False)
    monkeypatch.setenv("NO_PROXY", "127.0.0.1")
    monkeypatch.setattr("rewardlab.models.chat_server.BACKOFF_SECONDS", 0)
    with _Server(("127.0.0.1", 0), Handler) as http:
        Thread(target=http.serve_forever, args=[0.01], daemon=True).start()
        mock.url = f"http://127.0.0.1:{http.server_port}/v1"
        try:
            yield mock
        finally:
            mock.closing.set()
            http.shutdown()
