"""A 20/100 moving-average cross, 2% target and 1% stop, on a simulated year of minutes."""

import tempfile
import warnings
from functools import partial
from pathlib import Path

import backtesting
import numpy as np

import edgeproof as ep
from benchmarks import vectorbt_cross
from benchmarks.measure import cpu_seconds, numba_megabytes, report, whole_process
from examples.cross import cross

# The peers have no slippage that spares a target, so all three run without it.
COSTS = {"fee_bps": 10, "slippage_bps": 0}


def crossed(closes: np.ndarray) -> bool:
    return closes[-20:].mean() > closes[1:].mean() and closes[-21:-1].mean() <= closes[:-1].mean()


@ep.strategy
def callback_cross(market: ep.Market) -> ep.Signal | None:
    return ep.long(take_profit_pct=2, stop_loss_pct=1) if crossed(market.candles("1m", 101).close) else None


class PeerCross(backtesting.Strategy):
    def init(self) -> None:
        pass

    def next(self) -> None:
        if not self.position and len(closes := np.asarray(self.data.Close[-101:])) == 101 and crossed(closes):
            self.buy(tp=closes[-1] * 1.02, sl=closes[-1] * 0.99)


def ours(strategy: object, candles: ep.Candles, *, check: bool = True) -> ep.Run:
    run = ep.backtest(strategy, candles, check_look_ahead=check, **COSTS)
    _summary = run.final_equity, run.max_drawdown_pct, run.statistics
    return run


def strategy_alone(candles: ep.Candles, run: ep.Run) -> None:
    """As many calls as the run made, with no engine around them."""
    close = candles.close
    for end in np.linspace(101, len(close), run.funnel["asked"]).astype(int).tolist():
        crossed(close[end - 101 : end])


def require_same_trades(peer: str, run: ep.Run, entry_prices: np.ndarray, exit_prices: np.ndarray) -> None:
    closed = run.trades.drop_nulls("exit_price")
    np.testing.assert_allclose(entry_prices, closed["entry_price"], rtol=1e-9)
    np.testing.assert_allclose(exit_prices, closed["exit_price"], rtol=1e-9)
    print(f"  {len(closed):,} closed trades agree with {peer}")


def main() -> None:
    warnings.filterwarnings("ignore", "Some trades remain open")
    backtesting.backtesting._tqdm = lambda steps, **_: steps  # no progress bar on either side
    candles = ep.simulate_candles(365, seed=1, volatility_pct=48)
    table = vectorbt_cross.as_pandas(candles.to_frame())

    trades = vectorbt_cross.backtest(table)[0].trades.closed.values
    require_same_trades("vectorbt", ours(cross, candles), trades["entry_price"], trades["exit_price"])
    mine, checked, peer = cpu_seconds(
        lambda: ours(cross, candles, check=False),
        lambda: ours(cross, candles),
        lambda: vectorbt_cross.backtest(table),
        rounds=30,
    )
    report("Array form against vectorbt", f"{mine:.3f} s against {peer:.3f} s", peer / mine, least=2)
    print(f"  With the look-ahead check, which vectorbt lacks: {peer / checked:.2f}x. {checked:.3f} s")

    # It trades whole units only, so it needs more cash.
    peer_test = backtesting.Backtest(table.rename(columns=str.title), PeerCross, cash=1e9, commission=0.001)
    trades = peer_test.run()["_trades"]
    require_same_trades("backtesting.py", ours(callback_cross, candles), trades["EntryPrice"], trades["ExitPrice"])
    own_work = partial(strategy_alone, candles, ours(callback_cross, candles))
    mine, peer, alone = cpu_seconds(lambda: ours(callback_cross, candles), peer_test.run, own_work, rounds=3)
    report("Callback against backtesting.py", f"{mine:.2f} s against {peer:.2f} s", peer / mine, least=3)
    print(f"  The strategy's own averages take {alone:.2f} s of that, so no engine could pass {peer / alone:.2f}x")

    with tempfile.TemporaryDirectory() as folder:
        candles.to_frame().write_parquet(file := Path(folder, "year.parquet"))
        strategy = Path(__file__).parents[1] / "examples" / "cross.py"
        command = ["-m", "edgeproof", "backtest", strategy, "--data", file, "--slippage-bps", 0, "--json"]
        mine, memory = whole_process(command)
        peer, peer_memory = whole_process([vectorbt_cross.__file__, file])
    report("Whole process against vectorbt's", f"{mine:.2f} s against {peer:.2f} s", peer / mine, least=3)
    numba = numba_megabytes()
    measured = f"Numba takes {numba:.0f} MB of it, and vectorbt's process {peer_memory:.0f} MB"
    report("Its peak memory", measured, memory, most=round(300 + numba), unit=" MB")
