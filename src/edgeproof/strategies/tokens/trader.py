"""The token trader: one step for each snapshot."""

from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np

from edgeproof.execution import events
from edgeproof.execution.account import Account, Fill, Trade
from edgeproof.execution.entry_filter import VETOED, Entry
from edgeproof.execution.forward import Inputs
from edgeproof.execution.pool import Pool
from edgeproof.execution.positions import LONG
from edgeproof.market.clock import HOUR, MINUTE, NEVER
from edgeproof.market.snapshots.columns import COST_FIELDS
from edgeproof.market.snapshots.series import Snapshots, Tokens
from edgeproof.notices import Notice
from edgeproof.strategies.base import Setup
from edgeproof.strategies.tokens.rules import TokenRules

SMALLEST_PURCHASE_USD = 1.0
# A value exactly on a threshold counts as on it, though floats put it a hair to either side.
_SLACK = 1e-12
_BACKTEST = Inputs()


def pool_at(tokens: Tokens, rows: Any) -> Pool:
    return Pool(*(tokens.fields[name][rows] for name in COST_FIELDS))


@dataclass(slots=True)
class HeldToken:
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


@dataclass(slots=True)
class Plan:
    """What a step decided. A backtest carries it out at once, and a live trader at the next snapshot."""

    sell_for: str | None = None
    buy: HeldToken | None = None
    spend: float = 0.0
    ready: int = 0


