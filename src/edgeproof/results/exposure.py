"""What a run held, what that cost, and what those markets did. Comparisons tell skill from size and market with it.

It is a table with a row for each market and step, on a clock of at most `MOST_STEPS` steps:

    symbol, start, end
    move_pct            the market's move in the step
    net_usd, gross_usd  the average position during the step. A short counts below zero in the net
    costs_usd           fees, slippage and funding
"""

from collections.abc import Iterable, Mapping, Sequence

import numpy as np
import polars as pl

from edgeproof.market.clock import DAY, HOUR, MINUTE, TIME_TYPE, Floats, Times, time_column, times_of
from edgeproof.results.fills import Resize

MOST_STEPS = 2000
EXPOSURE_COLUMNS: dict[str, pl.DataType] = {
    "symbol": pl.String(),
    **dict.fromkeys(("start", "end"), TIME_TYPE),
    **dict.fromkeys(("move_pct", "net_usd", "gross_usd", "costs_usd"), pl.Float64()),
}
# Each divides the next, so the clocks of a long run and a short one line up.
SPACINGS = (
    *(count * MINUTE for count in (1, 5, 15, 30)),
    *(count * HOUR for count in (1, 2, 4, 12)),
    *(DAY << power for power in range(16)),
)


def coarse_times(times: Times) -> Times:
    """The first and the last of `times`, and between them the latest at each mark of a UTC clock."""
    if len(times) <= MOST_STEPS:
        return times
    first, last = int(times[0]), int(times[-1])
    spacing = next(spacing for spacing in SPACINGS if (last - first) // spacing < MOST_STEPS - 2)
    rows = np.searchsorted(times, np.arange(first + -first % spacing, last, spacing), side="right") - 1
    return np.unique(times[[0, *rows, -1]])


def exposure_clock(start: int, times: Times) -> Times:
    return np.union1d([start], coarse_times(times))


def totals(starts: Times, ends: Times, rates: Floats, clock: Times) -> Floats:
    """What accrues in each step of `clock`, if each rate holds, per millisecond, from its start to its end."""
    steps = len(clock) - 1
    times, changes = np.clip(np.append(starts, ends), clock[0], clock[-1]), np.append(rates, -rates)
    rows = np.searchsorted(clock, times, side="right") - 1
    before = np.bincount(rows, changes * (times - clock[rows]), steps + 1)[:steps]
    accrued: Floats = np.bincount(rows, changes, steps + 1).cumsum()[:steps] * np.diff(clock) - before
    return accrued


def averages(starts: Times, ends: Times, amounts: Floats, clock: Times) -> Floats:
    """The average, in each step of `clock`, of amounts that are each held from a start to an end."""
    return totals(starts, ends, amounts, clock) / np.diff(clock)


def market_rows(symbol: str, clock: Times, moves: Floats, net: Floats, gross: Floats, costs: Floats) -> pl.DataFrame:
    """One market's rows. `moves` are shares, and the others have a value for each step of `clock` too."""
    times = time_column("start", clock[:-1]), time_column("end", clock[1:])
    columns = pl.repeat(symbol, len(moves), eager=True), *times, 100 * moves, net, gross, costs
    return pl.DataFrame(dict(zip(EXPOSURE_COLUMNS, columns, strict=True)))


def exposure_table(markets: Iterable[pl.DataFrame]) -> pl.DataFrame:
    return pl.concat([pl.DataFrame(schema=EXPOSURE_COLUMNS), *markets])


def trade_costs(trades: pl.DataFrame, clock: Times) -> Floats:
    """The fees, slippage and funding in each step, with those of a trade spread over its life."""
    funding = [sign * pl.col(name) for name, sign in (("funding_usd", 1), ("funding_pnl", -1)) if name in trades]
    costs = trades.select(pl.sum_horizontal("costs_usd", *funding)).to_series().to_numpy()
    entries, exits = _spans(trades, int(clock[-1]), 1)
    return totals(entries, exits, costs / (exits - entries), clock)


def has_costs(trades: pl.DataFrame) -> bool:
    """Another tool's trades may not say what they cost, or when they began."""
    return all(name in trades and not trades[name].has_nulls() for name in ("costs_usd", "entry_time"))


def _spans(trades: pl.DataFrame, end: int, shortest: int) -> tuple[Times, Times]:
    entries, exits = times_of(trades["entry_time"]), times_of(trades["exit_time"].to_physical().fill_null(end))
    return entries, np.maximum(exits, entries + shortest)


def exposure_of_trades(
    trades: pl.DataFrame,
    prices: Mapping[str, pl.DataFrame],
    start: int,
    times: Times,
    resizes: Sequence[Resize] = (),
    exits: Times | None = None,
) -> pl.DataFrame | None:
    """None unless every trade has an entry, a quantity and costs, and its symbol has prices.

    `exits` says when each trade ended, if that is known better than its `exit_time` tells.
    """
    priced = all(len(prices.get(symbol, ())) for symbol in trades["symbol"].unique())
    if not (priced and has_costs(trades)) or trades["quantity"].has_nulls():
        return None
    if len(clock := exposure_clock(start, times)) < 2:
        return exposure_table([])
    # A trade that closed in the step of its entry counts as held for half of it.
    entries, ends = _spans(trades, int(clock[-1]), int(clock[-1] - clock[0]) // (2 * len(times)))
    ends = ends if exits is None else np.maximum(exits, ends)

    # A trade's quantity includes its adds. Each add or part exit is a lot of its own, held until the trade ends.
    resized = np.array(resizes, np.float64).reshape(-1, 4)
    owners, changes = resized[:, 0].astype(np.intp), resized[:, 2]
    first = trades["quantity"].abs().to_numpy() - np.bincount(owners, np.maximum(changes, 0), len(trades))
    owners = np.append(np.arange(len(trades)), owners)
    lots = pl.DataFrame(
        {
            "symbol": trades["symbol"].gather(owners),
            "start": np.append(entries, resized[:, 1].astype(np.int64)),
            "end": ends[owners],
            "quantity": np.append(first, changes),
            "side": np.where((trades["side"] == "short").fill_null(False).to_numpy(), -1, 1)[owners],
        }
    ).partition_by("symbol", as_dict=True, include_key=False)
    return exposure_table(
        _rows_of_lots(key[0], lots[key], each, prices[key[0]], clock)
        for key, each in trades.partition_by("symbol", as_dict=True).items()
    )


def _rows_of_lots(
    symbol: str, lots: pl.DataFrame, trades: pl.DataFrame, prices: pl.DataFrame, clock: Times
) -> pl.DataFrame:
    starts, ends, quantity, side = (column.to_numpy() for column in lots)
    known = times_of(prices["time"])
    # Only while it is listed or held, so that a short-lived symbol has few rows.
    first = np.searchsorted(clock, min(known[0], starts.min()), side="right") - 1
    last = np.searchsorted(clock, max(known[-1], ends.max()))
    clock = clock[np.clip(first, 0, len(clock) - 2) : max(last, 1) + 1]
    price = prices["price"].to_numpy()[np.maximum(np.searchsorted(known, clock, side="right") - 1, 0)]
    net, gross = (price[:-1] * averages(starts, ends, held, clock) for held in (side * quantity, quantity))
    return market_rows(symbol, clock, moves_of(price), net, gross, trade_costs(trades, clock))


def moves_of(prices: Floats) -> Floats:
    """Each step's change, as a share. Zero where it starts from nothing."""
    return np.divide(np.diff(prices), prices[:-1], out=np.zeros(len(prices) - 1), where=prices[:-1] > 0)
