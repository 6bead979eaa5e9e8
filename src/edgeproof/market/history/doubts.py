"""The one check of a history. `data check` and every engine's run use it."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from edgeproof.market.candles.doubts import candle_warnings
from edgeproof.market.candles.series import CandleColumns
from edgeproof.market.funding import rate_warnings
from edgeproof.market.history.files import History
from edgeproof.market.symbols import resembles
from edgeproof.notices import Notice, abridged


def markets_of(history: History) -> dict[str, CandleColumns]:
    """By the names that trades have."""
    perps = (replace(columns, symbol=f"{coin}-PERP") for coin, columns in history.perp.items())
    return {**history.spot, **{columns.symbol: columns for columns in perps}}


def history_warnings(history: History, **run: Any) -> list[Notice]:
    """`run` is what `candle_warnings` takes about a run."""
    markets = markets_of(history).values()
    return [
        *candle_warnings(markets, **run),
        *_unmatched(history),
        *(() if history.funding is None else rate_warnings(history.funding["rate"].to_numpy())),
        *(note for columns in markets for note in columns.notes),
        *history.notes,
    ]


def _unmatched(history: History) -> Iterator[Notice]:
    funded = None if history.funding is None else set(history.funding["symbol"].unique())
    if funded is not None and (unfunded := [coin for coin in history.perp if coin not in funded]):
        yield Notice(
            "unmatched_symbols",
            f"The funding has no rows for these perps: {abridged(unfunded)}. They pay none, and carry passes them "
            "over. Add their rows, or name them as the perps' files are named.",
        )
    # Many coins have only one of the two markets, so only a near miss is worth a word.
    spots, perps = history.spot.keys() - history.perp.keys(), history.perp.keys() - history.spot.keys()
    if near := sorted(f"spot {spot} and perp {perp}" for spot in spots for perp in perps if resembles(spot, perp)):
        yield Notice(
            "unmatched_symbols",
            f"These look like one coin, but count as two and cannot be paired: {abridged(near)}. "
            "Give both files one name, with prices for the same amount of the coin.",
        )
