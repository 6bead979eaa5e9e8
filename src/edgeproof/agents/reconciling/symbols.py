"""Which of an agent's symbols an exchange means."""

import re
from collections.abc import Collection, Mapping

from edgeproof.interop.results.currencies import coins_of, is_dollars
from edgeproof.market.symbols import find_symbol

_OTHER_NAMES = {"XBT": "BTC", "XDG": "DOGE", "WBTC": "BTC", "WETH": "ETH", "WSOL": "SOL"}
_KRAKEN = re.compile(r"^(?:P[FI]_(\w+)|X(\w{3})Z(USD|EUR|GBP))$")
_VENUE = re.compile(r"^[A-Za-z]+:(?!(?:USD[TC]?|BTC|ETH)$)")  # BINANCE:BTCUSDT, or base:0x4a
_BROKER_SUFFIX = re.compile(r"(?<=USD)(?:[.#+!_][a-z]*|[a-z])$")
_PERP = re.compile(r"(?i)(PERP|SWAP|\.P|/.+:.+)$")
_BUNDLE = re.compile(r"(10{3,}|1M)?(.+?)(10{3,})?")


def own_symbol(
    name: str, symbols: Collection[str], aliases: Mapping[str, str], tickers: Mapping[str, str]
) -> tuple[str, float] | None:
    """The agent's symbol, and how many of its coins one unit of `name` is. A file with no name may mean a lone one."""
    if name in aliases:
        return aliases[name], 1.0
    if name in symbols or (not name and len(symbols) == 1):
        return name or next(iter(symbols)), 1.0
    pair, coins = _pair_and_coins(name)
    alike = [symbol for symbol in symbols if _pair_and_coins(symbol)[0] == pair]
    if len(alike) > 1 and (_PERP.search(name) or "/" in name):  # an engine may hold a coin's spot and its perp
        alike = [symbol for symbol in alike if bool(_PERP.search(symbol)) == bool(_PERP.search(name))] or alike
    if symbol := find_symbol(name, alike) or (alike[0] if len(alike) == 1 else None):
        return symbol, coins / _pair_and_coins(symbol)[1]
    by_ticker = [symbol for symbol, ticker in tickers.items() if ticker.upper() == pair[0]]
    return (by_ticker[0], coins) if len(by_ticker) == 1 else None


def spellings_of(symbols: Collection[str], names: Collection[str]) -> set[str]:
    """Those of `names` that mean one of `symbols`."""
    pairs = {_pair_and_coins(symbol)[0] for symbol in symbols}
    return {name for name in names if _pair_and_coins(name)[0] in pairs}


def _pair_and_coins(symbol: str) -> tuple[tuple[str, str | None], float]:
    """One dollar coin stands for another, and a lone coin is priced in dollars."""
    name = _BROKER_SUFFIX.sub("", _VENUE.sub("", symbol.strip()))
    name = re.sub(r"^k(?=[A-Z]{2})", "1000", name).upper()
    base, quote = coins_of(_KRAKEN.sub(lambda parts: parts[1] or f"{parts[2]}/{parts[3]}", name))
    if base == "W" and quote in ("BTC", "ETH"):
        base, quote = base + quote, None
    coins = 1.0
    if not base.startswith("0X") and (parts := _BUNDLE.fullmatch(base)):
        base, coins = parts[2], float((parts[1] or parts[3] or "1").replace("M", "000000"))
    return (_OTHER_NAMES.get(base, base), None if is_dollars(quote) else quote), coins
