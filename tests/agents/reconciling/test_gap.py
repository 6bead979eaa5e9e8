"""Pairing real trades with simulated ones, the parts of the gap, and the costs that the pairs show."""

import math
import random
from dataclasses import replace

import polars as pl
import pytest

from edgeproof.agents.reconciling.comparing import RealSide, line_up
from edgeproof.agents.reconciling.costs import costs_to_adopt, measure_costs
from edgeproof.agents.reconciling.gap import PARTS, split_gap, total_parts
from edgeproof.agents.reconciling.pairs import TradePair, pair_trades
from edgeproof.agents.reconciling.reference import Reference
from edgeproof.agents.reconciling.symbols import own_symbol
from edgeproof.agents.reconciling.trades import WholeTrade, real_trades
from edgeproof.errors import InputError, NotEnoughDataError
from edgeproof.interop.results.pairing import pair_positions
from edgeproof.interop.results.reading import ResultReader
from edgeproof.interop.results.statement import Statement
from edgeproof.market.clock import HOUR, MINUTE

T = 1_750_000_000_000 // HOUR * HOUR
COLUMNS = ("time", "symbol", "side", "price", "quantity", "fee", "funding")


def statement(fills):
    trades, paired = pair_positions(pl.DataFrame(fills, COLUMNS, orient="row", infer_schema_length=None))
    return Statement(tool="test", trades=trades, fills=paired)


def trade(hour=0.0, hours=1.0, side=1, quantity=1.0, entry=100.0, exit_=110.0, fees=0.0, funding=0.0, **more):
    pnl = side * quantity * (exit_ - entry) - (fees or 0) - (funding or 0)
    times = {"entry_time": T + int(hour * HOUR), "exit_time": T + int((hour + hours) * HOUR)}
    amounts = {"quantity": quantity, "entry_price": entry, "exit_price": exit_, "fees": fees, "funding": funding}
    return WholeTrade(**{"symbol": "BTC/USDT", "side": side, "pnl": pnl, **times, **amounts, **more})


def reference(trades, marks=None):
    symbols = frozenset(each.symbol for each in trades)
    return Reference("paper", trades, T, T + 1000 * HOUR, MINUTE, symbols, {}, marks or {}, False, ())


def known(pair):
    return {name: amount for name, amount in split_gap(TradePair(*pair)).items() if amount != 0}


@pytest.mark.parametrize(
    ("ours", "theirs", "parts"),
    [
        (trade(), trade(), {}),
        (trade(), trade(entry=101, exit_=108), {"slippage": -3}),
        (trade(side=-1), trade(side=-1, entry=99, exit_=111), {"slippage": -2}),
        (trade(fees=1), trade(quantity=2, fees=5), {"size": 9, "fees": -3}),
        (trade(funding=1), trade(funding=-2), {"funding": 3}),
        (trade(), None, {"missed_trades": -10}),
        (None, trade(exit_=96), {"extra_trades": -4}),
        (trade(fees=1), trade(fees=None), {"fees": None, "unexplained": 1}),
        (trade(funding=1), trade(funding=None), {"funding": None, "unexplained": 1}),
        (trade(), replace(trade(), quantity=None, pnl=7), dict.fromkeys(PARTS[:4]) | {"unexplained": -3}),
    ],
)
def test_each_cause_has_its_part(ours, theirs, parts):
    assert known((ours, theirs)) == pytest.approx(parts)


def account(rng, plan, name, marks):
    """Its fills, and its profit worked out from cash alone, with what is open sold at the mark."""
    fills, cash, rate = [], 0.0, rng.choice([0.0, 0.001])
    for symbol, side, legs in plan:
        if rng.random() < 0.15:
            continue
        size, held = rng.uniform(0.3, 3), 0.0
        for time, change in legs:
            quantity = -held if change is None else side * size * change
            price, funding = rng.uniform(90, 110), rng.choice([0.0, rng.uniform(-0.2, 0.2)])
            fee, held = abs(quantity) * price * rate, held + quantity
            action = "buy" if quantity > 0 else "sell"
            fills.append((time + rng.randrange(9000), name(symbol), action, price, abs(quantity), fee, funding))
            cash -= quantity * price + fee + funding
        cash += held * marks[symbol] - abs(held) * marks[symbol] * rate
    return statement(sorted(fills)), cash


