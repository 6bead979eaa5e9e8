"""What the gate costs, and how often a whole review passes a fix, with and without an edge to find."""

import tempfile
from collections import Counter
from importlib.resources import files
from pathlib import Path

import polars as pl

import edgeproof as ep
from benchmarks.measure import cpu_seconds, report
from edgeproof.agents.review.loss_review import review
from edgeproof.agents.store import AgentStore
from edgeproof.market.simulation.history import simulated_parquet
from edgeproof.strategies.base import Strategy
from edgeproof.strategies.loading import load_strategy
from edgeproof.validation.gate.judging import FixResult

SEEDS = 40
PLANTED = "filters.smart_money_pct.min"


def starter(name: str) -> Strategy:
    return load_strategy(str(files("edgeproof.cli") / "starters" / name))


def cost(name: str, rules: Strategy, field: str, values: tuple[float, ...], data: object, days: int) -> None:
    fixes = [rules.with_params({field: value}) for value in values]
    gate, backtest = cpu_seconds(
        lambda: ep.gate(rules, fixes, data), lambda: ep.backtest(rules, data, days=days, cash=750), rounds=5
    )
    report(f"Three fixes over one backtest, {name}", f"{gate:.2f} s against {backtest:.2f} s", gate / backtest, most=5)


def proposed(data: pl.DataFrame, policy: str) -> FixResult | None:
    with tempfile.TemporaryDirectory() as folder, AgentStore(Path(folder)) as store:
        store.add("bot", starter("rules.toml"), by="benchmark")
        result = review(store, "bot", data, policy=policy)
    return next((each.fixes[each.best] for each in result.rounds if each.best is not None), None)


def reviews(edge: bool) -> None:
    counts: Counter[str] = Counter()
    for seed in range(SEEDS):
        data = ep.simulate_launches(seed=seed, edge=edge)
        # Whatever the strict policy passes has passed the checks.
        if fix := proposed(data, "standard"):
            strict = proposed(data, "strict")
            counts.update(checks=1, planted=int(PLANTED in fix.changes), strict=int(strict is not None))
    cells = " | ".join(f"{counts[key]} ({counts[key] / SEEDS:.0%})" for key in ("checks", "planted", "strict"))
    print(f"  | {'Planted edge' if edge else 'No edge'} | {cells} |")


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        (path := Path(folder, "snapshots.parquet")).write_bytes(simulated_parquet(ep.simulate_launches()))
        cost("tokens", starter("rules.toml"), "stop_loss_pct", (10, 15, 30), path, 4)
    cost("signals", starter("strategy.py"), "lookback", (12, 18, 36), ep.simulate_candles(125), 120)
    cost("trend", starter("trend.toml"), "fast_hours", (24, 36, 72), ep.simulate_history(), 120)

    print(f"\n  Reviews of the starter token filter by the built-in search that pass a fix, of {SEEDS} each:")
    print("  | Market | Checks alone | Of which on smart_money_pct | Strict policy |\n  |---|---|---|---|")
    reviews(edge=False)
    reviews(edge=True)
