"""When a strategy is asked, and what it can see then."""

import pytest

import edgeproof as ep
from tests.strategies.signals.helpers import FREE, at, counts, from_closes, minute, only_trade, table

DAY = 24 * 60
RISING = list(range(100, 120))


def watch(data, look=lambda market: market.price, *, every=None, signal=None, **options):
    """What `look` saw at each minute at which the strategy was asked, and the run."""
    seen = {}

    @ep.strategy(every=every)
    def watcher(market):
        seen[minute(market.time)] = look(market)
        return signal

    return seen, ep.backtest(watcher, data, **FREE | options)


def test_a_candle_is_known_at_its_close():
    seen, run = watch(from_closes([100, 101, 102]))
    assert seen == {1: 100, 2: 101, 3: 102}
    assert list(map(minute, run.equity["time"])) == [1, 2, 3]


@pytest.mark.parametrize(
    ("first", "missing", "asked"),
    [
        (0, [], {5: 104, 10: 109, 15: 114, 20: 119}),
        (3, [], {5: 101, 10: 106, 15: 111, 20: 116}),
        (0, [7, 8, 9], {5: 104, 10: 106, 15: 114, 20: 119}),
        (0, [5, 6, 7, 8, 9], {5: 104, 15: 114, 20: 119}),
    ],
)
@pytest.mark.parametrize("skip", [True, False])
def test_it_is_asked_at_each_multiple_with_a_new_candle(first, missing, asked, skip):
    closes = [None if row in missing else price for row, price in enumerate(RISING)]
    seen, run = watch(from_closes(closes, first=first), every="5m", skip=skip)
    assert seen == asked
    assert len(run.equity) == 20 - len(missing)
    assert run.coverage_pct == pytest.approx(100 - 5 * len(missing))


@pytest.mark.parametrize("terms", [{"minutes": 2}, {"entry": 97}], ids=["exit", "cancellation"])
def test_it_is_next_asked_once_the_candle_of_an_exit_or_cancellation_has_closed(terms):
    signal = ep.long(stop_loss=90, take_profit=110, **terms)
    seen, _ = watch(from_closes([100] * 8), signal=signal, order_timeout_minutes=2)
    assert list(seen) == [1, 4, 7]


def test_longer_candles_leave_out_the_forming_one_and_a_partial_first_one():
    seen, run = watch(from_closes(RISING[:13], first=3), lambda market: market.candles("5m", 1).close[0])
    assert seen == {**dict.fromkeys(range(10, 15), 106), 15: 111, 16: 111}
    assert counts(run) == {"asked": 13, "warming_up": 6, "waited": 7}


def test_a_longer_candle_that_ends_in_a_gap_is_known_at_its_own_close():
    data = from_closes([*RISING[:7], None, None, None, 200])
    seen, _ = watch(data, lambda market: market.candles("5m", 1).close[0])
    assert seen == {5: 104, 6: 104, 7: 104, 11: 106}


def test_what_is_seen_in_a_gap_does_not_tell_whether_the_symbol_will_trade_again():
    def seen_at_ten(later):
        seen = []

        @ep.strategy(every="5m")
        def watcher(market):
            if (market.symbol, market.time) == ("A", at(10)):
                seen.append(market.candles("5m", 1).close[0])

        ep.backtest(watcher, [from_closes([*RISING[:7], *[None] * 5, later]), from_closes(RISING, symbol="B")])
        return seen

    assert seen_at_ten(None) == seen_at_ten(150)


def test_weeks_start_on_monday():
    from_friday = from_closes(RISING, first=-3 * DAY, step=DAY)
    seen, _ = watch(from_friday, lambda market: market.candles("1w", 1).open[0], every="1w")
    assert seen == {7 * DAY: 103, 14 * DAY: 110}


def test_a_strategy_cannot_write_to_its_candles():
    with pytest.raises(ep.StrategyError, match="read-only"):
        watch(table("100"), lambda market: market.candles("1m", 1).close.fill(1))


