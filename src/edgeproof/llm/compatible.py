"""Where servers that speak OpenAI's format differ from OpenAI."""

from __future__ import annotations

import re
from dataclasses import replace

from edgeproof.errors import InputError
from edgeproof.llm.calls import Reply
from edgeproof.llm.formats import Json

_OPENAI_MODEL = re.compile(r"gpt-\d|o\d|chatgpt|ft:")
# Each of these takes a token at least.
_WORD = re.compile(r"\d{1,3}|[A-Za-z]+")
_SMALLEST_CONTEXT = 2048
_MEND = "Name the model ollama/NAME, which sets the context and refuses a prompt that does not fit."


def with_older_limit(body: Json) -> Json:
    """Ollama ignores `max_completion_tokens`, and OpenAI's own models behind a gateway reject `max_tokens`."""
    if "max_completion_tokens" not in body or _OPENAI_MODEL.match(body["model"]):
        return body
    return body | {"max_tokens": body["max_completion_tokens"]}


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
