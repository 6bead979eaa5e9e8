"""`edgeproof demo`"""

from __future__ import annotations

from edgeproof.cli import options
from edgeproof.cli.backtest import present
from edgeproof.cli.init import STARTERS
from edgeproof.cli.output import working
from edgeproof.market.simulated_candles import simulate_candles
from edgeproof.strategies.backtest import Backtest


def demo(out: options.Out = None, as_json: options.Json = False, home: options.Home = options.DEFAULT_HOME) -> None:
    """Backtest the starter strategy on a simulated market. Needs no network and no key."""
    with working("Backtesting") as on_progress:
        run = Backtest(STARTERS / "strategy.py", simulate_candles(120)).run(on_progress)
    present(run, out or home / "demo", as_json)
