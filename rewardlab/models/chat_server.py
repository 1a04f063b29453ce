"""A client of OpenAI-compatible chat servers, for players and for judges."""

import json
import os
import re
import sys
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from itertools import count
from typing import Any, NamedTuple
from urllib.parse import unquote, urlsplit

from rewardlab.api.transcript import Message, whole_reply
from rewardlab.base.awaiting import WAITING_EVENT
from rewardlab.base.credentials import hide, remember
from rewardlab.base.errors import RewardlabError, UserError, describe, excerpt

# The waits double up to their cap. Those for a rate limit add up to nearly two minutes.
RETRIES, RATE_LIMIT_RETRIES, BACKOFF_SECONDS, LONGEST_BACKOFF, LONGEST_RETRY_AFTER = 4, 12, 0.25, 16.0, 120.0
TIMEOUT_SECONDS, MOST_CONNECTIONS = 300.0, 256
_OPENAI = "https://api.openai.com"
_SAME_FOR_EVERY_REQUEST = (401, 402, 403, 404, 405)
# Ollama reads only the first, and some of OpenAI's models refuse it. So both are sent until one is refused.
_LIMITS = ("max_tokens", "max_completion_tokens")
_UNSUPPORTED = re.compile(r"support|unrecogni[sz]ed|unknown|unexpected|not permitted|not allowed", re.I)
_FILTERED = re.compile(r"content_filter|content_policy|moderation|flagged", re.I)
_OWN_FIELDS = "server_fields"


class ServerError(RewardlabError):
    """A request failed. If the cause is `lasting`, such as a wrong key or address, so would all the others."""

    def __init__(self, message: str, lasting: bool = False) -> None:
        super().__init__(message)
        self.lasting = lasting


class Response(NamedTuple):
    """A server's reply, as a message in TRL's form.

    It says whether the reply was `cut` at the token limit, or `refused`.
    """

    message: Message
    cut: bool
    refused: bool


class ChatServer:
    """One model at one base URL. It may be asked from several threads at once.

    The server gets only the key in the environment variable `key_variable`, or the login in its own URL.
    """

    def __init__(self, url: str, model: str, key_variable: str | None = None) -> None:
        self._url, self._model = _endpoint(url), model
        self._key = os.getenv(key_variable or _default_key_variable(self._url), "").strip()
        remember({"url": url, "api_key": self._key})
        self._session, self._has_answered = _session(self._url, self._key), False
        self.unsupported = set[str]()

    @property
    def host(self) -> str:
        return urlsplit(self._url).netloc.rpartition("@")[2]

    def ask(self, chat: Sequence[Message], *, max_tokens: int, tools: Any = (), **settings: Any) -> Response:
        """Send a chat, and return the reply. A setting that the server refuses is left out from then on."""
        request = {"model": self._model, "messages": list(map(_to_wire, chat))} | ({"tools": tools} if tools else {})
        settings = dict.fromkeys(_LIMITS, max_tokens) | settings
        while True:
            sent = {name: value for name, value in settings.items() if not (value is None or name in self.unsupported)}
            status, body = self._post_until_answered(request | sent)
            if status == 200:
                return self._read(body)
            if status in (400, 403) and _FILTERED.search(body):
                return Response({"role": "assistant", "content": ""}, cut=False, refused=True)
            if status not in (400, 422) or not (name := _refused_setting(body, sent)):
                advice = "" if status != 401 or self._key else "No key was sent: name its variable as `key_variable`. "
                raise self._error(f"{advice}status {status}: {body}", lasting=status in _SAME_FOR_EVERY_REQUEST)
            self.unsupported.add(name)

    def _post_until_answered(self, request: Mapping[str, Any]) -> tuple[int, str]:
        """Try again after a broken connection, a rate limit or a failure of the server, even one under status 200."""
        from requests import RequestException

        for attempt in count():
            wait = BACKOFF_SECONDS and min(BACKOFF_SECONDS * 2**attempt, LONGEST_BACKOFF)
            try:
                response = self._session.post(self._url, json=request, timeout=TIMEOUT_SECONDS)
            except (RequestException, UnicodeError) as error:
                if attempt >= RETRIES:
                    raise self._connection_error(error) from None
            else:
                self._has_answered, body = True, response.content.decode(errors="replace")
                status = _failure_in(body) or 200 if response.status_code == 200 else response.status_code
                is_limited = status == 429 and "insufficient_quota" not in body
                retries = RATE_LIMIT_RETRIES if is_limited else RETRIES if status in (408, 409) or status >= 500 else 0
                if attempt >= retries:
                    return status, body
                with suppress(ValueError):  # It may be a date.
                    wait = max(wait, min(float(response.headers.get("Retry-After", 0)), LONGEST_RETRY_AFTER))
            sys.audit(WAITING_EVENT, wait)
            time.sleep(wait)
        raise AssertionError

    def _read(self, body: str) -> Response:
        try:
            choice = json.loads(body)["choices"][0]
            message, reason = _from_wire(choice["message"]), choice.get("finish_reason")
        except (ValueError, AttributeError, LookupError, TypeError):
            raise self._error(f"its answer holds no message: {body}") from None
        refused = bool(choice["message"].get("refusal")) or reason == "content_filter"
        return Response(message, reason == "length", refused)

    def _connection_error(self, error: Exception) -> ServerError:
        cause = getattr(next(iter(error.args), None), "reason", error)
        absent = re.search("NewConnection|NameResolution|ConnectTimeout|SSL|Proxy", type(cause).__name__)
        return self._error(describe(cause), lasting=bool(absent) and not self._has_answered)

    def _error(self, cause: str, lasting: bool = False) -> ServerError:
        shown = hide(cause.replace(self._key, "…") if self._key else cause)
        return ServerError(f"the server at {self.host} gave no reply: {excerpt(shown, 400)}", lasting)


