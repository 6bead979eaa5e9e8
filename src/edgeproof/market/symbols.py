"""How symbols are spelt."""

from __future__ import annotations

import re
from collections.abc import Collection

from edgeproof.errors import InputError, unknown_name


def coin_name(text: str) -> str:
    """BTC, whether it is written btc, BTCUSDT or BTC/USDT:USDT."""
    return re.sub(r"(?<=\w)[-_/]?USD[TC](:\w+)?$", "", text.strip().upper())


def find_symbol(name: str, symbols: Collection[str]) -> str | None:
    """The symbol of this name, or else the only one of this coin."""
    if name in symbols:
        return name
    same_coin = [symbol for symbol in symbols if coin_name(symbol) == coin_name(str(name))]
    return same_coin[0] if len(same_coin) == 1 else None


def require_symbol(name: str, symbols: Collection[str]) -> str:
    if found := find_symbol(name, symbols):
        return found
    raise InputError(
        f"{unknown_name('symbol', str(name), symbols)} A strategy can read only the symbols that its run was given: "
        "add the candles with another --data."
    )
