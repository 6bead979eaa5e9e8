"""What tokens cost, and how many a request may hold."""

import re

from edgeproof.llm.settings import ModelSettings
from edgeproof.llm.wire.providers import Provider

# Prompts are mostly figures, and some tokenizers, such as Qwen's and Gemma's, spend a token on every digit.
_PIECE = re.compile(r"[A-Za-z]{1,4}|\s(?=\d)|\S")
# Room for the instructions that a provider adds to go with a schema.
_ADDED_TOKENS = 500


def ample_tokens(text: str) -> int:
    """Errs high, since a budget is set by it."""
    return len(_PIECE.findall(text)) + _ADDED_TOKENS // 2


def most_tokens(text: str) -> int:
    """No token is shorter than a byte."""
    return len(text.encode()) + _ADDED_TOKENS


def price(provider: Provider, name: str, settings: ModelSettings, tokens_in: int, tokens_out: int) -> float | None:
    """In dollars, or None if unknown. The list is the one that ships with genai-prices: nothing is fetched."""
    if settings.input_usd_per_million is not None and settings.output_usd_per_million is not None:
        return (tokens_in * settings.input_usd_per_million + tokens_out * settings.output_usd_per_million) / 1e6
    if provider.name == "ollama":
        return 0.0
    from genai_prices import Usage, calc_price

    try:
        listed = calc_price(Usage(input_tokens=tokens_in, output_tokens=tokens_out), name, provider_id=provider.name)
    except LookupError:
        return None
    # An entry without prices comes out as free.
    return float(listed.total_price) if listed.total_price or name.endswith(":free") else None