def _endpoint(url: str) -> str:
    try:
        parts = urlsplit(url.strip())
        if parts.scheme not in ("http", "https") or not parts.hostname or parts.port == 0:
            raise ValueError("write it as http://HOST:PORT/v1")
    except ValueError as error:
        raise UserError(f"this is no server's URL: {error}.") from None
    base = parts.path.rstrip("/").removesuffix("/chat/completions")
    return parts._replace(path=f"{base}/chat/completions").geturl()


def _default_key_variable(url: str) -> str:
    """Return "OPENAI_API_KEY" for OpenAI, or for the server that OPENAI_BASE_URL names. Other servers get no key."""
    owner = os.getenv("OPENAI_BASE_URL") or _OPENAI
    return "OPENAI_API_KEY" if urlsplit(url)[:2] == urlsplit(owner)[:2] else ""


def _session(url: str, key: str) -> Any:
    from requests import Session  # Few commands need a server.
    from requests.adapters import HTTPAdapter
    from requests.auth import HTTPBasicAuth

    def with_key(request: Any) -> Any:
        request.headers.update({"Authorization": f"Bearer {key}"} if key else {})
        return request

    class SessionWithoutNetrc(Session):
        def rebuild_auth(self, prepared_request: Any, response: Any) -> None:
            if self.should_strip_auth(response.request.url, prepared_request.url):
                prepared_request.headers.pop("Authorization", None)

    session, parts = SessionWithoutNetrc(), urlsplit(url)
    has_login = parts.username and not key
    session.auth = (
        HTTPBasicAuth(unquote(parts.username or ""), unquote(parts.password or "")) if has_login else with_key
    )
    for scheme in ("http://", "https://"):
        session.mount(scheme, HTTPAdapter(pool_maxsize=MOST_CONNECTIONS))
    return session


def _failure_in(body: str) -> int | None:
    """Return the status that a failure reported under status 200 stands for, as OpenRouter sends them."""
    with suppress(ValueError, AttributeError, LookupError, TypeError):
        answer = json.loads(body)
        choice = (answer.get("choices") or [{}])[0]
        if (error := answer.get("error") or choice.get("error")) or choice.get("finish_reason") == "error":
            code = error.get("code") if isinstance(error, dict) else None
            return code if code in (403, 429) else 502
    return None


def _refused_setting(complaint: str, sent: Mapping[str, Any]) -> str | None:
    """Find the setting to leave out. Servers refuse structured output in too many words to look for."""
    needed = () if sent.keys() >= set(_LIMITS) else _LIMITS
    named = [name for name in sent if name not in needed and re.search(rf"\b{name}\b", complaint)]
    if named and (_UNSUPPORTED.search(complaint) or set(named) >= set(_LIMITS)):
        return min(named, key=complaint.index)
    return "response_format" if "response_format" in sent else None


def _from_wire(given: Mapping[str, Any]) -> Message:
    message: Message = {"role": "assistant", "content": whole_reply({"content": given.get("content")})}
    if (reasoning := given.get("reasoning_content") or given.get("reasoning")) is not None:
        message["reasoning_content"] = str(reasoning)
    for call in given.get("tool_calls") or ():
        function = {"name": call["function"]["name"], "arguments": call["function"].get("arguments") or {}}
        with suppress(ValueError, TypeError):  # Bad JSON is the model's own mistake, which the tool's result tells it.
            function["arguments"] = json.loads(function["arguments"])
        message.setdefault("tool_calls", []).append({"id": None, **call, "type": "function", "function": function})
    own = {name: value for name, value in given.items() if value and name not in ("role", "content", "tool_calls")}
    return message | {_OWN_FIELDS: own} if own and given.get("tool_calls") else message


def _to_wire(message: Message) -> Message:
    """Convert a message to the server's form.

    The server's own fields, such as a reasoning signature, go back unchanged.
    """

    def with_json_arguments(call: Mapping[str, Any]) -> dict[str, Any]:
        return {**call, "function": {**call["function"], "arguments": json.dumps(call["function"]["arguments"])}}

    if _OWN_FIELDS in message:
        message = {name: message[name] for name in ("role", "content", "tool_calls")} | message[_OWN_FIELDS]
    calls = list(map(with_json_arguments, message.get("tool_calls") or ()))
    return message | {"tool_calls": calls} if calls else message
