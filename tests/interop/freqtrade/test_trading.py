"""How a freqtrade strategy is traded: beside real freqtrade, under our fills, and forward."""

from datetime import UTC, datetime, timedelta
from functools import cache

import polars as pl
import pytest

import edgeproof as ep
from edgeproof.agents.live.paper.stepper import Saved, Stepper
from edgeproof.errors import InputError
from edgeproof.execution.forward import dump, load
from edgeproof.market.clock import HOUR, NEVER
from edgeproof.strategies.loading import load_strategy
from tests.interop.freqtrade import parity, real, user_data

WITH_CALLBACKS = ("Careful", "AveragesBothWays")
START = datetime(2025, 1, 1, tzinfo=UTC)


@cache
def coins():
    """Simulated, with prices on an exchange's steps."""
    made = {coin: ep.simulate_candles(14, seed=at, interval="1h") for at, coin in enumerate(("SOL", "BTC", "ETH"))}
    return {
        coin: ep.read_candles(each.to_frame().with_columns(pl.col(pl.Float64).round(2))) for coin, each in made.items()
    }


def run_of(name, data=None, **options):
    strategy, config = parity.job(name, coins(), ".")
    return ep.backtest(strategy, data or coins(), config=config, check_look_ahead=False, **options)


def test_real_freqtrade_makes_the_same_trades():
    names = ("Trails", "LateTrails", "Informed", "Careful", "Watchful", "AveragesBothWays", "Reckless")
    found = dict(zip(names, parity.agreements(names, coins(), "."), strict=True))
    for name, each in found.items():
        assert each.equal == each.trades > 5, name
        assert each.equity == pytest.approx(each.real_equity, rel=1e-3), name
    reasons = {reason for each in found.values() for reason in each.reasons}
    assert reasons >= {"roi", "stop_loss", "trailing_stop_loss", "exit_signal", "liquidation", "force_exit", "hot"}


# A long is entered at the second candle's open of 100.
ONE_TRADE = """
    startup_candle_count = 0
    minimal_roi = {}

    def populate_entry_trend(self, frame, metadata):
        return frame.assign(enter_long=frame["volume"] == 2)

    def populate_exit_trend(self, frame, metadata):
        return frame.assign(exit_long=frame["volume"] == 3)
"""
FLAT = (100, 100.5, 99.5, 100)


def one_trade(settings, candles):
    rows = [(*FLAT, 2), *((*each, 1)[:5] for each in candles), *[(*[candles[-1][3]] * 4, 1)] * 2]
    frame = pl.DataFrame(rows, dict.fromkeys(("open", "high", "low", "close", "volume"), pl.Float64), orient="row")
    frame = frame.with_columns(time=pl.Series([START + timedelta(hours=at) for at in range(len(rows))]))
    body = ONE_TRADE + "".join(f"    {line}\n" for line in settings.splitlines())
    data = {"BTC/USDT": ep.read_candles(frame)}
    return user_data.strategy(body), data, real.write_config("config.json", data)


def traded(settings, candles, **options):
    strategy, data, config = one_trade(settings, candles)
    options = {"fee_bps": 0, "slippage_bps": 0, "price_step": 0.01, "check_look_ahead": False} | options
    return ep.backtest(strategy, data, config=config, **options)


def ending(run):
    ((left, price, reason),) = run.trades.select("exit_time", "exit_price", "reason").rows()
    return left and (left - START) // timedelta(hours=1), price and round(price, 2), reason


ROI, TRAIL = 'minimal_roi = {"0": 0.03}', "trailing_stop = True"
VETO = "def confirm_trade_exit(self, current_time, **_): return current_time.hour > 2"