@pytest.mark.parametrize("seed", range(12))
def test_the_parts_add_up_to_the_difference_in_cash(seed):
    rng, plan, marks = random.Random(seed), [], {"BTC/USDT": 104.0, "ETH/USDT": 93.0}
    for symbol in marks:
        for number in range(12):
            changes = [1, *rng.choices([0.5, -0.25], k=rng.randrange(4)), *([None] if number < 11 or seed % 2 else [])]
            legs = [(T + (10 * number + at) * HOUR, change) for at, change in enumerate(changes)]
            plan.append((symbol, rng.choice([1, -1]), legs))
    (paper, paper_cash), (real, real_cash) = (
        account(rng, plan, name, marks) for name in (str, lambda symbol: symbol.replace("/", ""))
    )
    pairs = line_up(reference(real_trades(paper, marks.get), marks), RealSide("real", real, T, T + 999 * HOUR)).pairs
    parts = total_parts(pairs, list(map(split_gap, pairs)))
    assert math.fsum(parts.values()) == pytest.approx(real_cash - paper_cash, abs=1e-8)
    assert parts["unexplained"] == 0
    assert all(abs(ours.entry_time - theirs.entry_time) < MINUTE for ours, theirs in pairs if ours and theirs)
    unpaired = [(pair.either.symbol, pair.either.entry_time // HOUR) for pair in pairs if not all(pair)]
    assert len(unpaired) == len(set(unpaired))


@pytest.mark.parametrize(
    ("real", "quantities"),
    [
        ([trade(1.01)], [None, 1]),  # the second of two in a row
        ([trade(0.4, 0.6)], [1, None]),  # late
        ([trade(side=-1)], [None, None, 1]),
        ([trade(hours=0.5, quantity=0.4), trade(quantity=0.6)], [1, None]),  # a row for each lot
        ([trade(hours=0.5, quantity=0.25, entry_time=None), trade(quantity=0.75, entry_time=None)], [1, None]),
        ([trade(hours=0.2), trade(0.5, 0.2, quantity=2)], [1, None, 2]),  # opened again
    ],
)
def test_which_trades_pair(real, quantities):
    pairs = sorted(pair_trades([trade(), trade(1)], real, 5 * MINUTE), key=lambda pair: not pair.reference)
    assert [pair.real and pair.real.quantity for pair in pairs] == quantities


OURS = ("BTC/USDT", "ETH/USDT:USDT", "ETH/BTC", "PEPE", "1INCH-USD", "base:0x4a10000")


@pytest.mark.parametrize(
    ("names", "found"),
    [
        (
            "BTCUSDT btc BTC-PERP BTC-USDT-SWAP BINANCE:BTCUSDT.P XBTUSD XXBTZUSD PF_XBTUSD BTCUSD.m BTC/USDC:USDC",
            (0, 1),
        ),
        ("ETHUSDT ETH WETH ETHUSDm ETH_USDT", (1, 1)),
        ("ETHBTC eth-btc", (2, 1)),
        ("1000PEPEUSDT kPEPE PEPE1000USDT", (3, 1000)),
        ("1INCHUSDT", (4, 1)),
        ("0x4A10000", (5, 1)),
        ("BTCEUR SOLUSDT BTCDOMUSDT INCH", None),
    ],
)
def test_symbols_match_however_they_are_spelt(names, found):
    expected = found and (OURS[found[0]], found[1])
    assert {name: own_symbol(name, OURS, {}, {}) for name in names.split()} == dict.fromkeys(names.split(), expected)


def round_trip(hour, symbol="BTCUSDT", price=100.0, quantity=1.0):
    times = T + hour * HOUR, T + (hour + 1) * HOUR
    return [
        (times[0], symbol, "buy", price, quantity, 0.0, 0.0),
        (times[1], symbol, "sell", 1.1 * price, quantity, 0.0, 0.0),
    ]


def codes(lined_up):
    return [each.code for each in lined_up.warnings]


def test_a_contract_of_a_thousand_coins_is_no_slippage():
    real = RealSide("real", statement(round_trip(0, "1000BTCUSDT", 100_000, 0.001)))
    assert known(line_up(reference([trade()]), real).pairs[0]) == {}


def test_only_the_time_that_both_cover_counts():
    paper, real = reference([trade(0), trade(10), trade(20)]), statement(round_trip(10))
    short, whole = line_up(paper, RealSide("real", real)), line_up(paper, RealSide("real", real, T, T + 30 * HOUR))
    assert (len(short.pairs), codes(short)) == (1, ["trades_after_last_fill"])
    assert (len(whole.pairs), codes(whole)) == (3, [])
    with pytest.raises(NotEnoughDataError, match="no trades to compare"):
        line_up(paper, RealSide("real", statement(round_trip(-50))))


def test_a_table_of_closed_trades_does_not_miss_what_is_still_open():
    row = {"symbol": "ETH", "entry_time": T, "exit_time": T + 5 * HOUR, "pnl": 10}
    paper = reference([trade(0, 5, symbol="ETH"), trade(1), trade(3, 9)])
    pairs = line_up(paper, RealSide("real", ResultReader().contents(pl.DataFrame([row])).chosen)).pairs
    assert [pair.reference for pair in pairs] == paper.trades[:2]


def test_a_file_on_another_clock_is_pointed_out():
    hours = [0, 7, 20, 31, 45, 70]
    real = statement([fill for hour in hours for fill in round_trip(hour + 3)])
    (warning, *_) = line_up(reference(list(map(trade, hours))), RealSide("real", real)).warnings
    assert (warning.code, "+3 h" in warning) == ("clock_offset", True)


def test_trades_that_only_come_nearer_on_another_clock_are_not():
    days = range(0, 144, 24)
    hours = [day + 9 + off for day, off in zip(days, (-2, 1, 2, -1, 2, -2), strict=True)]
    real = statement([fill for hour in hours for fill in round_trip(hour)])
    warnings = line_up(reference(list(map(trade, days))), RealSide("real", real)).warnings
    assert "clock_offset" not in [warning.code for warning in warnings]


def test_an_unknown_symbol_needs_the_same_prices_or_an_alias():
    assert len(line_up(reference([trade()]), RealSide("real", statement(round_trip(0, "COIN")))).paired) == 1
    real = statement(round_trip(0, "COIN", price=95.0))
    with pytest.raises(InputError, match="--alias COIN=BTC/USDT"):
        line_up(reference([trade()]), RealSide("real", real))
    assert len(line_up(reference([trade()]), RealSide("real", real, aliases={"coin": "btc"})).paired) == 1


@pytest.mark.parametrize(("pnl", "fees"), [(9.79, 0.21), (10.0, None)])
def test_a_profit_shows_the_fees_only_if_it_is_after_them(pnl, fees):
    row = {"symbol": "BTC", "entry_time": "2025-01-01", "exit_time": "2025-01-02", "pnl": pnl, "quantity": 1}
    frame = pl.DataFrame([row | {"entry_price": 100, "exit_price": 110}])
    (found,) = real_trades(ResultReader().contents(frame).chosen)
    assert (found.fees, found.funding) == (fees and pytest.approx(fees), None)


def measured(count, extra_bps, noise_bps=0.0, seed=0, at_market=200.0):
    """The paper trades were charged 5 bps at market, and the real ones lose `extra_bps` more on each side."""
    rng, pairs = random.Random(seed), []
    for hour in range(count):
        ours = trade(hour, exit_=100, fees=0.2, slippage=at_market * 0.0005, at_market=at_market)
        size, lost = rng.lognormvariate(0, 0.5), rng.gauss(extra_bps, noise_bps) / 100
        pairs.append(TradePair(ours, trade(hour, quantity=size, entry=100 + lost, exit_=100 - lost, fees=0.15 * size)))
    return measure_costs(pairs, MINUTE, {}, {})


def test_costs_are_measured_on_what_a_backtest_would_charge_them():
    ((everywhere,), (entries_only,)) = measured(20, 4), measured(20, 4, at_market=100.0)
    assert (everywhere.fee.assumed_bps, everywhere.fee.adopt_bps, everywhere.slippage.adopt_bps) == (10, 7.5, 9)
    assert entries_only.slippage.adopt_bps == 13


def test_too_few_fills_give_no_interval_and_nothing_to_adopt():
    (few,) = measured(14, 4)
    assert (few.slippage.low_bps, costs_to_adopt([few])) == (None, {})


def test_lucky_fills_lower_a_cost_only_as_far_as_they_prove():
    slippages = [measured(20, *terms)[0].slippage for terms in ((-6, 30), (-3, 1), (-20, 1))]
    assert slippages[0].measured_bps < 5 == slippages[0].adopt_bps
    assert slippages[1].measured_bps < slippages[1].adopt_bps == round(slippages[1].high_bps, 2)
    assert slippages[2].adopt_bps == 0


def test_the_interval_holds_the_true_slippage():
    found = [measured(15, 3, 10, seed)[0].slippage for seed in range(1000)]
    assert 930 <= sum(each.low_bps < 8 < each.high_bps for each in found) <= 975


@pytest.mark.parametrize(
    ("name", "own"), [("AVAX/USDT", "AVAX"), ("AVAX/USDT:USDT", "AVAX-PERP"), ("AVAXUSDT.P", "AVAX-PERP")]
)
def test_a_coins_spot_and_perp_are_told_apart(name, own):
    assert own_symbol(name, ["AVAX", "AVAX-PERP"], {}, {}) == (own, 1)
