"""Each provider's wire format: the body to send, and how to read what comes back."""

from __future__ import annotations

import json
import math
from collections.abc import Sequence
from typing import Any

from edgeproof.llm.answers import Schema
from edgeproof.llm.calls import Message, Outcome, Reply
from edgeproof.llm.settings import ModelSettings

Json = dict[str, Any]

# No body holds a sampling setting: reasoning models reject them.


def anthropic_body(name: str, messages: Sequence[Message], schema: Schema, settings: ModelSettings) -> Json:
    system = "\n\n".join(message["content"] for message in messages if message["role"] == "system")
    return {
        "model": name,
        "max_tokens": settings.max_output_tokens,
        **({"system": system} if system else {}),
        "messages": [message for message in messages if message["role"] != "system"],
        "output_config": {"format": {"type": "json_schema", "schema": schema}},
    }


def openai_body(name: str, messages: Sequence[Message], schema: Schema, settings: ModelSettings) -> Json:
    return _chat_body(name, messages, schema) | {"max_completion_tokens": settings.max_output_tokens}


def openrouter_body(name: str, messages: Sequence[Message], schema: Schema, settings: ModelSettings) -> Json:
    # Otherwise it may route to a host that ignores the schema.
    routing = {"require_parameters": True}
    return _chat_body(name, messages, schema) | {"max_tokens": settings.max_output_tokens, "provider": routing}


def _chat_body(name: str, messages: Sequence[Message], schema: Schema) -> Json:
    answer = {"name": "answer", "strict": True, "schema": schema}
    return {"model": name, "messages": messages, "response_format": {"type": "json_schema", "json_schema": answer}}


def ollama_body(name: str, messages: Sequence[Message], schema: Schema, settings: ModelSettings) -> Json:
    return {
        "model": name,
        "messages": messages,
        "format": schema,
        "stream": False,
        # Otherwise it drops the start of a long prompt, before or while it answers, and says nothing.
        "truncate": False,
        "shift": False,
        "options": {"num_ctx": settings.context_tokens, "num_predict": settings.max_output_tokens},
    }


_OUTCOMES: dict[str, Outcome] = {
    "end_turn": "ok",
    "stop": "ok",
    "max_tokens": "truncated",
    "length": "truncated",
    "model_context_window_exceeded": "truncated",
    "refusal": "refused",
    "content_filter": "refused",
    "schema_enforcement_failed": "invalid",
}


def anthropic_reply(document: Json) -> Reply:
    text = "".join(block["text"] for block in document["content"] if block["type"] == "text")
    usage = document.get("usage") or {}
    return _reply(document, text, document["stop_reason"], usage.get("input_tokens"), usage.get("output_tokens"))


def chat_reply(document: Json) -> Reply:
    choice, usage = document["choices"][0], document.get("usage") or {}
    refusal = choice["message"].get("refusal")
    text = refusal or choice["message"].get("content") or ""
    stop = "refusal" if refusal else choice["finish_reason"]
    return _reply(document, text, stop, usage.get("prompt_tokens"), usage.get("completion_tokens"), usage.get("cost"))


def ollama_reply(document: Json) -> Reply:
    text, stop = document["message"]["content"], document.get("done_reason")
    return _reply(document, text, stop, document.get("prompt_eval_count"), document.get("eval_count"))


def _reply(document: Json, text: Any, stop: Any, tokens_in: Any, tokens_out: Any, cost: Any = None) -> Reply:
    outcome = _OUTCOMES.get(str(stop), "provider_error")
    details = {
        "ok": "",
        "truncated": "the answer was cut short. Raise max_output_tokens, which thinking uses up too",
        "refused": "the model declined to answer",
    }
    return Reply(
        outcome,
        text=text if isinstance(text, str) else json.dumps(text),
        detail=details.get(outcome, f"the model stopped with reason {stop!r}"),
        stop_reason=str(stop or ""),
        input_tokens=int(_amount(tokens_in) or 0),
        output_tokens=int(_amount(tokens_out) or 0),
        served_by=str(document.get("model") or ""),
        cost_usd=_amount(cost),
    )


def _amount(value: Any) -> float | None:
    return float(value) if isinstance(value, int | float) and math.isfinite(value) and 0 <= value < 1e12 else None


def error_in(document: Any) -> tuple[int | None, str] | None:
    """The status and the words of an error, which can arrive inside HTTP 200, and even inside a choice."""
    match document:
        case {"error": dict(error)} if error:
            code = error.get("code")
            words = str(error.get("message") or error)
            return (code, words) if isinstance(code, int) else (None, f"{words} ({code})" if code else words)
        case {"error": str(words)} if words:
            return None, words
        case {"choices": [choice, *_]}:
            return error_in(choice)
    return None