@pytest.mark.parametrize(
    ("settings", "candles", "strict", "hopeful"),
    [
        (ROI, [(100, 104, 99, 101)], (1, 103, "roi"), (1, 103, "roi")),
        (ROI, [(100, 104, 94, 101)], (1, 95, "stop_loss"), (1, 95, "stop_loss")),
        ("", [FLAT, (90, 96, 89, 91)], (2, 90, "stop_loss"), (2, 95, "stop_loss")),
        (ROI, [FLAT, (105, 106, 104, 105)], (2, 103, "roi"), (2, 104, "roi")),
        (TRAIL, [FLAT, (100, 110, 99, 101)], (3, 101, "trailing_stop_loss"), (2, 104.5, "trailing_stop_loss")),
        (f"{ROI}\n{TRAIL}", [FLAT, (100, 104, 95.2, 99)], (2, 95.48, "trailing_stop_loss"), (2, 103, "roi")),
        ('minimal_roi = {"120": -1}', [FLAT, FLAT, (98, 99, 97, 97)], (3, 98, "roi"), (3, 98, "roi")),
        ("", [(*FLAT, 3), (99, 99, 90, 91)], (2, 99, "exit_signal"), (2, 99, "exit_signal")),
        ("exit_profit_only = True", [(*FLAT, 3), (101, 102, 99, 99)], (None, None, "open"), (2, 101, "exit_signal")),
        (
            f"{ROI}\nignore_roi_if_entry_signal = True",
            [(100, 104, 99, 101)],
            (None, None, "open"),
            (3, 101, "force_exit"),
        ),
        (VETO, [FLAT, (100, 100, 92, 93)], (3, 93, "stop_loss"), (3, 93, "stop_loss")),
        (
            "use_custom_stoploss = True\ndef custom_stoploss(self, **_): return -0.01",
            [(100, 100, 98, 98)],
            (1, 99, "trailing_stop_loss"),
            (1, 99, "trailing_stop_loss"),
        ),
        (
            "def custom_exit(self, trade, **_): return trade.max_rate > 103 and 'peak'",
            [FLAT, (100, 104, 99, 102)],
            (3, 102, "peak"),
            (2, 100, "peak"),
        ),
    ],
)
def test_an_exit_under_each_kind_of_fills(settings, candles, strict, hopeful):
    assert ending(traded(settings, candles)) == strict
    assert ending(traded(settings, candles, fills="freqtrade")) == hopeful


def test_a_run_gives_both_returns_and_the_exits_that_differ():
    candles = [FLAT, (100, 120, 99, 101)]
    strict, hopeful = (traded(TRAIL, candles, fills=fills, slippage_bps=20) for fills in ("strict", "freqtrade"))
    assert ending(hopeful)[1] == 114
    for run in (strict, hopeful):
        assert run.figures["strict_fills_return_pct"] == strict.return_pct
        assert run.figures["freqtrade_fills_return_pct"] == hopeful.return_pct
        assert run.tables["differing_exits"].rows["freqtrade_return_pct"].to_list() == [pytest.approx(14)]
        codes = {each.code for each in run.warnings}
        assert "fills_disagree" in codes
        assert ("freqtrade_fills" in codes) == (run is hopeful)


@pytest.mark.parametrize(
    ("call", "name"),
    [
        ("trade.adjust_stop_loss(1, 1)", "Trade.adjust_stop_loss"),
        ("trade.orders[0].to_json('buy')", "Order.to_json"),
        ("self.wallets.get_all_positions()", "Wallets.get_all_positions"),
        ("self.dp._exchange.markets", "self.dp._exchange"),
        ("self.dp.ticker('BTC/USDT')", "self.dp.ticker"),
        ("self.dp.market('BTC/USDT').get('limits')", "limits"),
        ("Trade.get_trades([])", "Trade.get_trades"),
        ("self.stoploss = -0.2", "to change stoploss"),
    ],
)
def test_what_is_not_supported_is_refused_even_if_the_strategy_catches_that(call, name):
    with pytest.raises(InputError, match=name):
        traded(f"def custom_exit(self, trade, **_):\n try: {call}\n except: pass", [FLAT])


def test_overwritten_prices_are_never_traded_at():
    body = f"{ROI}\ndef more(self, frame, _): return frame.assign(open=frame['open'] - 1, high=frame['high'] + 9)"
    run = traded(body, [FLAT])
    assert ending(run) == (None, None, "open")
    assert "prices_overwritten" in [each.code for each in run.warnings]
    assert "freqtrade_fills_return_pct" not in run.figures
    with pytest.raises(InputError, match="overwrites its candles' open, high"):
        traded(body, [FLAT], fills="freqtrade")


def test_a_callback_that_fails_is_counted_and_gives_no_answer():
    run = traded("def confirm_trade_entry(self, **_): return 1 / 0", [FLAT])
    assert len(run.trades) == 1
    assert "ZeroDivisionError" in next(each for each in run.warnings if each.code == "callback_errors")


def test_an_interrupt_in_a_callback_ends_the_run():
    with pytest.raises(KeyboardInterrupt):
        traded("def custom_exit(self, **_): raise KeyboardInterrupt", [FLAT])


