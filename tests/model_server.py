"""A stand-in on loopback for all four model providers.

    with ModelServer(lambda messages: {"quality": 5}, delay=0.1) as server:
        Model("openai/gpt-4o-mini", base_url=server.url("openai"))

The script gets the request's messages, the system prompt first, and returns a dict (the answer), a string (the raw
text of the answer) or a `Fault`. `script` and `delay` may be set at any time. So may `refuses`, which maps a part
of a request's JSON to the fault that it gets. As on real servers, two token limits are always refused.
"""

from __future__ import annotations

import json
import socket
import threading
from contextlib import suppress
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

PROVIDERS = ("anthropic", "openai", "openrouter", "ollama")
OUTPUT_TOKENS = 20

_BASES = {"anthropic": "/anthropic", "openai": "/openai/v1", "openrouter": "/openrouter/api/v1", "ollama": "/ollama"}
_PATHS = {"anthropic": "/v1/messages", "ollama": "/api/chat"}
_ROUTES = {base + _PATHS.get(name, "/chat/completions"): name for name, base in _BASES.items()}
_TOO_LONG = {
    "anthropic": "prompt is too long: 250000 tokens > 200000 maximum",
    "openai": "This model's maximum context length is 128000 tokens.",
    "openrouter": "This endpoint's maximum context length is 128000 tokens.",
    "ollama": "the input length exceeds the context length",
}


@dataclass(frozen=True)
class Fault:
    kind: str
    status: int = 200
    text: str = ""
    retry_after: str = "0"


def http_error(status, text="scripted error", retry_after="0"):
    """By default, retries do not sleep."""
    return Fault("error", status, text, retry_after)


def error_inside_200(status=502, text="upstream failed"):
    return Fault("error_inside_200", status, text)


def raw_body(text):
    return Fault("raw", text=text)


REFUSAL = Fault("refusal", text="I cannot help with that.")
TRUNCATION = Fault("truncation", text='{"reason": "The trend')
INVALID_JSON = Fault("text", text="Sure! Here is my answer.")
TOO_LONG = Fault("too_long", 400)
TIMEOUT = Fault("timeout")
DISCONNECT = Fault("disconnect")


def in_turn(*results):
    """A script that gives these one after another, and then the last for ever."""
    remaining = list(results)
    return lambda messages: remaining.pop(0) if len(remaining) > 1 else remaining[0]


@dataclass(frozen=True)
class Request:
    provider: str
    headers: dict[str, str]
    body: dict

    @property
    def messages(self):
        system = [{"role": "system", "content": self.body["system"]}] if "system" in self.body else []
        return system + self.body["messages"]

    @property
    def text(self):
        return "\n".join(message["content"] for message in self.messages)


class ModelServer(ThreadingHTTPServer):
    request_queue_size = 256

    def __init__(self, script=lambda messages: {}, *, delay=0.0):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.script, self.delay = script, delay
        self.refuses: dict[str, Fault] = {}
        self.requests: list[Request] = []
        self.closing = threading.Event()
        threading.Thread(target=self.serve_forever, args=(0.005,), daemon=True).start()

    def url(self, provider):
        return f"http://127.0.0.1:{self.server_port}{_BASES[provider]}"

    def close(self):
        self.closing.set()
        self.shutdown()
        self.server_close()

    def __exit__(self, *_):
        self.close()


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def handle(self):
        with suppress(ConnectionError):
            super().handle()

    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"]))
        if self.path not in _ROUTES:
            return self._send(404, {"error": {"message": f"no such path: {self.path}"}})
        headers = {name.lower(): value for name, value in self.headers.items()}
        request = Request(_ROUTES[self.path], headers, json.loads(body))
        self.server.requests.append(request)
        result = _refusal(request, self.server.refuses) or self.server.script(request.messages)
        if not isinstance(result, Fault):
            result = Fault("text", text=result if isinstance(result, str) else json.dumps(result))
        closing = self.server.closing.wait(None if result == TIMEOUT else self.server.delay)
        if closing or result == DISCONNECT:
            self.close_connection = True
            with suppress(OSError):
                self.connection.shutdown(socket.SHUT_RDWR)
            return None
        return self._send(*_response(request, result), result.retry_after)

    def _send(self, status, document, retry_after="0"):
        content = (document if isinstance(document, str) else json.dumps(document)).encode()
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(content)))
        self.send_header("Retry-After", retry_after)
        self.end_headers()
        self.wfile.write(content)

    def log_message(self, *_):
        pass


def _refusal(request, refuses):
    if {"max_tokens", "max_completion_tokens"} <= request.body.keys():
        return http_error(400, "max_tokens and max_completion_tokens cannot be set at the same time")
    if request.body.get("response_format") == {"type": "json_object"} and "json" not in request.text.lower():
        return http_error(400, "'messages' must contain the word 'json' in some form")
    return next((fault for part, fault in refuses.items() if f'"{part}"' in json.dumps(request.body)), None)


def _response(request, result):
    provider = request.provider
    if result.kind == "raw":
        return 200, result.text
    if result.kind in ("error", "error_inside_200", "too_long"):
        text = result.text or _TOO_LONG[provider]
        error = {
            "anthropic": {"type": "error", "error": {"type": "api_error", "message": text}},
            "openai": {"error": {"message": text, "type": "api_error", "code": None}},
            "openrouter": {"error": {"message": text, "code": result.status}},
            "ollama": {"error": text},
        }[provider]
        return 200 if result.kind == "error_inside_200" else result.status, error

    model, tokens = request.body["model"], len(request.text) // 4 + 1
    stop = "length" if result.kind == "truncation" else "stop"
    message = {"role": "assistant", "content": result.text}
    if provider == "anthropic":
        return 200, {
            "type": "message",
            "model": model,
            "content": [{"type": "thinking", "thinking": "Hm."}, {"type": "text", "text": result.text}],
            "stop_reason": {"refusal": "refusal", "truncation": "max_tokens"}.get(result.kind, "end_turn"),
            "usage": {"input_tokens": tokens, "output_tokens": OUTPUT_TOKENS},
        }
    if provider == "ollama":  # It has no way to mark a refusal.
        usage = {"prompt_eval_count": tokens, "eval_count": OUTPUT_TOKENS}
        return 200, {"model": model, "message": message, "done": True, "done_reason": stop, **usage}
    if result.kind == "refusal":
        message |= {"content": None, "refusal": result.text}
    return 200, {
        "object": "chat.completion",
        "model": model,
        "choices": [{"index": 0, "message": message, "finish_reason": stop}],
        "usage": {"prompt_tokens": tokens, "completion_tokens": OUTPUT_TOKENS},
    }
