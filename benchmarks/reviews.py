"""Whole reviews, each confirmed on as many later days: how often they end in `adopt`, with and without an edge."""

import tempfile
from collections import Counter
from collections.abc import Iterable
from datetime import timedelta
from pathlib import Path

import edgeproof as ep
from benchmarks import verdicts
from benchmarks.gate import starter
from benchmarks.verdicts import DAYS, market
from edgeproof.agents.review import proposals
from edgeproof.agents.review.confirming import confirm_proposal
from edgeproof.agents.review.loss_review import review
from edgeproof.agents.store import AgentStore
from edgeproof.market.clock import DAY, parse_time
from edgeproof.market.simulation.candles import SIMULATION_START
from edgeproof.strategies.base import Strategy
from edgeproof.strategies.loading import load_strategy
from edgeproof.trials.ledger import TrialLedger

SEEDS, BREAK_EVEN_SEEDS = 40, 80
FREE = {"fee_bps": 0, "slippage_bps": 0}
COLUMNS = {"proposed": "Passed the checks", "strict": "Would pass `strict`", "adopt": "Ended in `adopt`"}


def history(rules: Strategy, data: object, seal: int, **costs: float) -> list[str]:
    """The columns that one review reaches."""
    with tempfile.TemporaryDirectory() as folder, AgentStore(Path(folder)) as store:
        with TrialLedger(folder) as ledger:
            ledger.seal_from(seal)
        store.add("bot", rules, by="benchmark")
        result = review(store, "bot", data, **costs)
        if not result.proposal:
            return []
        confirm_proposal(store, result.proposal, data, by="benchmark", **costs)
        after = proposals.proposal(store, result.proposal)
    strict = any(fix.passed and fix.evidence.verdict == "better" for fix in result.rounds[-1].fixes)
    return ["proposed", "strict" if strict else "", after["next_step"]]


def launches(seed: int) -> list[str]:
    return history(starter("rules.toml"), ep.simulate_launches(10, seed=seed, edge=True), SIMULATION_START + 5 * DAY)


def random_walk(seed: int) -> list[str]:
    candles = ep.simulate_candles(2 * DAYS + 4, seed=seed, interval="1h")
    return history(starter("strategy.py"), candles, SIMULATION_START + (DAYS + 2) * DAY, **FREE)


def coin_flips(seed: int) -> list[str]:
    candles, start = market(seed, periods=2)
    first, seal, end = (parse_time(start + timedelta(DAYS * number), "day") for number in range(3))
    frame = candles.to_frame()
    within = frame.filter(frame["time"].dt.epoch("ms").is_between(first - DAY, end, "left"))
    return history(load_strategy(f"{verdicts.__file__}:flips").with_params({"seed": 1000 + seed}), within, seal, **FREE)


def row(name: str, histories: Iterable[list[str]]) -> None:
    reached = list(histories)
    counts = Counter(step for steps in reached for step in set(steps))
    print(f"  | {name} | {len(reached)} | {' | '.join(str(counts[key]) for key in COLUMNS)} |", flush=True)


def main() -> None:
    print(f"  | Rules and market | Reviews | {' | '.join(COLUMNS.values())} |\n  |---|{'--:|' * 4}")
    row("Token filter, simulated, planted edge", map(launches, range(SEEDS)))
    row("Breakout with no costs, simulated random walk", map(random_walk, range(BREAK_EVEN_SEEDS)))
    row("Coin flips with no costs, real hourly candles", map(coin_flips, range(BREAK_EVEN_SEEDS)))
