"""A server on 127.0.0.1 that speaks OpenAI's and Anthropic's wire formats, for the real SDKs to call.

    with LoopbackRater(lambda request: {"same": request.data["a"] == request.data["b"]}) as server:
        rater = server.rater(memo, "anthropic")

The function returns a dict (sent as the model's JSON), a string (the model's text) or a `Reply`.
"""

import json
import threading
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any

from anchorlab.raters.service import Rater

PROVIDERS = ("openai", "anthropic", "compatible")
INPUT_TOKENS, OUTPUT_TOKENS = 11, 7


@dataclass
class Request:
    number: int  # from 0, in order of arrival
    path: str
    headers: dict[str, str]  # names in lower case
    body: dict[str, Any]

    @property
    def anthropic(self):
        return self.path.startswith("/v1/messages")

    @property
    def instructions(self):
        return _text(self.body["system"] if self.anthropic else self.body["messages"][0]["content"])

    @property
    def data(self):
        return json.loads(_text(next(m["content"] for m in self.body["messages"] if m["role"] == "user")))

    @property
    def schema(self):
        if self.anthropic:
            return self.body["output_config"]["format"]["schema"]
        return self.body["response_format"]["json_schema"]["schema"]


def _text(content):
    return content if isinstance(content, str) else "".join(block["text"] for block in content)


@dataclass
class Reply:
    text: str = ""  # the model's words, or the error's message when the status is not 200
    status: int = 200
    ending: str = "stop"  # or "length" or "refusal"
    headers: dict[str, str] = field(default_factory=dict)
    raw: bytes | None = None  # sent in place of a well-formed body
    hang_up: bool = False  # closes the connection halfway through the body


def error(status, message="something went wrong"):
    """An HTTP error that the SDKs retry, if they do, without their usual back-off."""
    return Reply(message, status, headers={"retry-after-ms": "1"})


def _body(request, reply):
    if reply.status != 200:
        return {"type": "error", "error": {"type": "api_error", "message": reply.text}}
    refused = reply.ending == "refusal"
    if request.anthropic:
        return {
            "id": "msg_1",
            "type": "message",
            "role": "assistant",
            "model": request.body["model"],
            "content": [{"type": "text", "text": reply.text}] if reply.text else [],
            "stop_reason": {"stop": "end_turn", "length": "max_tokens", "refusal": "refusal"}[reply.ending],
            "usage": {"input_tokens": INPUT_TOKENS, "output_tokens": OUTPUT_TOKENS},
        }
    message = {"content": None, "refusal": reply.text or "No."} if refused else {"content": reply.text}
    return {
        "id": "chatcmpl-1",
        "object": "chat.completion",
        "created": 0,
        "model": request.body["model"],
        "choices": [
            {
                "index": 0,
                "message": {"role": "assistant", **message},
                "finish_reason": "stop" if refused else reply.ending,
            }
        ],
        "usage": {
            "prompt_tokens": INPUT_TOKENS,
            "completion_tokens": OUTPUT_TOKENS,
            "total_tokens": INPUT_TOKENS + OUTPUT_TOKENS,
        },
    }


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["content-length"])))
        headers = {name.lower(): value for name, value in self.headers.items()}
        request, reply = self.server.owner._serve(self.path, headers, body)
        payload = json.dumps(_body(request, reply)).encode() if reply.raw is None else reply.raw
        with suppress(ConnectionError):  # a cancelled client has left
            self.send_response(reply.status)
            sent = {"content-type": "application/json", "content-length": str(len(payload))} | reply.headers
            for name, value in sent.items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(payload[: len(payload) // 2] if reply.hang_up else payload)

    def log_message(self, *_):
        pass


class _Server(ThreadingHTTPServer):
    request_queue_size = 128


class LoopbackRater:
    """`answer` may be replaced while the server runs. `requests` holds all that arrived."""

    def __init__(self, answer: Callable[[Request], dict | str | Reply]):
        self.answer, self.requests, self.most_at_once = answer, [], 0
        self._at_once, self._lock = 0, threading.Lock()
        self._http = _Server(("127.0.0.1", 0), _Handler)
        self._http.owner = self
        self.root = f"http://127.0.0.1:{self._http.server_port}"
        self.url = f"{self.root}/v1"

    def name(self, provider="compatible", model="judge"):
        """A rater's name that leads here, as a user would type it."""
        return f"{model}@{self.url}" if provider == "compatible" else f"{provider}/{model}@{self.url}"

    def rater(self, memo, provider="compatible", **options):
        return Rater(self.name(provider), memo, **options)

    def _serve(self, path, headers, body):
        with self._lock:
            request = Request(len(self.requests), path, headers, body)
            self.requests.append(request)
            self._at_once += 1
            self.most_at_once = max(self.most_at_once, self._at_once)
        try:
            if path.partition("?")[0] not in ("/v1/messages", "/v1/chat/completions"):
                return request, error(404, "no such route")
            reply = self.answer(request)
        finally:
            with self._lock:
                self._at_once -= 1
        if not isinstance(reply, Reply):
            reply = Reply(reply if isinstance(reply, str) else json.dumps(reply))
        return request, reply

    def __enter__(self):
        threading.Thread(target=self._http.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self._http.shutdown()
        self._http.server_close()
