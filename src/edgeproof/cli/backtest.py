"""`edgeproof backtest`"""

from __future__ import annotations

from pathlib import Path
from typing import Annotated, Any, Literal

import typer

from edgeproof.agents.workspace import Workspace
from edgeproof.cli import options
from edgeproof.cli.output import show, show_json, working
from edgeproof.reports.document import run_document
from edgeproof.reports.files import save
from edgeproof.strategies.backtest import Backtest
from edgeproof.trading.run import Run


def _setting(panel: str, text: str, default: str | bool = False) -> Any:
    return typer.Option(help=text, show_default=default, rich_help_panel=panel)


_COSTS, _SIGNALS = "Exchange costs", "Signal strategies"


def backtest(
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
    fee_bps: Annotated[float | None, _setting(_COSTS, "Fee on each side.", "10")] = None,
    slippage_bps: Annotated[float | None, _setting(_COSTS, "Lost on fills that are not resting limits.", "5")] = None,
    price_step: Annotated[float | None, _setting(_SIGNALS, "Round prices to this.")] = None,
    quantity_step: Annotated[float | None, _setting(_SIGNALS, "Round quantities down to this.")] = None,
    order_timeout_minutes: Annotated[
        float | None, _setting(_SIGNALS, "Cancel a resting order after this long.", "120")
    ] = None,
    on_error: Annotated[
        Literal["stop", "continue"] | None, _setting(_SIGNALS, "When the strategy raises.", "stop")
    ] = None,
) -> None:
    """Replay a strategy on past data."""
    settings = Workspace(home).settings() | options.given(
        cash=cash,
        fee_bps=fee_bps,
        slippage_bps=slippage_bps,
        price_step=price_step,
        quantity_step=quantity_step,
        order_timeout_minutes=order_timeout_minutes,
        on_error=on_error,
    )
    params = options.parse_assignments(assignments)
    with working("Backtesting") as on_progress:
        job = Backtest(strategy, data, params=params, symbol=symbol, start=start, end=end, days=days, **settings)
        run = job.run(on_progress)
    present(run, out, as_json)


def present(run: Run, out: Path | None, as_json: bool) -> None:
    """Shows the run, and saves it. The result comes first, so a folder that cannot be written loses nothing."""
    if as_json:
        show_json(run_document(run))
    else:
        from edgeproof.reports.terminal import summary

        show(summary(run))
    if out:
        typer.echo(f"\nReport: {save(run, out).resolve()}", err=as_json)
