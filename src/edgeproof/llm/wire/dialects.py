"""Servers that speak one format still differ in what they accept. Each refusal teaches us another way to ask."""

import json
import re
from dataclasses import dataclass, replace
from typing import Literal, Self

from edgeproof.llm.wire.formats import Json

_OPENAI_MODEL = re.compile(r"gpt-\d|o\d|chatgpt|ft:")
_UNKNOWN = re.compile(r"not (supported|permitted|allowed)|unsupported|unknown|unrecogni[sz]ed|unexpected|extra", re.I)
_SCHEMA = re.compile(
    r"response[_ ]?(format|schema)|json[_ ](schema|object|mode)|structured.output|output[_ ](format|config)"
    r"|can handle the requested parameters|guided.decoding|grammar",
    re.I,
)
_OTHER_LIMIT = {"max_tokens": "max_completion_tokens", "max_completion_tokens": "max_tokens"}


@dataclass(frozen=True)
class Dialect:
    """It changes only what is sent. A reply is recorded under the request as it was first built."""

    limit: str  # the name of the token limit
    limit_was_refused: bool = False
    enforces: Literal["schema", "json", "nothing"] = "schema"

    @classmethod
    def likely(cls, body: Json, *, is_look_alike: bool) -> Self:
        """OpenAI's own models reject `max_tokens`, and Ollama silently ignores the newer name."""
        is_openai = not is_look_alike or _OPENAI_MODEL.match(body["model"])
        return cls("max_completion_tokens" if "max_completion_tokens" in body and is_openai else "max_tokens")

    def spoken(self, body: Json) -> Json:
        body = {self.limit if name in _OTHER_LIMIT else name: value for name, value in body.items()}
        if self.enforces == "schema":
            return body
        if "output_config" in body:
            schema = body.pop("output_config")["format"]["schema"]
        else:
            schema = body.pop("response_format")["json_schema"]["schema"]
        demand = f"Answer with one JSON object that follows this JSON schema, and nothing else:\n{json.dumps(schema)}"
        messages = body["messages"] = list(body["messages"])
        last = max(at for at, message in enumerate(messages) if message["role"] == "user")
        messages[last] = {"role": "user", "content": f"{messages[last]['content']}\n\n{demand}"}
        return body | ({"response_format": {"type": "json_object"}} if self.enforces == "json" else {})

    def after(self, refusal: str, sent: Json) -> Self | None:
        """What to try next, if the server's words name a part of the request that can be put in another way."""
        if self.limit in sent and self.limit in refusal and _UNKNOWN.search(refusal) and not self.limit_was_refused:
            return replace(self, limit=_OTHER_LIMIT[self.limit], limit_was_refused=True)
        if {"response_format", "output_config"} & sent.keys() and _SCHEMA.search(refusal):
            has_json_mode = self.enforces == "schema" and "response_format" in sent
            return replace(self, enforces="json" if has_json_mode else "nothing")
        return None
