"""What the gate costs."""

import tempfile
from importlib.resources import files
from pathlib import Path

import edgeproof as ep
from benchmarks.measure import cpu_seconds, report
from edgeproof.market.simulation.history import simulated_parquet
from edgeproof.strategies.base import Strategy
from edgeproof.strategies.loading import load_strategy


def starter(name: str) -> Strategy:
    return load_strategy(str(files("edgeproof.cli") / "starters" / name))


def cost(name: str, rules: Strategy, field: str, values: tuple[float, ...], data: object, days: int) -> None:
    fixes = [rules.with_params({field: value}) for value in values]
    gate, backtest = cpu_seconds(
        lambda: ep.gate(rules, fixes, data), lambda: ep.backtest(rules, data, days=days, cash=750), rounds=5
    )
    report(f"Three fixes over one backtest, {name}", f"{gate:.2f} s against {backtest:.2f} s", gate / backtest, most=5)


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        (path := Path(folder, "snapshots.parquet")).write_bytes(simulated_parquet(ep.simulate_launches()))
        cost("tokens", starter("rules.toml"), "stop_loss_pct", (10, 15, 30), path, 4)
    cost("signals", starter("strategy.py"), "lookback", (12, 18, 36), ep.simulate_candles(125), 120)
    cost("trend", starter("trend.toml"), "fast_hours", (24, 36, 72), ep.simulate_history(), 120)
