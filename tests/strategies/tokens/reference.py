"""A token filter worked out one row at a time, sharing no code with the real one. Rows are dicts."""

import math
from collections import defaultdict
from datetime import timedelta
from statistics import fmean

GAS = 0.002
DEFAULTS = {
    "rank_order": "desc",
    "hold_while_in_top": 3,
    "take_profit_pct": 30,
    "stop_loss_pct": 15,
    "position_pct": 25,
    "max_round_trip_cost_pct": 12,
    "cooldown_minutes": 0,
    "stale_haircut_pct": 0,
    "filters": {},
}


def known(value, otherwise):
    return otherwise if value is None else value


def tradable(row):
    amounts = known(row["price_usd"], 0), known(row.get("depth_usd"), 1)
    charges = known(row.get("fee_bps"), 0), known(row.get("tax_bps"), 0)
    return (
        all(0 < amount < math.inf for amount in amounts)
        and not any(charge < 0 or charge == math.inf for charge in charges)
        and row.get("sellable") is not False
    )


def kept(row):
    fee = 100 if unknown(row.get("fee_bps")) else row["fee_bps"]
    return max(0, 1 - (fee + known(row.get("tax_bps"), 0)) / 10_000)


def impact(row, amount):
    return 0.05 if row.get("depth_usd") is None else amount / row["depth_usd"]


def buy(row, spend):
    net = max(0, spend - GAS) * kept(row)
    return net / (row["price_usd"] * (1 + impact(row, net)))


def sell(row, quantity):
    if not tradable(row):
        return 0.0
    value = quantity * row["price_usd"]
    return max(0.0, value / (1 + impact(row, value)) * kept(row) - GAS)


def unknown(value):
    return value is None or (isinstance(value, float) and not math.isfinite(value))


def passes(row, filters):
    return all(
        not unknown(value := row[column])
        and ("min" not in bound or value >= bound["min"])
        and ("max" not in bound or value <= bound["max"])
        and ("equals" not in bound or value == bound["equals"])
        and ("one_of" not in bound or value in bound["one_of"])
        for column, bound in filters.items()
    )


def by_time(rows):
    snapshots = defaultdict(dict)
    for row in sorted(rows, key=lambda row: row["time"]):
        snapshots[row["time"]][row["token"]] = row
    return dict(snapshots)


def shortlist(snapshot, rules):
    def order(row):
        value = row[rules["rank_by"]]
        sign = -1 if rules["rank_order"] == "desc" else 1
        return unknown(value), 0 if unknown(value) else sign * value, row["token"]

    passing = [row for row in snapshot.values() if row.get("active") is not False and passes(row, rules["filters"])]
    return sorted(passing, key=order)[: max(8, 2 * rules["hold_while_in_top"]) + 1]


def backtest(rules, rows, cash=1000.0):
    """Gives the trades, as (token, entry time, exit time, reason, pnl), and the equity at each snapshot."""
    rules = DEFAULTS | rules
    cooldown = timedelta(minutes=rules["cooldown_minutes"])
    trades, equity, sold = [], [], {}
    held = last = entry = stuck_since = None
    quantity = spent = 0.0
    for time, snapshot in by_time(rows).items():
        if held:
            last = snapshot.get(held, last)
        haircut = 0 if held in snapshot else rules["stale_haircut_pct"] / 100
        worth = sell(last, quantity) * (1 - haircut) if held else 0
        size = (cash + worth) * rules["position_pct"] / 100
        remaining = [
            row["token"]
            for row in shortlist(snapshot, rules)
            if row["token"] == held
            or (
                tradable(row)
                and size > 0
                and (1 - sell(row, buy(row, size)) / size) * 100 <= rules["max_round_trip_cost_pct"]
                and not (row["token"] in sold and time - sold[row["token"]] <= cooldown)
            )
        ]
        if held:
            reason = None
            if not tradable(last):
                stuck_since = stuck_since or time
                if time - stuck_since >= timedelta(hours=6):
                    reason = "written_off"
            else:
                stuck_since = None
                change_pct = round((last["price_usd"] / entry["price_usd"] - 1) * 100, 10)
                if change_pct <= -rules["stop_loss_pct"]:
                    reason = "stop_loss"
                elif change_pct >= rules["take_profit_pct"]:
                    reason = "take_profit"
                elif held not in remaining[: rules["hold_while_in_top"]]:
                    reason = "rotate"
            if reason:
                cash += worth
                trades.append((held, entry["time"], time, reason, worth - spent))
                remaining = [token for token in remaining if token != held]
                sold[held], held, stuck_since = time, None, None
        if not held and remaining and min(size, cash) >= 1:
            held, spent = remaining[0], min(size, cash)
            last = entry = snapshot[held]
            quantity = buy(entry, spent)
            cash -= spent
        equity.append(cash + (sell(last, quantity) if held else 0))
    if held:
        trades.append((held, entry["time"], None, "open", sell(last, quantity) - spent))
    return trades, equity


def vault_views(equity, cash=1000.0, cap=0.1):
    """The capped and the carried return, in percent."""
    capped = carried = before = cash
    for value in equity:
        if before:
            capped *= min(1 + cap, max(1 - cap, value / before))
        elif value:
            capped *= 1 + cap
        carried *= min(1 + cap, max(1 - cap, value / carried))
        before = value
    return (capped / cash - 1) * 100, (carried / cash - 1) * 100


def signal_quality(rules, rows, cash=1000.0):
    """The mean return of passing tokens and of all tokens, in percent, and the number of samples."""
    rules = DEFAULTS | rules
    spend = cash * rules["position_pct"] / 100
    snapshots = by_time(rows)
    passing_means, all_means = [], []
    for time, snapshot in snapshots.items():
        later = time + timedelta(hours=1)
        if time.minute % 30 or time.second or later not in snapshots:
            continue
        passing, everything = [], []
        for token, row in snapshot.items():
            if row.get("active") is False or not tradable(row):
                continue
            last = [then[token] for at, then in snapshots.items() if time <= at <= later and token in then][-1]
            share = 1 if last["time"] == later else 1 - rules["stale_haircut_pct"] / 100
            everything.append((share * sell(last, buy(row, spend)) / spend - 1) * 100)
            if passes(row, rules["filters"]):
                passing.append(everything[-1])
        if passing:
            passing_means.append(fmean(passing))
            all_means.append(fmean(everything))
    return (fmean(passing_means), fmean(all_means), len(all_means)) if all_means else (None, None, 0)