def test_a_strategy_that_never_warms_up_is_told_how_much_it_needs():
    with pytest.raises(ep.InputError, match=r"needs 50 closed 5m candles, and there were 4"):
        watch(from_closes(RISING), lambda market: market.candles("5m", 50))


@pytest.mark.parametrize("on_error", ["stop", "continue"])
@pytest.mark.parametrize(("interval", "problem"), [("1m", "finer than"), ("7m", "cannot be built")])
def test_an_interval_that_the_data_cannot_give_is_refused(interval, problem, on_error):
    data = from_closes(RISING, step=5)
    with pytest.raises(ep.InputError, match=problem):
        watch(data, every=interval, on_error=on_error)
    with pytest.raises(ep.InputError, match=problem):
        watch(data, lambda market: market.candles(interval, 1), on_error=on_error)


def test_start_is_included_end_is_not_and_earlier_data_is_warm_up():
    seen, run = watch(from_closes(RISING), lambda m: m.candles("1m", 5).close[0], start=at(5), end=at(8))
    assert seen == {5: 100, 6: 101, 7: 102}
    assert list(map(minute, run.equity["time"])) == [6, 7, 8]
    assert (run.start, run.end, run.coverage_pct) == (at(5), at(8), 100)


def test_the_first_candle_of_the_period_can_be_traded_and_none_after_its_end():
    signal = ep.long(stop_loss=50, take_profit=200)
    _, run = watch(from_closes(RISING), signal=signal, start=at(5), end=at(8))
    assert (only_trade(run)["entry_time"], run.final_equity) == (at(5), pytest.approx(1000 * 107 / 105))


@pytest.mark.parametrize(
    ("period", "first", "last"),
    [({}, 17, 20), ({"end": at(10 * DAY)}, 7, 10), ({"start": "2025-01-08"}, 2, 5)],
)
def test_days_count_on_from_the_start_or_else_back_from_the_end(period, first, last):
    _, run = watch(from_closes(RISING, step=DAY), days=3, **period)
    assert (run.start, run.end) == (at(first * DAY), at(last * DAY))


def test_a_period_is_the_same_whether_given_by_its_end_or_by_its_days():
    data = from_closes(RISING, step=DAY)
    assert watch(data, start=at(DAY), days=3)[0] == watch(data, start=at(DAY), end=at(4 * DAY))[0]


@pytest.mark.parametrize(
    "period",
    [{"start": at(20)}, {"end": at(0)}, {"start": at(3), "end": at(2)}, {"start": at(6), "end": at(9)}],
)
def test_an_empty_period_is_refused(period):
    with pytest.raises(ep.InputError, match="is empty"):
        watch(from_closes([*RISING[:5], *[None] * 5, *RISING[:10]]), **period)


@pytest.mark.parametrize("period", [{"start": at(-20)}, {"end": at(40)}])
def test_a_period_longer_than_the_data_lowers_coverage(period):
    _, run = watch(from_closes(RISING), **period)
    assert run.coverage_pct == 50
    assert any("50.0%" in warning for warning in run.warnings)


def test_coverage_counts_every_symbol():
    _, run = watch([from_closes(RISING), from_closes(RISING[:10], first=10, symbol="B")])
    assert run.coverage_pct == 75


def test_an_array_signal_is_decided_at_its_close_and_filled_at_the_next_open():
    @ep.array_strategy(take_profit_pct=50, stop_loss_pct=50)
    def once(candles):
        return candles.close == 103

    run = ep.backtest(once, from_closes(RISING), **FREE)
    assert run.trades["entry_time", "entry_price"].rows() == [(at(4), 104)]
    assert counts(run) == {"asked": 4, "waited": 3, "traded": 1}


@pytest.mark.parametrize("skip", [True, False])
def test_an_array_signal_on_a_longer_candle_is_given_once(skip):
    @ep.array_strategy(take_profit_pct=50, stop_loss_pct=50, minutes=1, every="5m")
    def once(candles):
        return candles.close == 104

    data = [from_closes(RISING[:8]), from_closes([50] * 20, symbol="B")]
    run = ep.backtest(once, data, skip=skip)
    assert list(map(minute, run.decisions["time"])) == [5]
