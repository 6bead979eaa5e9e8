"""Are an agent's imported trades those of its rules? If not, its losses say nothing about how to mend them."""

from collections import defaultdict

import numpy as np

from edgeproof.agents.store import AgentStore
from edgeproof.market.clock import MINUTE, parse_time, times_of
from edgeproof.market.symbols import find_symbol
from edgeproof.notices import Notice
from edgeproof.results.run import Run

_FEWEST_TRADES = 5
_LEAST_SHARE = 0.5


def reproduction_warnings(store: AgentStore, agent: str, run: Run) -> list[Notice]:
    """Compares the entries of `run` with the imported ones, on the dates and the symbols that both have.

    Where the file had no entries, it compares the exits.
    """
    by_exits = store.db.all("SELECT 1 FROM trades WHERE agent = ? AND NOT entry_known LIMIT 1", agent)
    column, what = ("exit_time", "exits") if by_exits else ("entry_time", "entries")
    sql = f"SELECT symbol, side, {column} FROM trades WHERE agent = ? AND {column} BETWEEN ? AND ? ORDER BY 3"
    real = store.db.all(sql, agent, parse_time(run.start, "start"), parse_time(run.end, "end"))
    known, given = [*(run.prices or run.trades["symbol"].unique())], {row["symbol"] for row in real}
    names = {each: known[0] if len(known) == len(given) == 1 else find_symbol(each, known) for each in given}
    if run.prices and any(names.values()):
        real = [row for row in real if names[row["symbol"]]]
    if len(real) < _FEWEST_TRADES or len(run.equity) < 2:
        return []
    # A real order goes out a step or two after a backtest's.
    near = max(2 * int(np.median(np.diff(times_of(run.equity["time"])))), 5 * MINUTE)
    entries, traded = defaultdict(list), set(names.values()) if run.prices else None
    ours = run.trades.drop_nulls(column)
    for symbol, side, time in zip(ours["symbol"], ours["side"], times_of(ours[column]), strict=True):
        if real[0][column] - near <= time <= real[-1][column] + near and (not traded or symbol in traded):
            entries[symbol, side].append(int(time))
    made, matched = sum(map(len, entries.values())), 0
    unmatched = {key: sorted(times, reverse=True) for key, times in entries.items()}
    for symbol, side, time in real:
        times = unmatched.get((names[symbol], side), [])
        while times and times[-1] < time - near:
            times.pop()
        if times and times[-1] <= time + near:
            times.pop()
            matched += 1
    if matched >= _LEAST_SHARE * max(len(real), made):
        return []
    text = (
        f"The rules do not reproduce the imported trades: a backtest of the same days makes {made:,} {what}, which "
        f"match {matched:,} of the {len(real):,} imported ones. If those came from other rules, a fix for their losses "
        "means nothing. Check the trades file, the rules and the data."
    )
    return [Notice("trades_not_reproduced", text)]
