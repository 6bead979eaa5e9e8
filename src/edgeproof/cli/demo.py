"""`edgeproof demo`"""

from __future__ import annotations

import typer

from edgeproof.cli import options
from edgeproof.cli.init import STARTERS
from edgeproof.cli.output import show, show_json
from edgeproof.market.simulated_candles import simulate_candles
from edgeproof.market.simulated_history import simulate_history
from edgeproof.market.simulated_launches import simulate_launches
from edgeproof.reports.document import run_document
from edgeproof.reports.files import save
from edgeproof.strategies.backtest import backtest


def demo(out: options.Out = None, as_json: options.Json = False, home: options.Home = options.DEFAULT_HOME) -> None:
    """Backtest each kind of strategy on simulated markets. Needs no network and no key."""
    from edgeproof.reports.terminal import overview

    runs = [
        backtest(STARTERS / "carry.toml", simulate_history()),
        backtest(STARTERS / "rules.toml", simulate_launches(edge=True)),
        backtest(STARTERS / "strategy.py", simulate_candles(120)),
    ]
    reports = [save(run, (out or home / "demo") / run.kind).resolve() for run in runs]
    if as_json:
        show_json({"runs": [run_document(run) for run in runs], "reports": list(map(str, reports))})
    else:
        show(overview(runs))
        typer.echo("\n".join(["", *(f"Report: {report}" for report in reports)]))
