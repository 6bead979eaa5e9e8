"""`edgeproof data fetch` and `edgeproof data history`."""

from typing import Annotated, Any

import typer

from edgeproof.agents.store import wall_clock
from edgeproof.cli import options
from edgeproof.cli.output import show_result, warn, working
from edgeproof.errors import ServiceError, validated
from edgeproof.market.candles.store import CandleStore
from edgeproof.market.clock import DAY, Period, iso, parse_interval
from edgeproof.reports.documents.encoding import with_codes
from edgeproof.reports.wording import plain
from edgeproof.sources.candles import fetch_candles
from edgeproof.sources.history import PARTS, refresh_history
from edgeproof.sources.settings import DownloadSettings
from edgeproof.strategies.loading import load_source
from edgeproof.web.settings import open_workspace

_SOURCE = "An exchange's ccxt id, binance-archive, or your own function as file.py:name."


def fetch(
    context: typer.Context,
    symbol: Annotated[str, typer.Argument(help="Such as BTC/USDT, or BTC/USDT:USDT for a perp.")],
    interval: Annotated[str, typer.Option(help="The length of a candle.")] = "1h",
    candle_source: Annotated[str | None, typer.Option("--source", help=_SOURCE, show_default="binance")] = None,
    start: Annotated[str | None, typer.Option(metavar="TIME", help="Also fill every gap since then. UTC.")] = None,
    end: options.End = None,
    days: options.Days = None,
    as_json: options.Json = False,
    home: options.Home = options.DEFAULT_HOME,
) -> None:
    """Download candles into the workspace, going on from those that it has."""
    settings, now, period = _settings(context), wall_clock(), Period.parse(start, end, days)
    begin, stop = period.start, period.end
    if period.length is not None:
        begin = (now if stop is None else stop) - period.length if begin is None else begin
        stop = begin + period.length
    store = CandleStore(open_workspace(home).candles)
    with working(f"Fetching {plain(symbol)}") as advance:
        source = load_source(settings.candle_source)
        fetched = fetch_candles(
            source, symbol, interval, store, start=begin, end=stop, settings=settings, now=now, on_progress=advance
        )
    first, last = iso(fetched.first or 0), iso(fetched.last or 0)
    document = {
        "symbol": symbol,
        "interval": interval,
        "source": settings.candle_source,
        "added": fetched.added,
        "candles": fetched.stored,
        "first": first,
        "last": last,
        "path": str(store.path(symbol, parse_interval(interval))),
        "warnings": list(fetched.warnings),
    }
    summary = f"{symbol} {interval}: {fetched.added:,} new, {fetched.stored:,} stored, from {first} to {last}."
    _report(document, [summary, f"They are in {document['path']}."], as_json)


def history(
    context: typer.Context,
    part: Annotated[list[str] | None, typer.Option(help=f"Only this: {', '.join(PARTS)}. May be repeated.")] = None,
    spot_source: Annotated[
        str | None, typer.Option(help="An exchange's ccxt id, or binance-archive.", show_default="binance")
    ] = None,
    history_days: Annotated[float | None, typer.Option("--days", help="How far back.", show_default="730")] = None,
    refresh: Annotated[bool, typer.Option("--refresh", help="Ask now, even if it is under a day old.")] = False,
    as_json: options.Json = False,
    home: options.Home = options.DEFAULT_HOME,
) -> None:
    """Download the history that engines run on: spot, perps, funding, gas and pools."""
    folder = open_workspace(home).history
    with working("Downloading history") as advance:
        result = refresh_history(
            folder,
            settings=_settings(context),
            now=wall_clock(),
            max_age=0 if refresh else DAY,
            parts=part or PARTS,
            on_progress=advance,
            coin_aliases=options.settings_of(context).get("coin_aliases"),
        )
    parts = {
        name: {"status": "failed" if each.failures else "fresh" if each.fresh else "updated", "added": each.added}
        for name, each in result.parts.items()
    }
    document = {"folder": str(folder), "parts": parts, "failures": result.failures, "warnings": result.warnings}
    lines = [f"{name}: {each['status']}, {each['added']:,} new rows" for name, each in parts.items()]
    _report(document, [*lines, f"The history is in {folder}."], as_json)
    if result.failures:
        raise ServiceError("\n".join(["The history is incomplete. Run this again to get the rest.", *result.failures]))


def _settings(context: typer.Context) -> DownloadSettings:
    return validated(DownloadSettings, options.settings_of(context, DownloadSettings), where="flags", what="setting")


def _report(document: dict[str, Any], lines: list[str], as_json: bool) -> None:
    show_result(as_json, with_codes(document), "\n".join(map(plain, lines)))
    if not as_json:
        warn(document["warnings"])