def test_other_strategies_cannot_have_freqtrades_fills():
    with pytest.raises(InputError, match="not a freqtrade strategy"):
        ep.backtest(ep.strategy(lambda market: None), coins()["BTC"], fills="freqtrade")


@pytest.mark.parametrize("fills", ["strict", "freqtrade"])
@pytest.mark.parametrize("name", WITH_CALLBACKS)
def test_skipping_changes_nothing_and_the_pnl_adds_up(name, fills):
    run = run_of(name, fills=fills)
    assert run.trades.equals(run_of(name, fills=fills, skip=False, on_event=lambda event: None).trades)
    assert run.trades["pnl"].sum() == pytest.approx(run.final_equity - run.cash)
    assert "callback_errors" not in [each.code for each in run.warnings]


@pytest.mark.parametrize("name", WITH_CALLBACKS)
def test_changing_the_future_changes_nothing_in_the_past(name):
    whole = run_of(name)
    for cut in (120, 171, 222):
        # The first changed candle keeps its open, and ends elsewhere.
        row, prices = pl.int_range(pl.len()), pl.col("open", "high", "low", "close")
        altered = {
            coin: ep.read_candles(
                each.to_frame()
                .with_columns(prices * pl.when(row > cut).then(1.1).otherwise(1))
                .with_columns(pl.col("high") * pl.when(row == cut).then(1.2).otherwise(1))
            )
            for coin, each in coins().items()
        }
        other, known = run_of(name, altered), coins()["BTC"].to_frame()["time"][cut]
        assert other.equity.filter(pl.col("time") <= known).equals(whole.equity.filter(pl.col("time") <= known))
        orders = (pl.col("time") <= known) & pl.col("action").is_in(["long", "short", "rejected"])
        assert other.decisions.filter(orders).equals(whole.decisions.filter(orders))
        assert not other.equity.equals(whole.equity)


class OnlyBitcoin:
    def __init__(self):
        self.entries = []

    def veto(self, entry):
        self.entries.append(entry)
        return None if entry.symbol == "BTC/USDT" else "not bitcoin"

    def warnings(self):
        return []


@pytest.mark.parametrize("fills", ["strict", "freqtrade"])
def test_an_entry_filter_sees_the_last_close_and_can_veto(fills):
    only = OnlyBitcoin()
    run = run_of("Dips", fills=fills, entry_gate=only)
    assert set(run.trades["symbol"]) == {"BTC/USDT"}
    assert len(only.entries) == len(run.trades) + run.funnel["vetoed"] + run.funnel.get("pending", 0)
    bitcoin = coins()["BTC"]
    closes = dict(zip(bitcoin.time.astype("int64") + HOUR, bitcoin.close, strict=True))
    assert all(each.price == closes[each.time] for each in only.entries if each.symbol == "BTC/USDT")


def test_an_exit_signal_is_kept_while_a_live_order_waits():
    strategy, data, config = one_trade("", [(*FLAT, 3), FLAT, FLAT])
    stepper = Stepper(load_strategy(strategy, config), data, {"check_look_ahead": False}, Saved(1000.0), None)
    closed = [trade for time in stepper.times(NEVER) for trade in stepper.step(time, True, time + 1).closed]
    assert [((each.exit_time - each.entry_time) // HOUR, each.reason) for each in closed] == [(2, "exit_signal")]


def forward(strategy, data, steps_at_once):
    """The equity at each step, with a restart after every few."""
    saved, equity = Saved(1000.0), {}
    last = max(int(each.time[-1].astype("int64")) for each in data.values()) + HOUR
    while saved.time != last:
        stepper = Stepper(strategy, data, {"check_look_ahead": False}, saved, None)
        for _, time in zip(range(steps_at_once), stepper.times(NEVER), strict=False):
            equity[time] = stepper.step(time, True, None).equity
        saved = load(Saved, dump(stepper.save()))
    return [each for each in equity.values() if each is not None]


@pytest.mark.parametrize("name", [*WITH_CALLBACKS, "Trails"])
def test_restarts_change_nothing(name):
    equity = run_of(name).equity["equity"].to_list()
    assert forward(load_strategy(*parity.job(name, coins(), ".")), coins(), 23)[-len(equity) :] == pytest.approx(equity)


def test_state_that_cannot_be_saved_is_refused_by_name():
    body = "def custom_exit(self, trade, **_): self.kept = {'last': trade}"
    with pytest.raises(InputError, match=r"self\.kept"):
        forward(load_strategy(user_data.strategy(body), user_data.config()), user_data.candles(), 500)
