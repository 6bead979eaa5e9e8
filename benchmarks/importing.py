"""Other tools' results: how well their equity is rebuilt, how long they take to read, and what exits alone can show."""

import json
import tempfile
import time
import warnings
from pathlib import Path

import numpy as np
import polars as pl

import edgeproof as ep
from edgeproof.market.clock import HOUR, MINUTE, time_column

START = 1_700_006_400_000


def agreement():
    """The largest gap between the rebuilt equity and the tool's own, on simulated candles."""
    import backtesting
    import vectorbt as vbt

    candles = ep.simulate_candles(days=120, interval="1h", seed=1)
    frame = candles.to_frame().to_pandas().set_index("time").rename(columns=str.title)
    rising = frame["Close"].rolling(10).mean() > frame["Close"].rolling(40).mean()

    class Cross(backtesting.Strategy):
        def init(self):
            pass

        def next(self):
            if len(self.data) > 40 and (up := rising.iloc[len(self.data) - 1]) != rising.iloc[len(self.data) - 2]:
                self.position.close()
                (self.buy if up else self.sell)(size=0.5)

    def show(name, run):
        gap = run.figures["largest_gap_to_own_curve_pct"]
        print(f"  {name}: {len(run.trades):,} trades, largest gap {gap:.1e}% of equity")

    stats = backtesting.Backtest(frame, Cross, cash=10**8, commission=0.001, finalize_trades=True).run()
    show("backtesting.py", ep.read_run(stats, data=candles))
    # Targets that vary make adds, part exits and flips, and the last position stays open.
    targets = (rising - 0.5).where(np.arange(len(frame)) % 6 == 5) * np.random.default_rng(0).uniform(
        0.5, 1.5, len(frame)
    )
    portfolio = vbt.Portfolio.from_orders(frame["Close"], targets, size_type="targetpercent", fees=0.001, init_cash=1e4)
    signals = vbt.Portfolio.from_signals(frame["Close"], rising, ~rising, direction="both", fees=0.001, init_cash=1e4)
    for name, own, records in (
        ("vectorbt's trades", signals, signals.trades),
        ("vectorbt's orders, with adds", portfolio, portfolio.orders),
    ):
        show(name, ep.read_run(records.records_readable, equity=own.value(), data=candles, cash=1e4))


def _write(folder, count):
    """The same round trips as four tools would write them."""
    at = pl.int_range(count, eager=True)
    times, buys = START + at * MINUTE, at % 2 == 0
    fills = pl.DataFrame(
        {"ms": times, "time": time_column("time", times).dt.to_string("%Y-%m-%d %H:%M:%S"), "buy": buys}
    )

    def either(first, second):
        return pl.when("buy").then(pl.lit(first)).otherwise(pl.lit(second))

    price, pnl, symbol = either(100.0, 101.0), either(0.0, 1.0), pl.lit("BTCUSDT")
    binance = {"Date(UTC)": "time", "Symbol": symbol, "Side": either("BUY", "SELL"), "Price": price, "Quantity": 1}
    table = fills.select(**binance, Fee=0.1, **{"Realized Profit": pnl})
    table.write_csv(folder / "binance.csv")
    table.write_excel(folder / "binance.xlsx")
    trade = {"Trade #": at // 2 + 1, "Type": either("Entry long", "Exit long"), "Date/Time": "time"}
    fills.select(**trade, Price=price, Contracts=1, Profit=0.8).write_csv(folder / "tradingview.csv")
    hyperliquid = {"coin": symbol, "dir": either("Open Long", "Close Long"), "side": either("B", "A"), "px": price}
    listed = fills.select(**hyperliquid, sz=1, fee=0.1, closedPnl=pnl, startPosition=pnl, time="ms").to_dicts()
    (folder / "hyperliquid.json").write_text(json.dumps(listed))
    deals = (
        [
            each,
            n,
            "X",
            *(("sell", "out") if n % 2 else ("buy", "in")),
            1,
            100 + n % 2,
            n,
            0,
            0,
            n % 2,
            1000 + (n + 1) // 2,
            "",
        ]
        for n, each in enumerate(fills["time"])
    )
    rows = "".join(f"<tr>{''.join(f'<td>{cell}</td>' for cell in row)}</tr>" for row in ("abcdefghijklm", *deals))
    (folder / "metatrader.html").write_text(f"<html><table>{rows}</table></html>", "utf-16")


def speed():
    seconds = {}
    for count in (1000, 10_000, 100_000):  # the first warms up
        with tempfile.TemporaryDirectory() as folder:
            _write(Path(folder), count)
            for file in sorted(Path(folder).iterdir()):
                began = time.process_time()
                assert len(ep.read_run(file, cash=1000).trades) == count // 2
                seconds.setdefault(file.name, []).append(time.process_time() - began)
    for name, (_, few, many) in seconds.items():
        print(f"  {name}: 10,000 fills in {few:.2f} s, and 100,000 in {many:.2f} s ({many / few:.1f} times)")


def false_verdicts(repetitions=100):
    """Trades with no edge and no candles, against cash. Each takes a small profit, or else a larger loss."""
    random = np.random.default_rng(0)
    exits = START + 40 * HOUR * np.arange(1, 201)
    times = {"symbol": "X", "entry_time": exits - 30 * HOUR, "exit_time": exits}
    for loss in (1, 9, 49, 199):
        results = (np.where(random.random(200) < 1 / (1 + loss), -loss, 1.0) for _ in range(repetitions))
        verdicts = [ep.compare("cash", pl.DataFrame(times | {"pnl": pnl}), cash=10_000)[0].verdict for pnl in results]
        print(f"  a loss of {loss} times the profit: better in {verdicts.count('better')} of {repetitions}")


def main():
    warnings.simplefilter("ignore")
    for part in (agreement, speed, false_verdicts):
        part()
