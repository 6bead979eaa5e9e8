"""The token trader: one step for each snapshot."""

from __future__ import annotations

from bisect import bisect_left
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np

from edgeproof.market.clock import HOUR, MINUTE, NEVER
from edgeproof.market.snapshot_files import COST_FIELDS, row_fetcher
from edgeproof.market.snapshots import Tokens
from edgeproof.strategies.base import Setup
from edgeproof.strategies.tokens.rules import TokenRules
from edgeproof.trading.account import LONG, Account, Fill, Trade
from edgeproof.trading.gate import Entry
from edgeproof.trading.pool import Pool

SMALLEST_PURCHASE_USD = 1.0
# A value exactly on a threshold counts as on it, though floats put it a hair to either side.
_SLACK = 1e-12


def pool_at(tokens: Tokens, rows: Any) -> Pool:
    return Pool(*(tokens.fields[name][rows] for name in COST_FIELDS))


@dataclass(slots=True)
class Holding:
    """A purchase, with the exits that it was made under and its latest row."""

    token: str
    quote: float  # the snapshot price when it was bought
    stop: float
    target: float
    rank: int
    round_trip_pct: float
    features: dict[str, Any]
    pool: Pool
    tradable: bool = True
    stale: bool = False
    untradable_since: int = NEVER


@dataclass(slots=True)
class Choice:
    """What one step weighed, and what came of it."""

    size: float
    shortlist: dict[str, str] = field(default_factory=dict)  # token: why it was dropped, or ""
    held: str | None = None
    sold_for: str | None = None
    bought: str | None = None