class TokenTrader:
    def __init__(self, name: str, rules: TokenRules, account: Account, snapshots: Snapshots, setup: Setup) -> None:
        self.name, self.rules, self.account, self.logbook = name, rules, account, setup.logbook
        self._write_off_after = setup.settings.write_off_hours * HOUR
        self._spacing, self._entry_filter, self._fetch_row = snapshots.spacing, setup.entry_filter, snapshots.fetch_row
        self.holding: HeldToken | None = None
        self.holdings: list[HeldToken] = []  # one for each of the account's trades
        self.sold_at: dict[str, int] = {}
        self.plan: Plan | None = None
        self.rotates = True

    def closing(self, holding: HeldToken, gas: float) -> Fill:
        """What selling would fetch now. A fill's price has all costs in it."""
        quantity = self.account.positions[holding.token].held
        if not holding.tradable:
            return Fill(0.0, quantity, 0.0, 0.0)
        kept = 1 - self.rules.stale_haircut_pct / 100 if holding.stale else 1.0
        cash = kept * float(holding.pool.sell(quantity, gas))
        return Fill(cash / quantity, quantity, cash, kept * quantity * holding.pool.price - cash)

    def step(self, now: int, tokens: Tokens, gas: float, inputs: Inputs = _BACKTEST) -> tuple[Choice, float]:
        """Gives what it chose, and the equity afterwards."""
        if self.holding:
            self._mark(self.holding, now, tokens)
        if self.plan and now >= self.plan.ready:
            self._carry_out(self.plan, now, tokens, gas)
        equity = self.equity(gas)
        choice = Choice(equity * self.rules.position_pct / 100, held=self.holding.token if self.holding else None)
        if self.plan or not (plan := self._decide(now, tokens, gas, choice, equity, inputs.may_enter)):
            return choice, equity
        if inputs.live:
            self.plan = plan
            return choice, equity
        self._carry_out(plan, now, tokens, gas)
        choice.bought = self.holding.token if self.holding else None
        return choice, self.equity(gas)

    def equity(self, gas: float) -> float:
        return self.account.cash + (self.closing(self.holding, gas).cash if self.holding else 0)

    def _decide(
        self, now: int, tokens: Tokens, gas: float, choice: Choice, equity: float, may_enter: bool
    ) -> Plan | None:
        remaining, plan = self._shortlist(now, tokens, choice, gas), Plan(spend=min(choice.size, equity))
        if holding := self.holding:
            plan.sell_for = choice.sold_for = self._exit_reason(holding, now, list(remaining))
            if not plan.sell_for:
                return None
            remaining.pop(holding.token, None)
            self.logbook.instruct(now, holding.token, "close", reason=plan.sell_for)
        for token, (row, rank, cost) in remaining.items() if may_enter and plan.spend >= SMALLEST_PURCHASE_USD else ():
            pool = Pool(*map(float, pool_at(tokens, row)))
            if not self._vetoed(now, token, pool.price):
                target, stop = self._levels(pool.price)
                features = {name: tokens.value(name, row) for name in (*COST_FIELDS, *self.rules.columns)}
                plan.buy = HeldToken(token, pool.price, stop, target, rank, cost, features, pool)
                levels = {"entry": pool.price, "take_profit": target, "stop_loss": stop}
                self.logbook.instruct(now, token, "open", side="long", order="market", size_usd=plan.spend, **levels)
                break
        return plan if plan.sell_for or plan.buy else None

    def _carry_out(self, plan: Plan, now: int, tokens: Tokens, gas: float) -> None:
        self.plan = None
        if holding := self.holding:
            if not holding.tradable and plan.sell_for != "written_off":
                self._cancel(plan, now, Notice("sale_impossible", f"{holding.token} can no longer be sold"))
                return
            self._sell(self.account.positions[holding.token], now, self.closing(holding, gas), plan.sell_for or "")
        if bought := plan.buy:
            # One that has since vanished or turned bad is still bought, at its old price: a real order would have been.
            if plan.ready and (row := tokens.row_of(bought.token)) is not None and tokens.tradable[row]:
                bought.pool = Pool(*map(float, pool_at(tokens, row)))
                bought.quote = bought.pool.price
                bought.target, bought.stop = self._levels(bought.quote)
            self._buy(now, bought, min(plan.spend, self.account.cash), gas)
            if not self.holding:
                self._cancel(plan, now, Notice("costs_exceed_purchase", "the purchase would not cover its costs"))
            elif plan.ready:
                self._mark(bought, now, tokens)

    def _cancel(self, plan: Plan, now: int, reason: Notice) -> None:
        """A live purchase has been announced, so its failure must be too."""
        if plan.ready and plan.buy:
            self.logbook.decide(now, plan.buy.token, "cancelled", reason)
            self.logbook.tell(events.Cancelled, now, plan.buy.token, reason)

    def _mark(self, holding: HeldToken, now: int, tokens: Tokens) -> None:
        row = tokens.row_of(holding.token)
        holding.stale = row is None
        if row is not None:
            holding.pool = Pool(*map(float, pool_at(tokens, row)))
            holding.tradable = bool(tokens.tradable[row])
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

    def _exit_reason(self, holding: HeldToken, now: int, remaining: list[str]) -> str | None:
        if not holding.tradable:
            return "written_off" if now - holding.untradable_since >= self._write_off_after else None
        if holding.pool.price <= holding.stop * (1 + _SLACK):
            return "stop_loss"
        if holding.pool.price >= holding.target * (1 - _SLACK):
            return "take_profit"
        return "rotate" if self.rotates and holding.token not in remaining[: self.rules.hold_while_in_top] else None

    def _levels(self, price: float) -> tuple[float, float]:
        """The target and the stop."""
        return price * (1 + self.rules.take_profit_pct / 100), price * (1 - self.rules.stop_loss_pct / 100)

    def _vetoed(self, now: int, token: str, price: float) -> bool:
        if not self._entry_filter:
            return False
        facts = partial(self._fetch_row, now, token)
        entry = Entry(self.name, now, token, "long", self._spacing, price, price, *self._levels(price), facts)
        if (reason := self._entry_filter.veto(entry)) is not None:
            self.logbook.funnel["vetoed"] += 1
            self.logbook.decide(now, token, "vetoed", VETOED, reason)
        return reason is not None

    def _sell(self, trade: Trade, now: int, sale: Fill, reason: str) -> None:
        self.account.reduce(trade, now, sale, reason)
        self.holding = None
        self.sold_at[trade.symbol] = now
        self.logbook.decide(now, trade.symbol, "sell", Notice("exit_rule", reason))
        self.logbook.closed(trade, now)

    def _buy(self, now: int, holding: HeldToken, spend: float, gas: float) -> None:
        if not (quantity := float(holding.pool.buy(spend, gas))):
            return
        fill = Fill(spend / quantity, quantity, spend, spend - quantity * holding.quote)
        trade = self.account.open(holding.token, LONG, now, fill)
        self.holding = holding
        self.holdings.append(holding)
        self.logbook.funnel["bought"] += 1
        detail = f"rank {holding.rank}, round trip {holding.round_trip_pct:.2f}%"
        self.logbook.decide(now, holding.token, "buy", Notice("best_ranked", "best that remained"), detail)
        self.logbook.opened(trade)
