"""What a listener is told."""

import pytest

from tests.strategies.signals.helpers import LONG, both_sides, minute

PLAIN = {"stop_loss": 90, "take_profit": 120}


def heard(side, terms, candles, **options):
    events = []
    side.play(terms, candles, on_event=events.append, **options)
    return [event for event in events if event.type != "progress"]


@pytest.mark.parametrize(
    ("terms", "story"),
    [
        (PLAIN | {"minutes": 1}, [("signal", 0), ("opened", 0), ("closed", 1)]),
        (PLAIN | {"stop_loss": 101}, [("signal", 0), ("rejected", 0)]),
        (PLAIN | {"entry": 95}, [("signal", 0), ("scheduled", 0), ("cancelled", 2)]),
        (PLAIN | {"entry": 100.5}, [("signal", 0), ("scheduled", 0), ("opened", 1)]),
    ],
)
def test_events_tell_the_story_of_a_signal(terms, story):
    events = heard(LONG, terms, "100 100/100.5/100/100 100", order_timeout_minutes=2)
    assert [(event.type, minute(event.time)) for event in events] == [*story, ("done", 3)]


@both_sides
def test_events_carry_the_figures_of_the_trade(side):
    events = {e.type: e for e in heard(side, PLAIN | {"scale_out": {110: 0.5}}, "100 100/121/100/100")}
    opened, part, closed = events["opened"], events["scaled_out"], events["closed"]
    assert (opened.symbol, opened.side, opened.price, opened.quantity) == ("A", side.name, 100, 10)
    assert (part.price, part.quantity) == (side.price(110), 5)
    assert (closed.reason, closed.price, closed.pnl) == ("take_profit", side.price(115), pytest.approx(150))


def test_a_rejection_names_every_failing_rule():
    risk = [lambda *_: "too late", lambda *_: None, lambda *_: "too dear"]
    _, rejected, _ = heard(LONG, PLAIN, "100", risk=risk)
    assert [reason.split(": ")[1] for reason in rejected.reasons] == ["too late", "too dear"]


@both_sides
@pytest.mark.parametrize("skip", [True, False])
def test_each_partial_level_is_told_once_when_first_reached(side, skip):
    events = heard(side, PLAIN, "100 101.9 104 100 105 98 99 106 98", skip=skip)
    levels = [(minute(e.time), e.type, e.level_pct) for e in events if e.type.startswith("partial")]
    assert levels == [
        (2, "partial_profit", 10),
        (2, "partial_profit", 20),
        (5, "partial_loss", 10),
        (5, "partial_loss", 20),
        (7, "partial_profit", 30),
    ]


@both_sides
@pytest.mark.parametrize(("candle", "kind"), [("130", "partial_profit"), ("100/130/80/100", "partial_loss")])
def test_levels_on_the_way_to_an_exit_come_before_it(side, candle, kind):
    events = heard(side, PLAIN, f"100 {candle}")[2:]
    assert [event.type for event in events] == [*[kind] * 9, "closed", "done"]
    assert [event.level_pct for event in events[:9]] == list(range(10, 100, 10))


@both_sides
def test_partial_levels_sell_nothing_and_are_tabled(side):
    run = side.play(PLAIN, "100 105 100 100/100/85/90")
    levels = run.tables["partial_levels"].rows
    assert run.final_equity == pytest.approx(900)
    assert levels["reached_toward_target"].to_list() == levels["then_lost"].to_list() == [1, 1, *[0] * 7]
    assert run.trades["best_pct", "worst_pct"].row(0) == pytest.approx((5, -10))


def test_progress_rises_to_100_before_done():
    events = []
    LONG.play(PLAIN | {"minutes": 1}, "100 " * 500, on_event=events.append)
    progress = [event.done_pct for event in events if event.type == "progress"]
    assert progress == sorted(set(progress))
    assert (progress[0], progress[-1], events[-1].complete) == (0, 100, True)
    assert 10 < len(progress) < 150
