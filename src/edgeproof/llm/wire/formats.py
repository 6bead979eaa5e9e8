"""Each provider's wire format: the body to send, how to read what comes back, and where look-alike servers differ."""

import json
import math
import re
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from edgeproof.errors import InputError
from edgeproof.llm.answers import Schema
from edgeproof.llm.calls import Message, Outcome, Reply
from edgeproof.llm.settings import ModelSettings

Json = dict[str, Any]
# Each of these takes a token at least.
_WORD = re.compile(r"\d{1,3}|[A-Za-z]+")
_SMALLEST_CONTEXT = 2048
_MEND = "Name the model ollama/NAME, which sets the context and refuses a prompt that does not fit."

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
    "stop_sequence": "ok",
    "tool_calls": "ok",
    "eos": "ok",
    "eos_token": "ok",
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
    # Some gateways hold a model to the schema by making it call a tool.
    arguments = "\n".join(call["function"]["arguments"] for call in choice["message"].get("tool_calls") or ())
    text = refusal or choice["message"].get("content") or arguments
    stop = "refusal" if refusal else choice.get("finish_reason") or ("stop" if text else None)
    return _reply(document, text, stop, usage.get("prompt_tokens"), usage.get("completion_tokens"), usage.get("cost"))


def ollama_reply(document: Json) -> Reply:
    text, stop = document["message"]["content"], document.get("done_reason")
    return _reply(document, text, stop, document.get("prompt_eval_count"), document.get("eval_count"))


class WireFormat(NamedTuple):
    path: str
    body: Callable[[str, Sequence[Message], Schema, ModelSettings], Json]
    reply: Callable[[Json], Reply]


ANTHROPIC = WireFormat("/v1/messages", anthropic_body, anthropic_reply)
OPENAI = WireFormat("/chat/completions", openai_body, chat_reply)
OPENROUTER = WireFormat("/chat/completions", openrouter_body, chat_reply)
OLLAMA = WireFormat("/api/chat", ollama_body, ollama_reply)


def _reply(document: Json, text: Any, stop: Any, tokens_in: Any, tokens_out: Any, cost: Any = None) -> Reply:
    outcome = _OUTCOMES.get(str(stop).lower(), "provider_error")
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


def checked_for_cuts(reply: Reply, body: Json, document: Json) -> Reply:
    """Ollama's OpenAI endpoint drops the start of a long prompt and answers as if it had read it all."""
    if document.get("system_fingerprint") != "fp_ollama":
        return reply
    prompt = "\n".join(message["content"] for message in body["messages"])
    if 0 < reply.input_tokens < len(_WORD.findall(prompt)):
        raise InputError(
            f"openai/{body['model']}: the prompt is longer than the context, and Ollama read only "
            f"{reply.input_tokens} tokens of it. {_MEND}"
        )
    if reply.outcome == "ok" and len(prompt.encode()) > _SMALLEST_CONTEXT:
        return replace(reply, detail=f"Ollama's OpenAI endpoint may have cut the prompts without saying so. {_MEND}")
    return reply
