"""The rules of docs/fills.md and docs/strategies.md in plain Python, one candle at a time, to hold the kernel to.

It shares no code with the product. Times are minutes, and the words are a long's: `trade.above` mirrors them.
"""

import math
from collections import Counter, namedtuple
from dataclasses import dataclass, field

import edgeproof as ep

Candle = namedtuple("Candle", "open high low close")
Fill = namedtuple("Fill", "quantity price")
# A part exit, at a fixed price or at a distance from the average cost.
Part = namedtuple("Part", "price pct quantity")
Rung = namedtuple("Rung", "price stake")
SIZES = ("size", "risk_pct", "stake_usd")


@dataclass
class Terms:
    """One symbol's costs and steps."""

    taker_fee: float
    maker_fee: float
    price_step: float | None
    quantity_step: float | None
    min_order_usd: float
    slippage: float

    def price(self, price):
        if price is None or math.isnan(price) or not self.price_step:
            return price
        return round(price / self.price_step) * self.price_step

    def quantity(self, quantity):
        if not self.quantity_step:
            return quantity
        return math.floor(round(quantity / self.quantity_step, 9)) * self.quantity_step


def terms_of(symbol, settings):
    given = settings | settings.get("instruments", {}).get(symbol, {})
    taker = given.get("taker_fee_bps", given["fee_bps"])
    maker = taker if given.get("maker_fee_bps") is None else given["maker_fee_bps"]
    steps = given.get("price_step"), given.get("quantity_step")
    return Terms(taker / 1e4, maker / 1e4, *steps, given.get("min_order_usd") or 0, given["slippage_bps"] / 1e4)


class Sided:
    """What is above for a long is below for a short."""

    @property
    def sign(self):
        return 1 if self.signal.side == "long" else -1

    def above(self, price, level):
        """Strictly, and without float noise. Nothing is above or below a level that was left out."""
        return price is not None and level is not None and self.sign * (price - level) > 1e-9

    def at_or_below(self, price, level):
        return level is not None and not self.above(price, level)

    def high(self, candle):
        return candle.high if self.sign > 0 else candle.low

    def low(self, candle):
        return candle.low if self.sign > 0 else candle.high

    def up(self, price, pct):
        return price * (1 + self.sign * pct / 100)

    def higher(self, *prices):
        return max((price for price in prices if price is not None), key=lambda price: self.sign * price, default=None)


@dataclass
class Order(Sided):
    symbol: str
    terms: Terms
    signal: ep.Signal
    time: int
    rank: float = 0
    trail_stop: float | None = None
    kind: str = "market"  # or "limit", "breakout" or "add"
    entry: float | None = None

    def trails_from(self, price):
        """The trails that start at once."""
        trails = [self.trail_stop] if self.trail_stop else []
        if self.signal.trail_pct and not self.signal.trail_after_pct:
            trails.append(self.up(price, -self.signal.trail_pct))
        return list(map(self.terms.price, trails))

    def stop_from(self, price):
        """Without a stop, a trail stands in."""
        signal = self.signal
        stop = self.up(price, -signal.stop_loss_pct) if signal.stop_loss_pct else signal.stop_loss
        return self.terms.price(stop) or next(iter(self.trails_from(price)), None)


@dataclass
class Trade(Sided):
    symbol: str
    terms: Terms
    signal: ep.Signal
    time: int
    held: float = 0
    average: float = 0
    margin: float = 0
    cash_flow: float = 0
    funding: float = 0
    bought: list = field(default_factory=list)
    sold: list = field(default_factory=list)
    stop: float | None = None
    target: float | None = None
    target_pct: float | None = None  # while the target follows the average cost
    later_targets: dict = field(default_factory=dict)
    parts: list = field(default_factory=list)
    rungs: list = field(default_factory=list)
    breakeven_at_pct: float | None = None  # until it has acted
    trailing: bool = False
    target_rests: bool = True
    limit_filled_at: int | None = None
    broke_out_at: int | None = None  # inside a candle
    closing: tuple | None = None  # the share and the reason
    exit_time: int | None = None
    reason: str = "open"
    ambiguous: bool = False

    def tighten(self, stop):
        self.stop = self.higher(self.stop, self.terms.price(stop))

    def set_target(self, last_close, price=None, pct=None):
        self.target_pct = pct
        self.target = self.terms.price(self.up(self.average, pct) if pct else price)
        self.target_rests = not self.above(last_close, self.target)

    def part_price(self, part):
        return self.terms.price(self.up(self.average, part.pct) if part.pct else part.price)


