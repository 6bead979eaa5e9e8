"""What the market did while a paper account traded. It is read from the data that the account stepped on."""

from collections.abc import Sequence
from contextlib import closing, suppress
from dataclasses import replace
from functools import partial
from pathlib import Path

import polars as pl

from edgeproof.agents.agent import Agent
from edgeproof.agents.live.feeds import NO_SOURCE, Feeds, family_of
from edgeproof.agents.live.paper.accounts import OWN, PaperAccount, find_account
from edgeproof.agents.live.paper.stepper import NO_SIGNALS
from edgeproof.agents.store import AgentStore
from edgeproof.agents.workspace import Workspace
from edgeproof.errors import EdgeproofError, InputError
from edgeproof.execution.loop import Loop
from edgeproof.market.candles.files import read_markets
from edgeproof.market.candles.series import CandleColumns, Candles
from edgeproof.market.clock import Period, Times, parse_time, time_column, times_of
from edgeproof.notices import Notice
from edgeproof.results.builder import with_warnings
from edgeproof.results.exposure import exposure_of_trades
from edgeproof.results.fills import Resize
from edgeproof.results.run import Run
from edgeproof.strategies.base import Setup
from edgeproof.strategies.signals.replay import SignalReplay
from edgeproof.strategies.tokens.exposure import TokenPrices, token_exposure
from edgeproof.strategies.tokens.replay import TokenReplay


def recorded_feeds(workspace: Workspace, account: PaperAccount, paths: Sequence[Path] = ()) -> Feeds:
    pieces = [Path(path) for path in account.replayed or ()]
    return Feeds(workspace, paths or [path for path in pieces if path.exists()] or pieces)


def recorded_candles(feeds: Feeds, agent: Agent) -> dict[str, CandleColumns]:
    """Without their funding. A replay of one file gives it the agent's symbol, whatever the file is called."""
    if len(agent.live.symbols) != 1 or len(paths := feeds.paths(agent)) < 2 or "config" in agent.definition.rules:
        return feeds.candles(replace(agent, live=agent.live.model_copy(update={"source": NO_SOURCE})))
    (symbol,), joined = agent.live.symbols, list[Candles]()
    pieces = sorted(map(read_markets, paths), key=lambda markets: symbol not in markets)
    for markets in pieces:
        if symbol in markets:
            joined.append(Candles(markets[symbol]))
        elif len(markets) == 1:
            # One whose prices contradict the others' was another symbol's file, replayed beside them.
            with suppress(InputError):
                renamed = Candles(replace(*markets.values(), symbol=symbol))
                read_markets([*joined, renamed])
                joined.append(renamed)
    return read_markets(joined or paths, symbol)


def with_market(run: Run, store: AgentStore, name: str, account_name: str = OWN) -> Run:
    """With the benchmark, the exposure and the figures that a backtest takes from the data. No user's code is asked."""
    agent = store.agent(name)
    own, account = find_account(store, agent.name), find_account(store, agent.name, account_name)
    assert own
    assert account
    times, family = times_of(run.equity["time"]), family_of(agent.kind)
    start = max(account.start or 0, int(times[0]) - (0 if family == "snapshots" else account.spacing or 0))
    period = Period(start, int(times[-1]) + (family == "snapshots"))
    try:
        feeds = recorded_feeds(Workspace(store.folder), own)
        if family == "candles":
            data = {symbol: Candles(columns) for symbol, columns in recorded_candles(feeds, agent).items()}
            return _with_candles(run, Setup.of(data, **account.settings).over(period), times)
        strategy = store.strategy(agent.name, account.definition or agent.definition)
        setup = Setup.of(feeds.data(agent), **account.settings).over(period)
        # An LP engine's benchmark is made of the first pools that it picks.
        replay = strategy.replay(replace(setup, exits_only=agent.kind != "lp"))
        market = Loop(replay).run()
    except (EdgeproofError, OSError):
        return with_warnings(run, _DATA_GONE)
    if isinstance(replay, TokenReplay):
        figures = {key: market.figures[key] for key in ("bad_rows", "signal_quality")}
        run = replace(run, figures={**run.figures, **figures}, tables=market.tables)
    if market.equity.is_empty() or market.equity["time"][0] > run.equity["time"][0] or market.end < run.end:
        return with_warnings(run, _DATA_GONE)
    run = replace(run, benchmark=market.benchmark)
    if isinstance(replay, TokenReplay) and market.equity["time"].equals(run.equity["time"]):
        return _with_token_exposure(run, replay)
    return run


def _with_candles(run: Run, setup: Setup, times: Times) -> Run:
    replay = NO_SIGNALS.replay(setup)
    assert isinstance(replay, SignalReplay)
    with closing(replay):
        candles, benchmark = replay.market(times)
    if min(each.close_time[0] for each in candles.values()) > times[0] or replay.last < times[-1]:
        return with_warnings(run, _DATA_GONE)
    prices = {
        symbol: pl.DataFrame([time_column("time", columns.close_time), pl.Series("price", columns.close)])
        for symbol, columns in candles.items()
    }
    held = run.trades, prices, parse_time(run.start, "start"), times, _resizes(run)
    return replace(run, benchmark=benchmark, prices=prices, measure_exposure=partial(exposure_of_trades, *held))


def _with_token_exposure(run: Run, replay: TokenReplay) -> Run:
    snapshots, rows = replay.snapshots, replay.snapshots.rows
    prices = TokenPrices(snapshots.firsts, rows.token, rows.tradable, rows.fields["price_usd"])
    # The quote is not kept, and only says when a trade's costs were paid. Here that is in proportion to its two sides.
    buying = pl.col("costs_usd") * pl.col("stake_usd") / pl.col("turnover_usd")
    trades = run.trades.with_columns(quoted_entry_price=(pl.col("stake_usd") - buying) / pl.col("quantity"))
    curve = times_of(run.equity["time"]), run.equity["equity"].to_numpy()
    return replace(run, measure_exposure=partial(token_exposure, prices, *curve, run.cash, trades.to_dict()))


def _resizes(run: Run) -> list[Resize]:
    """The detail of such a decision is "QUANTITY at PRICE"."""
    changes = run.decisions.filter(pl.col("action").is_in(["added", "scaled_out"])).sort("time")
    rows = run.trades.with_row_index("row").select("row", "symbol", time="entry_time")
    joined = changes.join_asof(rows, on="time", by="symbol", check_sortedness=False).drop_nulls("row")
    quantity, price = (pl.col("detail").str.split(" ").list.get(at).cast(pl.Float64) for at in (0, 2))
    signed = pl.when(pl.col("action") == "added").then(quantity).otherwise(-quantity)
    resizes = joined.select("row", pl.col("time").dt.epoch("ms"), quantity=signed, price=price)
    return [Resize(*row) for row in resizes.iter_rows()]


_DATA_GONE = Notice(
    "market_data_gone",
    "The data that this record stepped on is no longer all there, or cannot be read. So it has no benchmark, and "
    "any figures of the market cover only what is left.",
)
