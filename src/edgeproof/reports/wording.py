"""How a key becomes a label and a value becomes text. The end of a key names its unit."""

import json
import math
import re
import unicodedata
from collections.abc import Mapping
from datetime import UTC, datetime
from numbers import Integral, Real
from typing import Any

UNDEFINED = "n/a"
SIMULATED = "Simulated data. These prices are made up, so the figures say nothing about a real market."
_UNFINISHED = "Unfinished run. The figures cover only the part that was replayed."

_UNIT = re.compile(r"_(pct|bps|usd|minutes)$")
_SIGNED = re.compile(
    r"(^|_)(pnl|return|return_after_bill|expectancy|difference|excursion|interval_low|interval_high)(_pct|_bps|_usd)?$"
)
_MONEY = ("usd", "pnl", "cash", "equity")
_SPELLINGS = {"pnl": "PnL", "apy": "APY", "lp": "LP", "ai": "AI", "llm": "LLM", "dca": "DCA", "breakeven": "break-even"}
# Controls, direction overrides and other invisible marks, and lone surrogates.
_UNSEEN = ("Cc", "Cf", "Cs")


def plain(text: str) -> str:
    """`text` on one line, with whatever could act on a terminal or reorder its neighbours spelt out."""
    line = " ".join(text.split())
    if line.isprintable():
        return line
    return "".join(ascii(char)[1:-1] if unicodedata.category(char) in _UNSEEN else char for char in line)


def plain_lines(text: str) -> str:
    """Like `plain`, but it keeps the lines and their indents."""
    return "\n".join(" " * (len(line) - len(line.lstrip())) + plain(line) for line in text.split("\n"))


def label(key: str) -> str:
    words = " ".join(_SPELLINGS.get(word, word) for word in _UNIT.sub("", key).split("_"))
    return plain(words[:1].upper() + words[1:])


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def banners(simulated: bool, complete: bool = True) -> list[str]:
    """What a reader must know before any figure."""
    return [text for text, applies in ((SIMULATED, simulated), (_UNFINISHED, not complete)) if applies]


def when(time: str) -> str:
    return shown("time", datetime.fromisoformat(time).replace(second=0))


def value_text(value: object) -> str:
    """A rule's value in full, as a rules file would have it."""
    if isinstance(value, float):
        return repr(value).removesuffix(".0")
    return "not set" if value is None else plain(json.dumps(value, ensure_ascii=False))


def changes_text(changes: Mapping[str, Any]) -> str:
    described = (f"{name}: {value_text(each['from'])} -> {value_text(each['to'])}" for name, each in changes.items())
    return plain("; ".join(described))


def is_signed(key: str) -> bool:
    """Whether a value under `key` is a gain or a loss, as opposed to a size."""
    return bool(_SIGNED.search(key))


def shown(key: str, value: object, currency: str | None = "USD") -> str:
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, Real):
        number = int(value) if isinstance(value, Integral) else float(value)
        if not math.isfinite(number):
            return UNDEFINED
        sign = "-" if number < 0 else "+" if number > 0 and is_signed(key) else ""
        return sign + _size(key, abs(number), currency)
    if isinstance(value, datetime):
        moment = value.astimezone(UTC) if value.tzinfo else value
        return moment.strftime("%Y-%m-%d %H:%M:%S" if moment.second else "%Y-%m-%d %H:%M")
    return UNDEFINED if value is None else plain(str(value))


def _size(key: str, size: float, currency: str | None) -> str:
    unit = key.rpartition("_")[2]
    if unit == "price":
        return _significant(size)
    if key.endswith("price_usd"):
        return f"${_significant(size)}"
    if unit in _MONEY:
        return f"${_fixed(size, 2)}" if currency == "USD" else plain(f"{_significant(size)} {currency or ''}")
    if unit == "pct":
        # Nearly all is not all: a run with a candle missing must not read 100.00%.
        return f"{size:,}%" if isinstance(size, int) else f"{_fixed(99.99 if 99.99 < size < 100 else size, 2)}%"
    if unit == "bps":
        return f"{_fixed(size, 1)} bps"
    if unit == "leverage":
        return f"{size:.3g}x"
    if unit == "minutes":
        return _duration(size)
    if isinstance(size, int):
        return f"{size:,}"
    return _significant(size) if unit == "quantity" else _fixed(size, 2)


def _fixed(size: float, places: int) -> str:
    """Rounds to `places`, unless that would pass off something as nothing. Float noise is nothing."""
    return f"{size:.2g}" if size > 1e-12 and not round(size, places) else f"{size:,.{places}f}"


def _significant(size: float) -> str:
    """Six significant digits or the cents, whichever says more."""
    if size >= 1000:
        return f"{size:,.2f}"
    return f"{size:,.6g}".replace("e-0", "e-")


def _duration(minutes: float) -> str:
    if minutes < 120:
        return f"{minutes:.3g} min"
    return f"{minutes / 60:.3g} h" if minutes < 2880 else f"{round(minutes / 1440, 1):,g} days"
