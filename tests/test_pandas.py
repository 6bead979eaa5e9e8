"""Every public entry that takes data gives the same result for a pandas frame as for a Polars one."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import edgeproof as ep
from edgeproof.cli.init import STARTERS
from edgeproof.market.clock import TIME_TYPE
from tests.validation import momentum


def naive(frame):
    return frame.assign(**{name: frame[name].dt.tz_localize(None) for name in frame.select_dtypes("datetimetz")})


def zoned(frame):
    return frame.assign(**{name: frame[name].dt.tz_convert("Asia/Tokyo") for name in frame.select_dtypes("datetimetz")})


def indexed(frame, name):
    """By its first column of times, if it has one."""
    times = frame.select_dtypes(["datetime", "datetimetz"]).columns
    return frame.set_index(times[0]).rename_axis(name if times[0] == "time" else times[0]) if len(times) else frame


FORMS = {
    "naive column": naive,
    "zoned column, capitals": lambda frame: zoned(frame).rename(columns=str.title),
    "naive unnamed index": lambda frame: indexed(naive(frame), None),
    "zoned index named Date, capitals": lambda frame: indexed(zoned(frame), "Date").rename(columns=str.upper),
    "nullable types": lambda frame: frame.convert_dtypes(),
    "Arrow types": lambda frame: frame.convert_dtypes(dtype_backend="pyarrow"),
    "categories, backwards": lambda frame: frame.astype(dict.fromkeys(frame.select_dtypes("str"), "category"))[::-1],
}


@pytest.fixture(params=FORMS)
def form(request):
    return lambda frame: FORMS[request.param](frame.to_pandas())


def same(frame):
    return frame


def assert_same_run(ours, theirs):
    assert len(theirs.trades)
    assert_frame_equal(ours.equity, theirs.equity)
    assert ours.trades["pnl"].to_list() == theirs.trades["pnl"].to_list()


CANDLES = momentum.candles(40)
BARE = CANDLES.drop("symbol")
FUNDING = CANDLES.gather_every(3).select("time", "symbol", rate=0.0001 * (pl.col("close") / 100))
HISTORY = ep.simulate_history(20, coins=3, perps=2, pools=6)
LAUNCHES = ep.simulate_launches(0.5, launches_per_hour=20)


def history(form):
    tables = {name: getattr(HISTORY, name).cast({"time": TIME_TYPE}) for name in ("funding", "pools")}
    perps = [ep.Candles(each).to_frame().with_columns(symbol=pl.lit(coin)) for coin, each in HISTORY.perp.items()]
    return {
        "spot": {f"{coin}/USDT": form(ep.Candles(each).to_frame()) for coin, each in HISTORY.spot.items()},
        "perp": form(pl.concat(perps)),
        **{name: form(frame) for name, frame in tables.items()},
    }


@pytest.fixture(scope="module")
def run():
    return ep.backtest(momentum.rules, CANDLES, params=momentum.PARAMS, funding=FUNDING)


def test_candles_and_funding(form, run):
    assert_frame_equal(ep.read_candles(form(CANDLES)).to_frame(), ep.read_candles(CANDLES).to_frame())
    assert run.trades["funding_usd"].abs().sum()
    for data in form(CANDLES), {"AAA": form(BARE)}, [form(CANDLES.head(99)), form(CANDLES.slice(99))]:
        assert_same_run(ep.Backtest(momentum.rules, data, params=momentum.PARAMS, funding=form(FUNDING)).run(), run)


def test_an_index_of_symbol_and_time_or_of_periods(run):
    frame = naive(CANDLES.to_pandas())
    for data in frame.set_index(["symbol", "time"]), frame.set_index("time").to_period("h").rename_axis(None):
        assert_same_run(ep.backtest(momentum.rules, data, params=momentum.PARAMS, funding=FUNDING), run)


def test_funding_as_a_series_serves_one_symbol(run):
    rates = FUNDING.to_pandas().set_index("time")["rate"].rename(None)
    assert_same_run(ep.backtest(momentum.rules, CANDLES, params=momentum.PARAMS, funding=rates), run)
    with pytest.raises(ep.InputError, match="no 'symbol' column"):
        ep.backtest(momentum.rules, {"A": BARE, "B": BARE}, funding=rates)


def test_the_verdicts():
    def answers(form):
        data, terms = form(CANDLES), {"funding": form(FUNDING)}
        momentum.seal(home := form.__name__, "2025-01-20")
        return [
            ep.sweep(momentum.rules, data, {"follow": [False, True]}, workers=1, **terms).comparison,
            ep.gate(momentum.rules, [], data, params=momentum.PARAMS, window_days=7, **terms).fixes[0].whole_period,
            ep.confirm(momentum.rules, None, data, params=momentum.PARAMS, home=home, **terms),
        ]

    def from_pandas(frame):
        return FORMS["zoned index named Date, capitals"](frame.to_pandas())

    assert answers(from_pandas) == answers(same)


@pytest.mark.parametrize(
    "rules",
    [
        {"kind": "dca"},
        {"kind": "carry", "lookback_hours": 8, "entry_apr_pct": 3},
        {"kind": "lp", "payback_days": 365, "min_tvl_usd": 1e4},
    ],
    ids=lambda rules: rules["kind"],
)
def test_engines(form, rules):
    assert_same_run(*(ep.backtest(rules, data, cash=1e5) for data in (history(form), HISTORY)))


def test_engines_take_polars_and_gas_and_can_be_swept():
    gas = pd.DataFrame({"Chain": HISTORY.pools["chain"].unique(), "Gas USD": 7.0})
    assert "$7 on" in " ".join(ep.backtest({"kind": "yield"}, history(same) | {"gas": gas}, cash=1e5).warnings)
    sweeps = [ep.sweep({"kind": "dca"}, data, {"period_days": [1, 3]}, workers=1) for data in (history(same), HISTORY)]
    assert sweeps[0].ranking.rows == sweeps[1].ranking.rows


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (BARE, "may also give frames"),
        ({"BTC": BARE}, "unknown part 'BTC'"),
        ({"perp": {"BTC": BARE}}, "needs 'spot'"),
        ({"spot": BARE}, "have no symbol"),
        ({"spot": {"BTC": BARE, "BTCUSDT": BARE}}, "two series of BTC"),
        ({"spot": {"BTC": BARE}}, "unknown coin 'ETH'"),
        ({"spot": {"BTC": BARE.gather_every(4)}}, "hourly or finer"),
    ],
)
def test_a_history_that_is_wrong_says_why(data, message):
    with pytest.raises(ep.InputError, match=message):
        ep.backtest({"kind": "dca"}, data)


def test_snapshots(form):
    rules = STARTERS / "rules.toml"
    assert_same_run(ep.backtest(rules, form(LAUNCHES)), run := ep.backtest(rules, LAUNCHES))
    token, time = run.trades.select("symbol", "entry_time").row(0)
    assert ep.explain(rules, form(LAUNCHES), token, pd.Timestamp(time)) == ep.explain(rules, LAUNCHES, token, time)


def test_curves_and_trades(form, run):
    trades = run.trades.select(
        "symbol", "side", "entry_time", "exit_time", "entry_price", "exit_price", "quantity", "pnl"
    )
    for options in lambda form: {"data": form(CANDLES), "cash": 1000}, lambda form: {"equity": form(run.equity)}:
        assert_same_run(*(ep.read_run(each(trades), **options(each)) for each in (form, same)))
    assert ep.compare("cash", form(run.equity)) == ep.compare("cash", run.equity)
    assert ep.compare(form(run.equity), [form(trades)], cash=1000) == ep.compare(run.equity, [trades], cash=1000)


def test_a_series_is_a_curve(run):
    series = zoned(run.equity.to_pandas()).set_index("time")["equity"].rename("Anything").rename_axis(None)
    assert ep.compare("cash", series) == ep.compare("cash", run.equity)
    assert ep.read_run(series).return_pct == ep.read_run(run.equity).return_pct


def test_series_are_signals():
    frame = CANDLES.to_pandas().set_index("time")
    up = frame["close"] > frame["open"]
    expected = ep.backtest(ep.Signals(np.asarray(up), ~np.asarray(up)), CANDLES)
    assert_same_run(ep.backtest(ep.Signals(up.astype("boolean"), ~up), frame), expected)

    @ep.array_strategy
    def rising(candles):
        frame = candles.to_pandas()
        return ep.Signals(frame["close"] > frame["open"], frame["close"] <= frame["open"])

    assert_same_run(ep.backtest(rising, frame), expected)
    # The candles are put in order, so these signals would fall on the wrong ones.
    with pytest.raises(ep.InputError, match="sort_index"):
        ep.backtest(ep.Signals(up[::-1], ~up[::-1]), frame[::-1])
