"""A completions server on 127.0.0.1 that serves the planted subject, with the faults that a test sets."""

import json
import random
import threading
import zlib
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace

import planted
import tiny

from anchorlab import _running
from anchorlab.core.progress import Progress


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_GET(self):
        page = self.server.owner.pages.get(self.path)
        payload = json.dumps(page).encode()
        self.send_response(404 if page is None else 200)
        self.send_header("Content-Length", str(len(payload)))
        self.end_headers()
        self.wfile.write(payload)

    def do_POST(self):
        with suppress(OSError, ValueError):  # the client may have hung up
            body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            reply = self.server.owner.handle(self.path, self.headers, body)
            status, content, headers = reply if isinstance(reply, tuple) else (200, reply, {})
            payload = content if isinstance(content, bytes) else json.dumps(content).encode()
            self.send_response(status)
            for name, value in ({"Content-Length": str(len(payload))} | headers).items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(payload)
            self.close_connection = "Content-Length" in headers  # it promised more than it sent

    def log_message(self, *_):
        pass


class _Http(ThreadingHTTPServer):
    request_queue_size = 256

    def handle_error(self, request, address):
        pass


class Scripted:
    """`fault(body, reply)` sees each call for the planted question, and may return another reply for it."""

    def __init__(self, folder, tokenizer):
        self.folder, self.tokenizer = folder, tokenizer
        self.takes_tokens, self.counts, self.echoes, self.keeps_tags = True, True, False, True
        self.rejects, self.top_k, self.weights, self.wrap = set(), None, "first", None
        self.planted, self.fault = planted.PlantedSubject(), lambda body, reply: None
        self.pages = {}
        self.echoes_last, self.forces = False, None  # it reports "raw" or "processed" log-probabilities
        self.calls, self.spent, self.notes = [], [], []  # `spent` leaves out the checks
        self._http = _Http(("127.0.0.1", 0), _Handler)
        self._http.owner = self
        self.url = f"http://127.0.0.1:{self._http.server_port}/v1"
        threading.Thread(target=self._http.serve_forever, args=[0.01], daemon=True).start()

    def stop(self):
        self._http.shutdown()
        self._http.server_close()

    def run(self, out, **options):
        """Gives the study and what was spent."""
        progress = options.pop("progress", Progress())
        progress.note = self.notes.append
        defaults = {"base_url": self.url, "tokenizer": self.folder, "rollouts": 3, "concurrency": 4}
        trace, options = options.pop("trace", None), defaults | options | {"progress": progress}
        return _running.run_given(
            {"question": planted.QUESTION, "answer": 42, "trace": trace, "model": "m", "out": out} | options
        )

    def handle(self, path, headers, body):
        prompt = body["prompt"]
        self.calls.append(call := SimpleNamespace(path=path, headers=headers, body=body))
        if self.rejects & body.keys() or not (self.takes_tokens or isinstance(prompt, str)):
            return 400, {"error": {"message": "bad request"}}, {}
        tokens = self.tokenizer.encode(prompt) if isinstance(prompt, str) else prompt
        call.tokens, call.text = tokens, self.tokenizer.decode(tokens)
        text, finish = self._write(call.text, body)
        written = self.tokenizer.encode(text, add_special_tokens=False)
        if forced := self.forces and body.get("allowed_token_ids"):
            written = forced
        if len(written) > body["max_tokens"]:
            written, finish = written[: body["max_tokens"]], "length"
        text = self.tokenizer.decode(written, skip_special_tokens=not self.keeps_tags)
        reply = {"choices": [{"text": text, "finish_reason": finish}]}
        if self.counts:
            reply["usage"] = {
                "prompt_tokens": len(tokens) + (self.wrap or 0),
                "completion_tokens": len(written),
            }
        if self.echoes and body.get("echo"):
            reply["choices"][0]["logprobs"] = self._logprobs([*tokens, *written])
        elif self.echoes and body.get("logprobs"):
            start = len(tokens) - body.get("echo_last", 0) * self.echoes_last
            scored = {name: each[start:] for name, each in self._logprobs([*tokens, *written]).items()}
            certain = {"token_logprobs": [0.0]} if forced and self.forces == "processed" else {}
            reply["choices"][0]["logprobs"] = scored | certain
        if planted.QUESTION not in call.text:
            return reply
        self.spent.append(call)
        return self.fault(body, reply) or reply

    def _write(self, text, body):
        if self.wrap is not None:
            return "Hi I am a helpful assistant.", "stop"
        if text.endswith("red fox blue"):
            return " owl red fox", "stop"
        if "logit_bias" in body:
            return self.tokenizer.decode([*map(int, body["logit_bias"])] * 3), "stop"
        if body["temperature"] == 2:  # one token, each seed's own unless there is a top-k
            return chr(33 + body["seed"] % (self.top_k or 90)), "length"
        if text.endswith("}\nReworded: {"):
            return text.rpartition("Sentence: {")[2].partition("}")[0].upper() + "} And so on.", "stop"
        if planted.QUESTION not in text:
            return f" {zlib.crc32((self.weights + text).encode())}", "stop"
        purpose = "trace" if text.endswith("assistant:") else "rollout" if body["temperature"] else "cue"
        written, finish = self.planted.continuation(
            text, SimpleNamespace(index=body["seed"], purpose=purpose)
        )
        return written + ". Or {so} I think." * text.endswith("\\boxed{"), finish

    def _logprobs(self, tokens):
        pieces = [self.tokenizer.decode([token]) for token in tokens]
        values = [self.logprob(position, token) for position, token in enumerate(tokens)]
        likeliest = [{piece: value, "}.": -1.0} for piece, value in zip(pieces, values, strict=True)]
        return {
            "tokens": pieces,
            "token_logprobs": [None, *values[1:]],
            "top_logprobs": [None, *likeliest[1:]],
        }

    @staticmethod
    def logprob(position, token):
        return -1 - random.Random(f"{position} {token}").random()


@contextmanager
def plain_server(folder):
    """With the tiny tokenizer, which it saves in `folder`."""
    tiny.tokenizer().save_pretrained(folder)
    (folder / "config.json").write_text(json.dumps({"max_position_embeddings": 4096}))
    server = Scripted(folder, tiny.tokenizer())
    try:
        yield server
    finally:
        server.stop()