def targets_pct(given):
    """By the minute at which each starts."""
    return dict(given) if isinstance(given, dict) else {0: given}


def average_price(fills):
    return sum(fill.quantity * fill.price for fill in fills) / sum(fill.quantity for fill in fills)


class Reference:
    """`strategy` has `every`, and either `decide` and `manage`, or `row`, `levels` and the array form's options."""

    def __init__(self, markets, strategy, settings, funding=None, always_funded=False):
        self.strategy, self.funding, self.always_funded = strategy, funding or {}, always_funded
        self.terms = {symbol: terms_of(symbol, settings) for symbol in markets}
        self.timeout = settings["order_timeout_minutes"]
        self.maintenance = settings.get("maintenance_margin_pct", 0.5) / 100
        self.cash, self.default_size = 1000.0, 1 / len(markets)
        self.orders, self.positions, self.closes = {}, {}, {}
        self.trades, self.curve, self.funnel, self.wiped_out = [], [], Counter(), False
        self.first = {symbol: rows[0][0] for symbol, rows in markets.items()}

        by_time = {symbol: {time: Candle(*prices) for time, *prices in rows} for symbol, rows in markets.items()}
        fresh = set()
        for time in range(min(self.first.values()), max(rows[-1][0] for rows in markets.values()) + 1):
            self.time = time
            if candles := {symbol: rows[time] for symbol, rows in sorted(by_time.items()) if time in rows}:
                self.trade_on(candles)
                self.curve.append(self.equity())
            if self.wiped_out:
                break
            fresh |= candles.keys()
            if (time + 1) % strategy.every == 0:
                (self.read_arrays if strategy.form == "array" else self.call)(sorted(fresh), time + 1)
                fresh.clear()
        self.funnel["pending"] = len(self.orders)

    # One candle

    def trade_on(self, candles):
        for trade in self.open_trades(candles):
            self.exit_at_open(trade, candles[trade.symbol].open)
        self.enter(candles)
        for trade in self.open_trades(candles):
            candle = candles[trade.symbol]
            if self.is_stopped(trade, candle) or not self.passes_a_target(trade, candle):
                self.fill_rungs_inside(trade, candle)
        if self.is_ruined(candles):
            self.wipe_out(candles)
        for trade in self.open_trades(candles):
            self.exit_inside(trade, candles[trade.symbol])
        self.closes |= {symbol: candle.close for symbol, candle in candles.items()}
        for trade in self.open_trades(candles):
            self.pay_funding(trade)
            self.move_levels(trade, candles[trade.symbol])

    def open_trades(self, candles):
        return [self.positions[symbol] for symbol in candles if symbol in self.positions]

    def exit_at_open(self, trade, open_):
        self.fill_rungs(trade, open_)
        self.levels_at_open(trade, open_)
        due = [minutes for minutes in sorted(trade.later_targets) if self.time - trade.time >= minutes]
        if trade.held and due:
            pcts = [trade.later_targets.pop(minutes) for minutes in due]
            trade.set_target(self.closes[trade.symbol], pct=pcts[-1])
            self.levels_at_open(trade, open_)
        if trade.held and trade.signal.minutes and self.time - trade.time >= trade.signal.minutes:
            self.sell_at_market(trade, open_, "time_expired")
        if trade.held and trade.closing:
            share, reason = trade.closing
            quantity = trade.held if share == 1 else trade.terms.quantity(share * trade.held)
            self.sell_at_market(trade, open_, reason, quantity)
        trade.closing = None

    def levels_at_open(self, trade, open_, just_bought=False):
        if trade.at_or_below(open_, self.liquidation_price(trade)):
            self.liquidate(trade)
        elif trade.at_or_below(open_, trade.stop):
            self.sell_at_market(trade, open_, "stop_loss")
        else:
            self.take_profits(trade, open_, resting=trade.target_rests and not just_bought)
        trade.target_rests = True

    def take_profits(self, trade, price, resting=True):
        def take(level, quantity, reason):
            if resting:
                self.sell(trade, quantity, level, trade.terms.maker_fee, reason)
            else:
                self.sell_at_market(trade, price, reason, quantity)

        for part in sorted(trade.parts, key=lambda part: trade.sign * trade.part_price(part)):
            level = trade.part_price(part)
            if trade.held and trade.above(price, level) and (not trade.target or trade.above(trade.target, level)):
                trade.parts.remove(part)
                take(level, part.quantity, "scale_out")
        if trade.held and trade.above(price, trade.target):
            take(trade.target, trade.held, "take_profit")

    def exit_inside(self, trade, candle):
        if not self.is_stopped(trade, candle):
            self.take_profits(trade, self.sure_high(trade, candle))
        if trade.held:
            self.fill_rungs_inside(trade, candle)
        if trade.held and self.is_stopped(trade, candle):
            high, liquidation = trade.high(candle), self.liquidation_price(trade)
            trade.ambiguous = trade.above(high, trade.target)
            if liquidation is None or (trade.above(trade.stop, liquidation) and trade.above(high, liquidation)):
                self.sell_at_market(trade, trade.stop if trade.above(high, trade.stop) else high, "stop_loss")
            else:
                self.liquidate(trade)
        elif trade.held:
            self.take_profits(trade, candle.close)

    def floor(self, trade):
        return trade.higher(trade.stop, self.liquidation_price(trade))

    def is_stopped(self, trade, candle):
        return trade.at_or_below(trade.low(candle), self.floor(trade))

    def passes_a_target(self, trade, candle):
        levels = [trade.target, *map(trade.part_price, trade.parts)]
        return any(trade.above(self.sure_high(trade, candle), level) for level in levels)

    def sure_high(self, trade, candle):
        """After a limit fill, the high may have come first."""
        return candle.close if trade.limit_filled_at == self.time else trade.high(candle)

    def worst_prices(self, candles):
        lows = {trade.symbol: trade.low(candles[trade.symbol]) for trade in self.open_trades(candles)}
        return self.closes | {
            symbol: self.positions[symbol].higher(low, self.positions[symbol].stop) for symbol, low in lows.items()
        }

    def is_ruined(self, candles):
        unlimited = any(trade.sign < 0 and not trade.signal.leverage for trade in self.positions.values())
        return (unlimited or self.cash < -1e-9) and self.equity(self.worst_prices(candles)) <= 0

    def wipe_out(self, candles):
        prices = self.worst_prices(candles)
        for trade in sorted(self.positions.values(), key=lambda trade: (-trade.sign, trade.symbol)):
            self.sell_at_market(trade, prices[trade.symbol], "wiped_out")

    def fill_rungs_inside(self, trade, candle):
        """After a breakout inside the candle, the low may have come first."""
        is_sure = trade.broke_out_at != self.time or self.is_stopped(trade, candle)
        self.fill_rungs(trade, trade.low(candle) if is_sure else candle.close)

    def fill_rungs(self, trade, low):
        while trade.rungs and trade.above(trade.rungs[0].price, low):
            rung = trade.rungs[0]
            if trade.at_or_below(rung.price, self.floor(trade)):
                break
            del trade.rungs[0]
            wanted = self.quantity_for(rung.stake, trade.signal, rung.price, trade.terms.maker_fee)
            if quantity := self.affordable(trade, wanted, rung.price, trade.terms.maker_fee):
                self.buy(trade, quantity, rung.price, trade.terms.maker_fee)
                trade.limit_filled_at = self.time
                self.funnel["scaled_in"] += 1

    def pay_funding(self, trade):
        if trade.signal.leverage or self.always_funded:
            rate = self.funding.get(trade.symbol, {}).get(self.time, 0)
            payment = trade.sign * trade.held * self.closes[trade.symbol] * rate
            trade.margin -= payment
            trade.funding += payment

    def move_levels(self, trade, candle):
        signal, terms, best = trade.signal, trade.terms, self.sure_high(trade, candle)
        if signal.trail_after_pct and not trade.above(trade.up(trade.average, signal.trail_after_pct), best):
            trade.trailing = True
        if signal.trail_pct and trade.trailing:
            trade.tighten(trade.up(best, -signal.trail_pct))
        if trade.breakeven_at_pct and not trade.above(trade.up(trade.average, trade.breakeven_at_pct), best):
            trade.breakeven_at_pct = None
            kept = (1 - trade.sign * terms.taker_fee) * (1 - trade.sign * terms.slippage)
            even = trade.average * (1 + trade.sign * terms.taker_fee) / kept
            if trade.above(even, terms.price(even)):
                even += trade.sign * terms.price_step
            trade.tighten(even)

    # Entries

    def enter(self, candles):
        fills, equity = [], self.equity()
        for symbol in candles.keys() & self.orders.keys():
            order, candle = self.orders[symbol], candles[symbol]
            if order.kind == "add" and symbol not in self.positions:
                self.cancel(order)
            elif order.kind in ("market", "add"):
                fills.append((False, order, candle.open))
            elif self.time >= order.time + self.timeout:
                self.cancel(order)
            elif order.kind == "limit" and order.above(order.entry, order.low(candle)):
                fills.append((not order.above(order.entry, candle.open), order, order.entry))
            elif order.kind == "breakout" and not order.above(order.entry, order.high(candle)):
                fills.append((order.above(order.entry, candle.open), order, order.higher(order.entry, candle.open)))
        for inside, order, quote in sorted(fills, key=lambda fill: (fill[0], -fill[1].rank, fill[1].symbol)):
            self.fill(order, quote, equity, inside)
            if not inside and order.symbol in self.positions:
                self.levels_at_open(self.positions[order.symbol], candles[order.symbol].open, just_bought=True)

    def cancel(self, order):
        del self.orders[order.symbol]
        self.funnel["cancelled"] += 1

    def fill(self, order, quote, equity, inside):
        signal, terms = order.signal, order.terms
        price, fee = quote * (1 + order.sign * terms.slippage), terms.taker_fee
        if order.kind == "limit":
            price, fee = quote, terms.maker_fee
        trade = self.positions.get(order.symbol) or Trade(order.symbol, terms, signal, self.time)
        stop = order.higher(trade.stop, order.stop_from(price))
        if signal.risk_pct:
            wanted = equity * signal.risk_pct / 100 / abs(price - stop) if price != stop else math.inf
        else:
            stake = signal.stake_usd or equity * (signal.size or self.default_size)
            wanted = self.quantity_for(stake, trade.signal, price, fee)
        if not (quantity := self.affordable(trade, wanted, price, fee)):
            self.cancel(order)
            return
        del self.orders[order.symbol]
        self.buy(trade, quantity, price, fee)
        trade.stop = order.higher(stop, *order.trails_from(price))
        if signal.take_profit:
            trade.set_target(None, price=signal.take_profit)
        if order.kind == "add":
            self.funnel["added"] += 1
            return

        trade.later_targets = targets_pct(signal.take_profit_pct)
        if pct := trade.later_targets.pop(0, None):
            trade.set_target(None, pct=pct)
        for level, share in dict(signal.scale_out or {}).items():
            trade.parts.append(Part(level, None, terms.quantity(share * quantity)))
        for pct, share in dict(signal.scale_out_pct or {}).items():
            trade.parts.append(Part(None, pct, terms.quantity(share * quantity)))
        trade.parts = [part for part in trade.parts if part.quantity]
        ladder = sorted(dict(signal.scale_in_pct or {}).items())
        trade.rungs = [Rung(terms.price(trade.up(price, -pct)), equity * size) for pct, size in ladder]
        trade.breakeven_at_pct, trade.trailing = signal.breakeven_at_pct, not signal.trail_after_pct
        trade.broke_out_at = self.time if order.kind == "breakout" and inside else None
        trade.limit_filled_at = self.time if order.kind == "limit" else None
        self.positions[order.symbol] = trade
        self.trades.append(trade)
        self.funnel["traded"] += 1

    def quantity_for(self, stake, signal, price, fee):
        leverage = signal.leverage or 1
        return stake * leverage / (price * (1 + fee * leverage))

    def affordable(self, trade, wanted, price, fee):
        """What is left of an order after the cash, the quantity step and the minimum. Zero cancels it."""
        most = self.quantity_for(self.cash, trade.signal, price, fee)
        quantity = trade.terms.quantity(min(wanted, most))
        if self.cash < 1e-6 or quantity <= 0 or quantity * price < trade.terms.min_order_usd - 1e-9:
            return 0
        if wanted > most * (1 + 1e-9):
            self.funnel["cut"] += 1
        return quantity

    # Money

    def buy(self, trade, quantity, price, fee):
        margin = quantity * price / (trade.signal.leverage or 1)
        self.pay(trade, -margin - quantity * price * fee)
        trade.average = average_price([Fill(trade.held, trade.average), Fill(quantity, price)])
        trade.held += quantity
        trade.margin += margin
        trade.bought.append(Fill(quantity, price))
        if trade.target_pct:
            trade.set_target(None, pct=trade.target_pct)

    def pay(self, trade, amount):
        self.cash += amount
        trade.cash_flow += amount

    def proceeds(self, trade, quantity, price, fee):
        gain = trade.sign * quantity * (price - trade.average)
        cash = trade.margin * quantity / trade.held + gain - quantity * price * fee
        return max(cash, 0) if trade.signal.leverage else cash

    def sell(self, trade, quantity, price, fee, reason):
        if quantity <= 0:
            return
        if quantity > trade.held * (1 - 1e-9):
            quantity = trade.held
        self.pay(trade, 0 if reason == "liquidated" else self.proceeds(trade, quantity, price, fee))
        trade.margin *= 1 - quantity / trade.held
        trade.held -= quantity
        trade.sold.append(Fill(quantity, price))
        if not trade.held:
            trade.exit_time, trade.reason = self.time, reason
            del self.positions[trade.symbol]
            if not self.positions and self.cash < 1e-9:
                self.pay(trade, -self.cash)
                self.wiped_out = True

    def sell_at_market(self, trade, quote, reason, quantity=None):
        price = quote * (1 - trade.sign * trade.terms.slippage)
        self.sell(trade, trade.held if quantity is None else quantity, price, trade.terms.taker_fee, reason)

    def liquidation_price(self, trade):
        """Solves margin + side * held * (price - average) = maintenance * held * price."""
        if not trade.signal.leverage:
            return None
        return (trade.sign * trade.average - trade.margin / trade.held) / (trade.sign - self.maintenance)

    def liquidate(self, trade):
        self.sell(trade, trade.held, self.liquidation_price(trade), 0, "liquidated")

    def worth(self, trade, quote):
        terms = trade.terms
        return self.proceeds(trade, trade.held, quote * (1 - trade.sign * terms.slippage), terms.taker_fee)

    def equity(self, prices=None):
        prices = prices or self.closes
        return self.cash + sum(self.worth(trade, prices[symbol]) for symbol, trade in self.positions.items())

    def pnl(self, trade):
        return trade.cash_flow + (self.worth(trade, self.closes[trade.symbol]) if trade.held else 0)

    # What the strategy says

    def call(self, symbols, now):
        for symbol in symbols:
            if trade := self.positions.get(symbol):
                for change in self.strategy.manage(symbol, now, self.closes[symbol], trade.signal.side):
                    self.apply(trade, change, now)
            elif symbol not in self.orders:
                if signal := self.strategy.decide(symbol, now, self.closes[symbol]):
                    self.place(Order(symbol, self.terms[symbol], signal, now))
                else:
                    self.funnel["waited"] += 1

    def apply(self, trade, change, now):
        if isinstance(change, ep.Signal):
            trade.closing = (1, "exit")
            self.place(Order(trade.symbol, trade.terms, change, now))
        elif change.close:
            trade.closing = (change.share, change.reason)
        elif change.stop:
            trade.tighten(change.stop)
        elif change.target:
            trade.set_target(self.closes[trade.symbol], price=change.target)
        else:
            self.place(self.addition(trade, change.add, now, {}))

    def addition(self, trade, given, now, row):
        sized = given if any(given.get(name) for name in SIZES) else trade.signal._asdict()
        levels = {name: given.get(name) for name in ("stop_loss", "take_profit")}
        signal = ep.Signal(trade.signal.side, **levels, **{name: sized.get(name) for name in SIZES})
        return Order(trade.symbol, trade.terms, signal, now, row.get("rank", 0), row.get("trail_stop"), "add")

    def read_arrays(self, symbols, now):
        strategy, wishes = self.strategy, []
        for symbol in symbols:
            is_whole = now - strategy.every >= self.first[symbol]
            row = strategy.row(symbol, now, self.closes[symbol]) if is_whole else {}
            sides = [side for side in ("long", "short") if row.get(f"enter_{side}") and not row.get(f"exit_{side}")]
            side = sides[0] if len(sides) == 1 else None
            if trade := self.positions.get(symbol):
                side = self.read_for_position(trade, row, side, now)
            elif not side:
                self.funnel["waited"] += 1
            if side:
                signal = signal_from(row, side, strategy.levels)
                wishes.append(Order(symbol, self.terms[symbol], signal, now, row.get("rank", 0), row.get("trail_stop")))
        for order in sorted(wishes, key=lambda order: (-order.rank, order.symbol)):
            staying = {symbol for symbol, trade in self.positions.items() if not trade.closing}
            if strategy.max_open and len(staying | self.orders.keys()) >= strategy.max_open:
                self.funnel["no_slot"] += 1
            else:
                self.place(order)

    def read_for_position(self, trade, row, side, now):
        """Gives the side to enter, if the position is to be reversed."""
        strategy, own = self.strategy, trade.signal.side
        trade.tighten(row.get("trail_stop"))
        if row.get(f"exit_{own}"):
            trade.closing = (1, row.get("exit_reason") or "exit")
            return side
        if side == own and len(trade.bought) < strategy.max_entries:
            self.place(self.addition(trade, signal_from(row, side, strategy.levels)._asdict(), now, row))
        elif side == own:
            self.funnel["ignored"] += 1
        elif side and strategy.on_opposite == "ignore":
            self.funnel.update(["ignored", "ignored_opposite"])
        elif side:
            trade.closing = (1, row.get("exit_reason") or "exit")
            return side if strategy.on_opposite == "reverse" else None
        return None

    def place(self, order):
        price = self.closes[order.symbol]
        entry = order.terms.price(order.signal.entry)
        if order.above(price, entry):
            order.kind, order.entry = "limit", entry
        elif order.above(entry, price):
            order.kind, order.entry = "breakout", entry
        if self.is_valid(order, order.entry or price):
            self.orders[order.symbol] = order
        else:
            self.funnel["invalid"] += 1

    def is_valid(self, order, entry):
        signal, rounded = order.signal, order.terms.price
        stop, pct = order.stop_from(entry), targets_pct(signal.take_profit_pct).get(0)
        target = rounded(order.up(entry, pct) if pct else signal.take_profit)
        if any(math.isnan(value or 0) for value in (stop, target, signal.size, signal.risk_pct, signal.stake_usd)):
            return False
        if order.at_or_below(entry, stop) or order.at_or_below(entry, order.trail_stop):
            return False
        if target and not order.above(target, entry):
            return False
        parts = [*dict(signal.scale_out or {}), *(order.up(entry, pct) for pct in dict(signal.scale_out_pct or {}))]
        for level in map(rounded, parts):
            if not order.above(level, entry) or (target and not order.above(target, level)):
                return False
        for pct in dict(signal.scale_in_pct or {}):
            level = rounded(order.up(entry, -pct))
            if not order.above(entry, level) or order.at_or_below(level, stop):
                return False
        if order.kind == "add":
            stop = stop or self.positions[order.symbol].stop
        return bool(stop or not signal.risk_pct)


def signal_from(row, side, levels):
    """A row's own values come before the decorator's. One that is missing from both stays NaN, and is invalid."""
    terms = dict(levels)
    if "stop_loss" in row and not (math.isnan(row["stop_loss"]) and terms["stop_loss_pct"]):
        terms |= {"stop_loss": row["stop_loss"], "stop_loss_pct": None}
    targets = targets_pct(terms.get("take_profit_pct"))
    if "take_profit" in row and not (math.isnan(row["take_profit"]) and targets.get(0)):
        terms |= {"take_profit": row["take_profit"], "take_profit_pct": targets | {0: None}}
    for name in SIZES:
        if name in row and not (math.isnan(row[name]) and any(map(levels.get, SIZES))):
            terms |= dict.fromkeys(SIZES) | {name: row[name]}
    return ep.Signal(side, **terms | {name: row[name] for name in ("leverage", "tag") if name in row})
