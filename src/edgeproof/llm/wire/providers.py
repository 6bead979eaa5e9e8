"""The providers, and whose key may go where."""

import os
from dataclasses import dataclass
from urllib.parse import urlsplit

from edgeproof.errors import InputError, unknown_name
from edgeproof.llm.wire import formats

# Local servers are given placeholders such as "x", and hiding those would garble answers.
_SHORTEST_SECRET = 8


@dataclass(frozen=True)
class Provider:
    name: str
    url: str
    key_variable: str | None
    format: formats.WireFormat

    def key(self, base_url: str | None) -> str:
        """This provider's own key. Empty if there is none and the server may do without."""
        if self.key_variable is None:
            return ""
        host = urlsplit(base_url or self.url).hostname
        owner = next((each for each in _HOSTED if urlsplit(each.url).hostname == host), None)
        if owner and owner is not self:
            raise InputError(
                f"base_url {base_url} belongs to {owner.name}, which must not be sent {self.key_variable}. "
                f"Name the model {owner.name}/NAME instead."
            )
        key = os.environ.get(self.key_variable, "").strip()
        if owner and not key:
            raise InputError(
                f"{self.name} needs a key. Set {self.key_variable}, or replay recorded answers with --offline."
            )
        if not (key.isascii() and key.isprintable()):
            raise InputError(f"{self.key_variable} holds a line break or another character that no key has.")
        return key


_HOSTED = (
    Provider("anthropic", "https://api.anthropic.com", "ANTHROPIC_API_KEY", formats.ANTHROPIC),
    Provider("openai", "https://api.openai.com/v1", "OPENAI_API_KEY", formats.OPENAI),
    Provider("openrouter", "https://openrouter.ai/api/v1", "OPENROUTER_API_KEY", formats.OPENROUTER),
)
_OLLAMA = Provider("ollama", "http://127.0.0.1:11434", None, formats.OLLAMA)
PROVIDERS = {provider.name: provider for provider in (*_HOSTED, _OLLAMA)}


def split_name(name: str) -> tuple[Provider, str]:
    provider, _, model = name.partition("/")
    if not model.strip():
        raise InputError(f"model {name!r}: write it as PROVIDER/NAME, with one of {', '.join(PROVIDERS)}.")
    if provider not in PROVIDERS:
        raise InputError(f"model {name!r}: {unknown_name('provider', provider, PROVIDERS)}")
    return PROVIDERS[provider], model


def without_keys(text: str) -> str:
    """Servers echo keys. The result is also valid Unicode, which a reply need not be."""
    for provider in _HOSTED:
        key = os.environ.get(provider.key_variable or "", "").strip()
        if len(key) >= _SHORTEST_SECRET:
            text = text.replace(key, "[key]")
    return text.encode(errors="replace").decode()
