"""Writes up what the token trader did as a `Run`."""

import json
from collections.abc import Iterator, Mapping
from functools import partial
from math import isnan
from typing import Any

import numpy as np
import polars as pl

from edgeproof.execution.account import trade_columns
from edgeproof.execution.pool import UNKNOWN_FEE_BPS, UNKNOWN_IMPACT
from edgeproof.execution.settings import Settings
from edgeproof.market.clock import Floats, iso, time_column
from edgeproof.market.snapshots.columns import COST_FIELDS
from edgeproof.market.snapshots.doubts import price_warnings, suspect_fills
from edgeproof.market.snapshots.series import Mask, Snapshots
from edgeproof.notices import Notice
from edgeproof.results.builder import build_run, with_warnings
from edgeproof.results.run import Plot, Recipe, Run, RunTable
from edgeproof.results.warnings import stale_fills_warning
from edgeproof.strategies.base import Setup
from edgeproof.strategies.tokens import vault
from edgeproof.strategies.tokens.exposure import TokenPrices, token_exposure
from edgeproof.strategies.tokens.prices import token_candles
from edgeproof.strategies.tokens.quality import signal_quality
from edgeproof.strategies.tokens.trader import TokenTrader

_SHORTLIST_OUTCOMES = ("untradable", "removed_by_cost", "cooling_down", "eligible")
_ASSUMED = {
    "depth_usd": f"a price impact of {UNKNOWN_IMPACT:.0%} each way, whatever the size",
    "fee_bps": f"a fee of {UNKNOWN_FEE_BPS:g} bps",
    "tax_bps": "no tax, which may flatter them",
}


def record_run(trader: TokenTrader, snapshots: Snapshots, setup: Setup, equity: Floats, complete: bool) -> Run:
    """`equity` is the true equity at each snapshot so far."""
    rules, account, settings = trader.rules, trader.account, setup.settings
    cash, steps = settings.cash, len(equity)
    start = int(snapshots.times[0])
    now = int(snapshots.times[steps - 1]) if steps else start
    until = snapshots.end if complete and steps == len(snapshots.times) else now + 1
    times = snapshots.times[:steps]

    masks = {column: rule.passes(snapshots.rows, column) for column, rule in rules.filters.items()}
    funnel, passing = _funnel(snapshots, masks, steps, trader.logbook.funnel)
    quality, filter_parts = signal_quality(
        rules, snapshots, masks, steps, cash * rules.position_pct / 100, settings.gas_usd
    )
    trades = _trades(trader, snapshots, snapshots.gas_at(steps - 1, settings.gas_usd))
    field_coverage, coverage_warnings = _field_coverage(snapshots, list(rules.columns), steps, until)
    coverage_pct = snapshots.coverage_pct(slice(steps), until)

    cap_bps = settings.step_cap_bps or vault.USUAL_CAP_BPS
    capped = vault.capped(equity, cash, cap_bps)
    views = {"capped": capped, "carried": vault.carried(equity, cash, cap_bps)}
    stale_fills = sum(trades["stale_fill"])
    fills = [(time, trade.symbol) for trade in account.trades for time in (trade.entry_time, trade.exit_time or now)]
    warnings = [
        *price_warnings(suspect_fills(snapshots, fills, steps), settings.checked_prices),
        *coverage_warnings,
        *_warnings(trader, snapshots, stale_fills),
    ]
    recorded = 0 if snapshots.gas_usd is None else int((snapshots.gas_usd[:steps] > 0).sum())
    if recorded and settings.gas_usd != Settings().gas_usd:
        text = f"{recorded:,} of {steps:,} snapshots have their own gas_usd, which is charged in place of your setting."
        warnings.append(Notice("recorded_gas", f"{text} To try other gas, change or drop that column."))
    if (vanished := quality["stale_exits_pct"] or 0) > 5:
        warnings.append(
            Notice(
                "quality_stale_exits",
                f"In signal quality, {vanished:.0f}% of the passing tokens vanished within the hour. "
                "They count at their last price, which may flatter the filter.",
            )
        )
    if settings.step_cap_bps:
        views["true"] = equity
    counts = {"Tokens": snapshots.per_step(snapshots.rows.active), "Passing the filters": snapshots.per_step(passing)}
    rows = snapshots.rows
    prices = TokenPrices(snapshots.firsts, rows.token, rows.tradable, rows.fields["price_usd"])
    run = build_run(
        strategy=trader.name,
        kind="token_filter",
        recipe=Recipe(
            rules.model_dump(exclude_none=True),
            setup.settings_used(("gas_usd", "write_off_hours", "step_cap_bps"), snapshots.start, snapshots.end),
            None,
            {"snapshots": snapshots.fingerprint},
        ),
        cash=cash,
        start=start,
        times=times,
        equity=capped if settings.step_cap_bps else equity,
        trades=trades,
        coverage_pct=coverage_pct,
        simulated=snapshots.simulated,
        complete=complete,
        wiped_out=account.wiped_out,
        decisions=trader.logbook.decisions,
        funnel=funnel,
        warnings=(*warnings, *snapshots.notes),
        figures={
            **{
                f"{view}_return_pct": 100 * (float(curve[-1]) / cash - 1) if steps else 0.0
                for view, curve in views.items()
            },
            "stale_fills": stale_fills,
            "bad_rows": snapshots.bad_rows,
            "signal_quality": quality,
        },
        measure_exposure=partial(token_exposure, prices, times, equity, cash, trades),
        candles=token_candles(snapshots, steps, trades["symbol"]),
        universe=f"Snapshots of {np.count_nonzero(np.bincount(rows.token[: snapshots.firsts[steps]])):,} tokens",
        tables={"each_filter": filter_parts, "field_coverage": field_coverage},
        plots={
            "tokens_in_each_snapshot": Plot(
                pl.DataFrame({"time": time_column("time", times), **{label: counts[label][:steps] for label in counts}})
            )
        },
    )
    if not settings.step_cap_bps:
        return run
    return with_warnings(
        run,
        Notice(
            "equity_capped",
            f"Equity is booked with each step capped at {cap_bps:g} bps, so it is not what the vault holds, "
            "and the trades do not add up to it. Read the true return too.",
        ),
    )


