"""Puts an agent's paper record and its real one inside the range that its backtest made likely."""

from typing import Any

import numpy as np

from edgeproof.agents.agent import Agent, with_costs
from edgeproof.agents.live.messages import announce
from edgeproof.agents.live.paper.accounts import find_account
from edgeproof.agents.reconciling.real_record import ClosedTrade, real_stretches
from edgeproof.agents.reconciling.reference import AgentBacktests
from edgeproof.agents.reconciling.symbols import spellings_of
from edgeproof.agents.store import AgentStore
from edgeproof.agents.watching.backtest import RUIN, Promise, by_day, promise_of, record_backtest
from edgeproof.errors import EmptyPeriodError
from edgeproof.market.clock import DAY, Floats, Times, floor_time, iso, parse_time
from edgeproof.reports.views.edge import edge_answer, first_fall
from edgeproof.results.run import Run
from edgeproof.storage.home import with_home
from edgeproof.validation.statistics.drift import LikelyRange

Stretches = list[list[ClosedTrade]]

# A step at midnight ends the day before it.
_PAPER_DAYS = """
SELECT day * :day, time, equity, active FROM steps JOIN (
    SELECT (time - 1) / :day AS day, max(time) AS last, max((may_enter AND down IS NULL) OR invested) AS active
    FROM steps WHERE book = ?1 AND version = ?2 AND equity IS NOT NULL GROUP BY 1
) ON book = ?1 AND time = last ORDER BY 1
""".replace(":day", str(DAY))


def start_watch(backtests: AgentBacktests, start: int | None = None, end: int | None = None) -> Run:
    """By default the backtest ends where this version's record starts, so that all of that can be held to it."""
    store, agent = backtests.store, backtests.agent
    account, since = find_account(store, agent.name), _version_start(store, agent)
    sql = "SELECT min(time) FROM steps WHERE book = ? AND version = ?"
    firsts = [
        trade.first_time for each in real_stretches(store, agent.name) for trade in each if trade.first_time >= since
    ]
    first = min(filter(None, [*firsts, store.db.all(sql, account and account.id, agent.version)[0][0]]), default=None)
    try:
        run = backtests.run(
            start=start, end=end or (first and floor_time(first, DAY)), home=store.folder, origin="agent"
        )
    except EmptyPeriodError as error:
        if end or not first:
            raise
        advice = f"{agent.name}'s record starts at {iso(first)}. Give earlier data, or split this data with --end."
        raise EmptyPeriodError(f"{error} {advice}") from None
    record_backtest(store, agent, run)
    return run


def edge_document(store: AgentStore, agent: Agent) -> dict[str, Any]:
    """Only whole days count that came after the backtest, and under the current version of the rules."""
    document: dict[str, Any] = {"status": "no_backtest", "version": agent.version, "backtest": None, "records": {}}
    document |= {"trades_without_size": 0, "trades_resized": 0}
    if promise := promise_of(store, agent):
        likely, account = promise.paper, find_account(store, agent.name)
        document["backtest"] = {
            "start": iso(promise.start),
            "end": iso(promise.end),
            "return_pct": promise.costs.return_pct,
            "simulated": promise.simulated,
            "other_costs": bool(account and not promise.has_costs(with_costs(account.settings, agent.live.costs))),
            "days_to_notice": likely.days_to_notice() if likely and likely.daily_mean > 0 else None,
        }
        real = _own_stretches(store, agent, promise)
        sized = [[trade for trade in stretch if (trade.value or 0) > 0] for stretch in real]
        document["records"] = records = _records(store, agent, promise, sized)
        document["trades_without_size"] = sum(map(len, real)) - sum(map(len, sized))
        document["trades_resized"] = promise.sizes.unlike(np.array([trade.value for trade in _in_order(sized)]))
        statuses = {each["status"] for each in records.values()}
        found = next((each for each in ("below", "inside", "above") if each in statuses), "no_record")
        document["status"] = found if likely or records else "short_backtest"
    return {**document, "answer": with_home(edge_answer(agent.name, document), store.folder)}


def announce_drift(store: AgentStore, *, live: bool, send: bool) -> None:
    """One message for each watch, however long its record stays out."""
    sql = (
        "SELECT agent FROM watches WHERE NOT announced "
        "AND version = (SELECT max(number) FROM versions WHERE agent = watches.agent)"
    )
    for (name,) in store.db.all(sql):
        edge = edge_document(store, agent := store.agent(name))
        if edge["status"] != "below":
            continue
        kind, fell = first_fall(edge)
        figures = {key: fell[key] for key in ("days", "return_pct", "floor_pct", "expected_pct")}
        terms = {"version": agent.version, "replay": not live, "record": kind, **figures, "message": edge["answer"]}
        time = parse_time(fell["time"], "time")
        with store.db.transaction():
            sql = "UPDATE watches SET announced = 1 WHERE agent = ? AND version = ? AND NOT announced"
            if store.db.run(sql, name, agent.version).rowcount:
                announce(store, name, time, "drift", (agent.version, edge["backtest"]), send=send, **terms)


