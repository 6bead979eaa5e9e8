"""What real trades are held against: the paper record, or a backtest of the same days."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Literal

import numpy as np

from edgeproof.agents.agent import Agent, SymbolCosts, with_costs
from edgeproof.agents.history import with_own_terms
from edgeproof.agents.live.feeds import family_of
from edgeproof.agents.live.paper.accounts import find_account
from edgeproof.agents.live.paper.market import with_market
from edgeproof.agents.live.paper.record import paper_run
from edgeproof.agents.reconciling.trades import WholeTrade, simulated_trades
from edgeproof.agents.store import AgentStore
from edgeproof.agents.workspace import Workspace
from edgeproof.errors import NotEnoughDataError
from edgeproof.execution.settings import Settings
from edgeproof.market.candles.files import read_markets
from edgeproof.market.candles.funding import with_funding
from edgeproof.market.candles.series import Candles
from edgeproof.market.clock import MINUTE, iso, parse_time, times_of
from edgeproof.market.symbols import find_symbol
from edgeproof.notices import Notice
from edgeproof.results.run import Run
from edgeproof.strategies.backtest import backtest
from edgeproof.validation.doubts import SERIOUS


@dataclass(frozen=True)
class Reference:
    kind: Literal["paper", "backtest"]
    trades: Sequence[WholeTrade]
    start: int
    end: int
    spacing: int
    symbols: frozenset[str]
    tickers: Mapping[str, str]
    marks: Mapping[str, float]  # the last known prices
    simulated: bool
    warnings: tuple[Notice, ...]


def paper_reference(store: AgentStore, agent: Agent) -> Reference:
    with store.reading():
        account, run = find_account(store, agent.name), paper_run(store, agent.name)
    if not (account and run):
        raise NotEnoughDataError(
            f"{agent.name} has no paper record yet. Run `edgeproof worker`, or give --data to compare with a backtest."
        )
    if family_of(agent.kind) == "candles":  # for the prices of what the real account holds, and paper does not
        run = replace(run, prices=with_market(run, store, agent.name).prices)
    found = _reference("paper", agent, run, simulated_trades(run, account.settings_at))
    closing = {symbol: fill.price for symbol, fill in account.saved.closing.items()}
    return replace(found, marks={**found.marks, **closing}, spacing=account.spacing or found.spacing)


def backtest_reference(agent: Agent, run: Run) -> Reference:
    return _reference("backtest", agent, run, simulated_trades(run))


def _reference(kind: Literal["paper", "backtest"], agent: Agent, run: Run, trades: list[WholeTrade]) -> Reference:
    steps = np.diff(times_of(run.equity["time"]))
    held = {trade.symbol: trade.exit_price for trade in trades if trade.exit_price and not trade.exit_time}
    last = {symbol: float(prices["price"][-1]) for symbol, prices in run.prices.items() if len(prices)}
    return Reference(
        kind,
        trades,
        parse_time(run.start, "start"),
        parse_time(run.end, "end"),
        int(np.median(steps)) if len(steps) else MINUTE,
        _symbols(agent, run),
        dict(run.trades.drop_nulls("ticker")["symbol", "ticker"].rows()) if "ticker" in run.trades.columns else {},
        held | last,
        run.simulated,
        tuple(each for each in run.warnings if each.code in SERIOUS or each.code == "replayed_data"),
    )


def _symbols(agent: Agent, run: Run) -> frozenset[str]:
    """The run's spelling comes first."""
    known = {*run.trades["symbol"], *run.prices}
    return frozenset(known | {symbol for symbol in agent.live.symbols if not find_symbol(symbol, known)})


def own_settings(workspace: Workspace, store: AgentStore, agent: Agent) -> dict[str, Any]:
    """The costs that the agent's paper account pays, or would pay."""
    account = find_account(store, agent.name)
    given = account.settings if account else workspace.settings(Settings) | agent.live.settings
    return with_costs({**given, "cash": agent.cash}, agent.live.costs)


@dataclass(frozen=True)
class AgentBacktests:
    """Runs an agent's own rules, on its own symbols and costs."""

    workspace: Workspace
    store: AgentStore
    agent: Agent
    paths: Sequence[Any]
    options: Mapping[str, Any] = field(default_factory=dict)  # those of `backtest`, such as a model

    @cached_property
    def _data(self) -> tuple[Any, dict[str, Any]]:
        # A freqtrade strategy's config names its pairs.
        symbols = () if "config" in self.agent.definition.rules else self.agent.live.symbols
        if len(symbols) < 2:
            return list(self.paths), with_own_terms(self.agent, {"symbol": next(iter(symbols), None)})
        chosen = {name: each for symbol in symbols for name, each in read_markets(list(self.paths), symbol).items()}
        table = self.agent.live.funding
        funded = with_funding(chosen, list(self.paths), table.source() if table else None)
        return {symbol: Candles(columns) for symbol, columns in funded.items()}, {}

    def run(self, version: int | None = None, costs: Mapping[str, SymbolCosts] | None = None, **options: Any) -> Run:
        """It is a trial only if it is given a `home`. `start` and `end` are in milliseconds."""
        agent, (data, terms) = self.agent, self._data
        definition = agent.definition if version is None else self.store.version(agent.name, version)
        settings = with_costs(own_settings(self.workspace, self.store, agent), costs or {})
        period = {name: iso(time) for name in ("start", "end") if (time := options.pop(name, None))}
        given = {**terms, **settings, **self.options, **period, **options}
        return backtest(self.store.strategy(agent.name, definition), data, **given)
