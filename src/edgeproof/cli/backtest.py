"""`edgeproof backtest`"""

from __future__ import annotations

from typing import Annotated

import typer

from edgeproof.cli import options
from edgeproof.cli.output import show, show_json, working
from edgeproof.reports.document import run_document
from edgeproof.reports.files import save
from edgeproof.strategies.backtest import Backtest


def backtest(
    context: typer.Context,
    strategy: options.StrategyFile,
    data: options.Data,
    symbol: Annotated[str | None, typer.Option(help="Pick this symbol from the data, or name a lone one.")] = None,
    start: options.Start = None,
    end: options.End = None,
    days: options.Days = None,
    cash: options.Cash = None,
    assignments: options.Assignments = None,
    out: options.Out = None,
    as_json: options.Json = False,
    home: options.Home = options.DEFAULT_HOME,
    fee_bps: options.FeeBps = None,
    slippage_bps: options.SlippageBps = None,
    price_step: options.PriceStep = None,
    quantity_step: options.QuantityStep = None,
    order_timeout_minutes: options.OrderTimeout = None,
    on_error: options.OnError = None,
    gas_usd: options.GasUsd = None,
    write_off_hours: options.WriteOffHours = None,
    step_cap_bps: options.StepCapBps = None,
    bridge_bps: options.BridgeBps = None,
    maintenance_margin_pct: options.MaintenanceMargin = None,
) -> None:
    """Replay a strategy on past data."""
    settings = options.settings_of(context)
    params = options.parse_assignments(assignments)
    with working("Backtesting") as on_progress:
        job = Backtest(strategy, data, params=params, symbol=symbol, start=start, end=end, days=days, **settings)
        run = job.run(on_progress)
    # The result comes first, so that a folder that cannot be written loses nothing.
    if as_json:
        show_json(run_document(run))
    else:
        from edgeproof.reports.terminal import summary

        show(summary(run))
    if out:
        typer.echo(f"\nReport: {save(run, out).resolve()}", err=as_json)
