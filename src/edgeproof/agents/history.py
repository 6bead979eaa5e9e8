"""An agent's trade history, from a backtest or from a file of real trades."""

import json
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from typing import Any

import numpy as np
import polars as pl

from edgeproof.agents.agent import Agent, with_costs
from edgeproof.agents.reconciling.real_record import keep_trades
from edgeproof.agents.store import AgentStore, to_text
from edgeproof.agents.trade_files import read_trades
from edgeproof.agents.watching.backtest import record_backtest
from edgeproof.errors import InputError
from edgeproof.execution.account import Trade
from edgeproof.execution.positions import SIDE_NAMES
from edgeproof.market.clock import DAY, floor_time, parse_time, times_of
from edgeproof.market.tables.opening import Source
from edgeproof.notices import Notice
from edgeproof.results.run import Run
from edgeproof.strategies.backtest import backtest

_COLUMNS = ("symbol", "side", "entry_time", "exit_time", "entry_price", "exit_price", "pnl", "return_pct", "reason")


def import_backtest(store: AgentStore, agent: Agent, data: Any, **options: Any) -> int:
    """Adds what the current rules would have closed since the history so far. Gives the number of new trades."""
    if agent.history_from not in (None, "backtest"):
        raise InputError(f"{agent.name} has a history of its own, and a backtest would mix made-up trades into it.")
    strategy = store.strategy(agent.name, agent.definition)
    run = backtest(
        strategy,
        data,
        **{**with_own_terms(agent, options), "cash": agent.cash, "home": store.folder, "origin": "agent"},
    )
    with store.db.transaction():
        latest = store.db.all("SELECT max(exit_time) FROM trades WHERE agent = ?", agent.name)[0][0]
        fresh = [trade for trade in closed_trades(run) if latest is None or trade["exit_time"] > latest]
        add_days(store, agent.name, whole_days(run), "backtest")
        record_backtest(store, agent, run, replace=False)
        return add_trades(store, agent.name, with_facts(fresh, strategy.entry_facts(data)), "backtest")


def with_own_terms(agent: Agent, options: Mapping[str, Any]) -> dict[str, Any]:
    """A backtest for an agent pays its adopted costs, and its table of funding rates unless it is given another."""
    options = with_costs(options, agent.live.costs)
    if agent.live.funding and options.get("funding") is None:
        return {**options, "funding": agent.live.funding.source()}
    return dict(options)


def import_file(
    store: AgentStore, agent: Agent, path: Source, *, symbol: str | None = None, strategy: str | None = None
) -> tuple[int, list[Notice]]:
    """Rows that it already has are passed over, so a growing file can be imported again and again."""
    if agent.history_from == "worker":
        raise InputError(f"{agent.name} has a history from the worker. Add another agent for your bot's own trades.")
    trades, warnings, positions = read_trades(path, agent.cash, symbol=symbol, strategy=strategy)
    with store.db.transaction():
        forget_backtest(store, agent.name)
        keep_trades(store, agent.name, positions)
        # With no equity on record, a day's result is what was closed in it, over the agent's cash.
        totals: dict[int, float] = defaultdict(float)
        added = add_trades(store, agent.name, trades, "file")
        for exit_time, pnl in store.db.all("SELECT exit_time, pnl FROM trades WHERE agent = ?", agent.name):
            totals[floor_time(exit_time, DAY)] += 100 * pnl / agent.cash
        add_days(store, agent.name, {day: pct for day, pct in totals.items() if day + DAY <= store.now()}, "file")
    return added, warnings


def forget_backtest(store: AgentStore, name: str) -> None:
    """Trades that really happened replace those that a backtest made up."""
    for table in ("trades", "days"):
        store.db.run(f"DELETE FROM {table} WHERE agent = ? AND source = 'backtest'", name)


def closed_trades(run: Run) -> list[dict[str, Any]]:
    closed = run.trades.drop_nulls("exit_time").with_columns(pl.col(pl.Datetime).dt.epoch("ms"))
    return [{**trade, "features": json.loads(trade.get("features") or "{}")} for trade in closed.iter_rows(named=True)]


def whole_days(run: Run) -> dict[int, float]:
    """The return of each UTC day that the run covers from midnight to midnight."""
    times = times_of(run.equity["time"])
    midnights = np.arange(floor_time(parse_time(run.start, "start") + DAY - 1, DAY), times[-1] + 1, DAY)
    equity = np.append(run.cash, run.equity["equity"].to_numpy())[np.searchsorted(times, midnights, side="right")]
    days = zip(midnights.tolist(), equity.tolist(), equity[1:].tolist(), strict=False)
    return {start: 100 * (after / before - 1) for start, before, after in days if before > 0}


def with_facts(
    trades: Iterable[Mapping[str, Any]], facts: Callable[[int, str], Mapping[str, Any]] | None
) -> list[dict[str, Any]]:
    """Each trade with all that the data knew of its symbol when it was opened."""
    return [
        {**trade, "features": {**trade["features"], **(facts(trade["entry_time"], trade["symbol"]) if facts else {})}}
        for trade in trades
    ]


def add_trades(store: AgentStore, name: str, trades: Iterable[Mapping[str, Any]], source: str) -> int:
    columns = (*_COLUMNS, "features", "entry_known")
    sql = f"INSERT OR IGNORE INTO trades (agent, source, {', '.join(columns)}) VALUES (?, ?{', ?' * len(columns)})"
    store.db.run("UPDATE agents SET history_from = ? WHERE name = ?", source, name)
    return sum(store.db.run(sql, name, source, *map(_stored(trade).get, columns)).rowcount for trade in trades)


def _stored(trade: Mapping[str, Any]) -> dict[str, Any]:
    known = trade["entry_time"] is not None
    entry_time = trade["entry_time" if known else "exit_time"]
    return {**trade, "entry_time": entry_time, "entry_known": known, "features": to_text(trade["features"])}


def add_paper_trade(store: AgentStore, name: str, trade: Trade, features: Mapping[str, Any]) -> None:
    worked_out = {"side": SIDE_NAMES[trade.side], "pnl": trade.pnl(), "return_pct": 100 * trade.pnl() / trade.stake}
    known = {column: getattr(trade, column) for column in _COLUMNS if column not in worked_out}
    add_trades(store, name, [{**known, **worked_out, "features": features}], "worker")


def restate_paper_trade(store: AgentStore, name: str, trade: Trade) -> None:
    sql = (
        "UPDATE trades SET pnl = ?, return_pct = ? "
        "WHERE agent = ? AND entry_time = ? AND symbol = ? AND source = 'worker'"
    )
    store.db.run(sql, trade.pnl(), 100 * trade.pnl() / trade.stake, name, trade.entry_time, trade.symbol)


def add_days(store: AgentStore, name: str, returns: Mapping[int, float], source: str) -> None:
    sql = (
        "INSERT INTO days (agent, start, return_pct, source) VALUES (?, ?, ?, ?) "
        "ON CONFLICT DO UPDATE SET return_pct = excluded.return_pct WHERE source = 'file'"
    )
    for start, return_pct in returns.items():
        store.db.run(sql, name, start, return_pct, source)
