"""The two coins of a pair, and which of them are dollars."""

import re
import unicodedata

import polars as pl

# Longer names come first, so that BTCFDUSD is not taken for BTCFD in USD.
_DOLLARS = ("FDUSD", "USDT", "USDC", "BUSD", "TUSD", "USDP", "USDE", "USDH", "USD1", "DAI", "USD")
_OTHERS = ("BTC", "ETH", "BNB", "EUR", "GBP", "TRY", "BRL", "AUD", "JPY", "RUB", "UAH", "PLN", "ARS", "MXN", "ZAR")
_CONTRACT = re.compile(r"(:\w+)?([-_ ]?(PERPETUAL|PERP|SWAP|QUARTERLY)|\.P|[-_ ]\d{4,8}|-\d\d?[A-Z]{3}\d\d| CM)*$")


def is_dollars(coin: str | None) -> bool:
    return coin in _DOLLARS


def coins_of(symbol: str) -> tuple[str, str | None]:
    """The base and the quote, whether it is written ETHBTC, ETH/BTC or ETH/USDT:USDT."""
    pair = _CONTRACT.sub("", unicodedata.normalize("NFKC", symbol).strip(" .").upper())
    if parts := re.fullmatch(r"([^-/_]+)[-/_]([^-/_]+)", pair):
        return parts[1], parts[2]
    for quote in (*_DOLLARS, *_OTHERS):
        # BNBUSD and DOTUSD are in USD, though they end like pairs in BUSD and TUSD.
        if pair.endswith(quote) and len(pair) - len(quote) >= (3 if quote in ("BUSD", "TUSD") else 1):
            return pair.removesuffix(quote), quote
    return pair, None


def coin_columns(symbols: pl.Series) -> pl.DataFrame:
    """The `base` and the `quote` of each symbol."""
    pairs = {symbol: coins_of(symbol) for symbol in symbols.unique()}
    return pl.DataFrame(
        symbols.replace_strict({symbol: pair[at] for symbol, pair in pairs.items()}, return_dtype=pl.String).alias(name)
        for at, name in enumerate(("base", "quote"))
    )