def _funnel(
    snapshots: Snapshots, masks: Mapping[str, Mask], steps: int, counted: Mapping[str, int]
) -> tuple[dict[str, int], Mask]:
    """A row counts under the first thing that stopped it. Also gives the rows that pass every filter."""
    seen = int(snapshots.firsts[steps])
    passing = snapshots.rows.active.copy()
    left = int(np.count_nonzero(passing[:seen]))
    funnel = {"rows_seen": seen, "inactive": seen - left}
    for name, mask in masks.items():
        passing &= mask
        before, left = left, int(np.count_nonzero(passing[:seen]))
        funnel[f"failed_{name}"] = before - left
    shortlisted = {outcome: counted.get(outcome, 0) for outcome in _SHORTLIST_OUTCOMES}
    funnel |= {"ranked_too_low": left - sum(shortlisted.values()), **shortlisted, "bought": counted.get("bought", 0)}
    if "vetoed" in counted:
        funnel["vetoed"] = counted["vetoed"]
    return funnel, passing


def ticker_of(snapshots: Snapshots, time: int, token: str) -> str | None:
    if snapshots.tickers is None:
        return None
    step = int(np.searchsorted(snapshots.times, time))
    row = snapshots.at(step).row_of(token)
    return None if row is None else snapshots.tickers[int(snapshots.firsts[step] + row)]


def _trades(trader: TokenTrader, snapshots: Snapshots, gas: float) -> dict[str, Any]:
    held, holdings, trades = trader.holding, trader.holdings, trader.account.trades
    pairs = [
        (holding, trade.reason not in ("open", "written_off")) for holding, trade in zip(holdings, trades, strict=True)
    ]
    return trade_columns(trades, {held.token: trader.closing(held, gas)} if held else {}) | {
        "ticker": [ticker_of(snapshots, trade.entry_time, trade.symbol) for trade in trades],
        "signal_time": [trade.entry_time for trade in trades],
        "quoted_entry_price": [holding.quote for holding in holdings],
        "quoted_exit_price": [holding.pool.price if sold else None for holding, sold in pairs],
        "rank": [holding.rank for holding in holdings],
        "round_trip_cost_pct": [holding.round_trip_pct for holding in holdings],
        "stale_fill": [holding.stale and sold for holding, sold in pairs],
        "features": [json.dumps(holding.features) for holding in holdings],
    }


def _field_coverage(snapshots: Snapshots, names: list[str], steps: int, until: int) -> tuple[RunTable, list[Notice]]:
    rows, warnings = [], []
    for name in names:
        known = snapshots.per_step(~np.isnan(snapshots.rows.fields[name]))
        known[steps:] = 0
        share = 100 * int(known.sum()) / max(int(snapshots.firsts[steps]), 1)
        rows.append((name, snapshots.coverage_pct(known > 0, until), share))
        if steps and not known.any():
            warnings.append(
                Notice("field_empty", f"{name} has no value in this period. Unknown fails a filter, and ranks last.")
            )
        elif steps and not known[0]:
            warnings.append(
                Notice("field_starts_late", f"{name} has no value before {iso(snapshots.times[known > 0][0])}.")
            )
    frame = pl.DataFrame(rows, {"field": pl.String, "steps_pct": pl.Float64, "rows_pct": pl.Float64}, orient="row")
    note = "The share of expected snapshots in which a field has any value, and of rows that have one."
    return RunTable(frame, note), warnings


def _warnings(trader: TokenTrader, snapshots: Snapshots, stale_fills: int) -> Iterator[Notice]:
    if stale_fills:
        yield stale_fills_warning(stale_fills, f"{trader.rules.stale_haircut_pct:g}%")
    for at, name in enumerate(COST_FIELDS):
        # The sale counts too: a drained pool often reports no depth, and then seems to pay in full.
        unknown = sum(h.features[name] is None or (h.tradable and isnan(h.pool[at])) for h in trader.holdings)
        if unknown:
            yield Notice(
                "costs_assumed",
                f"{name} was unknown at the purchase or sale in {unknown:,} of {len(trader.holdings):,} trades. "
                f"Those fills assume {_ASSUMED[name]}.",
            )
    if trader.holding and not trader.holding.tradable:
        yield Notice("holding_unsellable", "The token still held cannot be sold, so it counts as worth nothing.")
    if snapshots.bad_rows:
        yield Notice(
            "bad_snapshot_rows",
            f"Rows with a NaN, infinite or negative price, depth or cost: {snapshots.bad_rows:,}. They are untradable.",
        )