class TokenTrader:
    def __init__(self, name: str, rules: TokenRules, account: Account, spacing: int, setup: Setup) -> None:
        self.name, self.rules, self.account, self.logbook = name, rules, account, setup.logbook
        self._write_off_after = setup.settings.write_off_hours * HOUR
        self._spacing, self._gate, self._fetch_row = spacing, setup.entry_gate, row_fetcher(setup.data)
        self.holding: Holding | None = None
        self.holdings: list[Holding] = []  # one for each of the account's trades
        self.sold_at: dict[str, int] = {}

    def closing(self, holding: Holding, gas: float) -> Fill:
        """What selling would fetch now. A fill's price has all costs in it."""
        quantity = self.account.positions[holding.token].held
        if not holding.tradable:
            return Fill(0.0, quantity, 0.0, 0.0)
        kept = 1 - self.rules.stale_haircut_pct / 100 if holding.stale else 1.0
        cash = kept * float(holding.pool.sell(quantity, gas))
        return Fill(cash / quantity, quantity, cash, kept * quantity * holding.pool.price - cash)

    def step(self, now: int, tokens: Tokens, gas: float, may_enter: bool = True) -> tuple[Choice, float]:
        """Gives what it chose, and the equity afterwards."""
        holding, rules = self.holding, self.rules
        sale = None
        if holding:
            self._mark(holding, now, tokens)
            sale = self.closing(holding, gas)
        choice = Choice((self.account.cash + (sale.cash if sale else 0)) * rules.position_pct / 100)
        choice.held = holding.token if holding else None
        remaining = self._shortlist(now, tokens, choice, gas)

        if holding and sale:
            if not (reason := self._exit_reason(holding, now, list(remaining))):
                return choice, self.account.cash + sale.cash
            self._sell(self.account.positions[holding.token], now, sale, reason)
            choice.sold_for = reason
            remaining.pop(holding.token, None)
        spend = min(choice.size, self.account.cash)
        if may_enter and spend >= SMALLEST_PURCHASE_USD:
            for token, (row, rank, cost) in remaining.items():
                if not self._vetoed(now, token, float(tokens.fields["price_usd"][row])):
                    choice.bought = self._buy(now, tokens, row, rank, cost, spend, gas)
                    break
        return choice, self.account.cash + (self.closing(self.holding, gas).cash if self.holding else 0)

    def _mark(self, holding: Holding, now: int, tokens: Tokens) -> None:
        code = bisect_left(tokens.names, holding.token)
        known = code < len(tokens.names) and tokens.names[code] == holding.token
        rows = np.flatnonzero(tokens.token == (code if known else -1))
        holding.stale = not len(rows)
        if len(rows):
            holding.pool = Pool(*map(float, pool_at(tokens, rows[0])))
            holding.tradable = bool(tokens.tradable[rows[0]])
        holding.untradable_since = NEVER if holding.tradable else min(holding.untradable_since, now)

    def _shortlist(self, now: int, tokens: Tokens, choice: Choice, gas: float) -> dict[str, tuple[int, int, float]]:
        """The tokens that remain, best first, each with its row, its rank and its round-trip cost."""
        rules, funnel = self.rules, self.logbook.funnel
        rows = rules.ranked(tokens, rules.shortlist_length)
        with np.errstate(all="ignore"):  # untradable rows have zeros, and their cost is never used
            costs = pool_at(tokens, rows).round_trip_pct(choice.size, gas).tolist()
        remaining = {}
        candidates = zip(rows.tolist(), tokens.token[rows].tolist(), tokens.tradable[rows].tolist(), costs, strict=True)
        for rank, (row, code, tradable, cost) in enumerate(candidates, 1):
            token = tokens.names[code]
            if token == choice.held:
                dropped = ""
            elif not tradable:
                dropped = "untradable"
            elif not cost <= rules.max_round_trip_cost_pct * (1 + _SLACK):
                dropped = "removed_by_cost"
            elif now - self.sold_at.get(token, -NEVER) <= rules.cooldown_minutes * MINUTE:
                dropped = "cooling_down"
            else:
                dropped = ""

            choice.shortlist[token] = dropped
            funnel[dropped or "eligible"] += 1
            if not dropped:
                remaining[token] = (row, rank, cost)
        return remaining

    def _exit_reason(self, holding: Holding, now: int, remaining: list[str]) -> str | None:
        if not holding.tradable:
            return "written_off" if now - holding.untradable_since >= self._write_off_after else None
        if holding.pool.price <= holding.stop * (1 + _SLACK):
            return "stop_loss"
        if holding.pool.price >= holding.target * (1 - _SLACK):
            return "take_profit"
        return None if holding.token in remaining[: self.rules.hold_while_in_top] else "rotate"

    def _levels(self, price: float) -> tuple[float, float]:
        """The target and the stop."""
        return price * (1 + self.rules.take_profit_pct / 100), price * (1 - self.rules.stop_loss_pct / 100)

    def _vetoed(self, now: int, token: str, price: float) -> bool:
        if not self._gate:
            return False
        facts = partial(self._fetch_row, now, token)
        entry = Entry(self.name, now, token, "long", self._spacing, price, price, *self._levels(price), facts)
        if (reason := self._gate.veto(entry)) is not None:
            self.logbook.funnel["vetoed"] += 1
            self.logbook.decide(now, token, "vetoed", "The entry check", reason)
        return reason is not None

    def _sell(self, trade: Trade, now: int, sale: Fill, reason: str) -> None:
        self.account.reduce(trade, now, sale, reason)
        self.holding = None
        self.sold_at[trade.symbol] = now
        self.logbook.decide(now, trade.symbol, "sell", reason)
        self.logbook.closed(trade, now)

    def _buy(self, now: int, tokens: Tokens, row: int, rank: int, cost: float, spend: float, gas: float) -> str | None:
        token = tokens.names[int(tokens.token[row])]
        pool = Pool(*map(float, pool_at(tokens, row)))
        if not (quantity := float(pool.buy(spend, gas))):
            return None
        trade = self.account.open(
            token, LONG, now, Fill(spend / quantity, quantity, spend, spend - quantity * pool.price)
        )
        target, stop = self._levels(pool.price)
        features = {name: tokens.value(name, row) for name in (*COST_FIELDS, *self.rules.columns)}
        self.holding = Holding(token, pool.price, stop, target, rank, cost, features, pool)
        self.holdings.append(self.holding)
        self.logbook.funnel["bought"] += 1
        self.logbook.decide(now, token, "buy", "best that remained", f"rank {rank}, round trip {cost:.2f}%")
        self.logbook.opened(trade)
        return token