def _records(store: AgentStore, agent: Agent, promise: Promise, real: Stretches) -> dict[str, Any]:
    records = {}
    days, returns, idle = _paper_days(store, agent)
    if promise.paper and (counted := (days >= promise.end) & ~idle).any():
        records["paper"] = _placed(promise.paper, days[counted], returns[counted])
    if promise.real:
        days, returns = _real_days(promise, real, days[idle], store.now())
        if len(days):
            records["real"] = _placed(promise.real, days, returns)
    return records


def _paper_days(store: AgentStore, agent: Agent) -> tuple[Times, Floats, Any]:
    """Each day's start, its log return, and whether a pause or an outage kept the agent from trading all day."""
    account = find_account(store, agent.name)
    rows = store.db.all(_PAPER_DAYS, account.id, agent.version) if account else []
    if account and rows and rows[-1][1] % DAY and not account.saved.wiped_out:
        rows.pop()
    days, _, equity, active = np.array(rows, np.float64).reshape(-1, 4).T
    returns = np.diff(np.log(np.maximum(equity, RUIN)))
    return days[1:].astype(np.int64), returns, (active[1:] == 0) & (returns == 0)


def _own_stretches(store: AgentStore, agent: Agent, promise: Promise) -> Stretches:
    """The real trades that the promise is about. An account may trade other symbols beside the agent's."""
    start, stretches = max(promise.end, _version_start(store, agent)), real_stretches(store, agent.name)
    names = {trade.symbol for stretch in stretches for trade in stretch}
    # If none of them fits, the exchange has other names for them all.
    own = spellings_of([*promise.symbols, *agent.live.symbols], names) if promise.symbols else None
    return [[it for it in each if it.first_time >= start and it.symbol in (own or names)] for each in stretches]


def _in_order(stretches: Stretches) -> list[ClosedTrade]:
    return sorted((trade for stretch in stretches for trade in stretch), key=lambda trade: trade.first_time)


def _real_days(promise: Promise, stretches: Stretches, idle: Times, now: int) -> tuple[Times, Floats]:
    """The trades are scaled to the backtest's sizes, so the size of the real account does not matter."""
    trades = _in_order(stretches)
    if not trades:
        return np.empty(0, np.int64), np.empty(0)
    spans = [(min(it.first_time for it in each), max(it.exit_time for it in each)) for each in stretches if each]
    days = np.unique(np.concatenate([np.arange(floor_time(first, DAY), last + 1, DAY) for first, last in spans]))
    days = days[days + DAY <= now]
    pnl, values = np.array([(trade.pnl, trade.value) for trade in trades], np.float64).T
    gains = promise.sizes.of_real(values) * pnl / values
    returns = by_day(days, np.array([trade.exit_time for trade in trades]), gains)
    kept = ~np.isin(days, idle) | (returns != 0)
    return days[kept], returns[kept]


def _version_start(store: AgentStore, agent: Agent) -> int:
    """The first version stands for all that the bot did before. In a replay, steps come before a version's date."""
    if agent.version == 1:
        return 0
    account = find_account(store, agent.name)
    sql = (
        "SELECT min(time) FROM (SELECT created_at AS time FROM versions WHERE agent = ?1 AND number = ?2 "
        "UNION ALL SELECT min(time) FROM steps WHERE book = ?3 AND version = ?2)"
    )
    return int(store.db.all(sql, agent.name, agent.version, account and account.id)[0][0])


def _placed(likely: LikelyRange, days: Times, returns: Floats) -> dict[str, Any]:
    record = returns.cumsum()
    floor, middle, ceiling = likely.lines(record)
    lines = {"return_pct": record, "floor_pct": floor, "expected_pct": middle, "ceiling_pct": ceiling}
    points = [
        {
            "time": iso(day + DAY),
            "days": at + 1,
            **{key: 100 * float(np.expm1(line[at])) for key, line in lines.items()},
        }
        for at, day in enumerate(days.tolist())
    ]
    fell = likely.first_day_below(record)
    return {
        "status": "below" if fell is not None else "above" if record[-1] > ceiling[-1] else "inside",
        "start": iso(int(days[0])),
        "latest": points[-1],
        "fell": None if fell is None else points[fell],
        "days": points,
    }
