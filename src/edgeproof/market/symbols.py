"""How symbols are spelt."""

import re
from collections.abc import Collection

from edgeproof.errors import InputError, unknown_name

# What marks a perp: ETH-USDT-SWAP, ETH-PERP, ETHUSDT.P, ETH/USDT:USDT, and the last as a file's name, ETH_USDT_USDT.
_CONTRACT = re.compile(r"(?<=\w)(?:[-_/ ](?:SWAP|PERP|PERPETUAL)|\.P|:USD[TC]?|(?<=USD[TC])(?:_USD[TC]|PERP))$")
# TUSD is a coin, and TUSDT a pair.
_DOLLARS = re.compile(r"(?<=\w)(?:[-_/]?USD[TC]|[-_/]USD|(?<=\w\w)USD)$")


def coin_name(text: str) -> str:
    """BTC, whether it is written btc, BTCUSDT or BTC/USDT:USDT."""
    return re.sub(r"(?<=\w)[-_/]?USD[TC](:\w+)?$", "", text.strip().upper())


def matching_symbols(name: str, symbols: Collection[str]) -> list[str]:
    """The symbol of this name, or else those of this coin and quote, or else those of this coin."""
    if name in symbols:
        return [name]
    coin, quote = _coin_and_quote(str(name))
    same_coin = [symbol for symbol in symbols if _coin_and_quote(symbol)[0] == coin]
    return [symbol for symbol in same_coin if _coin_and_quote(symbol)[1] == quote] or same_coin


def resembles(one: str, other: str) -> bool:
    """Whether two names may be of one coin, as PEPE, 1000PEPEUSDT, kPEPE and PEPE_1h are."""
    first, second = (
        _coin_and_quote(re.sub(r"(?i)[-_]\d+[mhd]$", "", name))[0].replace("XBT", "BTC") for name in (one, other)
    )
    shorter, longer = sorted((first, second), key=len)
    return bool(re.fullmatch(rf"(?:10+|1M|K|W)?{re.escape(shorter)}(?:10+)?", longer))


def _coin_and_quote(symbol: str) -> tuple[str, str]:
    pair = _CONTRACT.sub("", symbol.strip().upper())
    if quote := _DOLLARS.search(pair):
        return pair[: quote.start()], quote[0].lstrip("-_/")
    return pair, ""


def find_symbol(name: str, symbols: Collection[str]) -> str | None:
    """The only symbol that matches."""
    matches = matching_symbols(name, symbols)
    return matches[0] if len(matches) == 1 else None


def require_symbol(name: str, symbols: Collection[str]) -> str:
    if found := find_symbol(name, symbols):
        return found
    raise InputError(
        f"{unknown_name('symbol', str(name), symbols)} A strategy can read only the symbols that its run was given: "
        "add the candles with another --data."
    )
