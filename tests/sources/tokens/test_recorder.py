import threading
from itertools import islice
from pathlib import Path

import pytest

import edgeproof as ep
from edgeproof.errors import InputError, ServiceError
from edgeproof.sources.tokens.settings import RecordSettings
from tests.sources.tokens.helpers import Scripted, at, by_token, recorder_of, row

RULES = {"kind": "token_filter", "rank_by": "trades_1h", "hold_while_in_top": 1}
DOWN = ServiceError("It is down.")


@pytest.fixture
def poll(tmp_path, clock):
    """By a new recorder each time, so every test is also one of restarting."""

    def poll(minute, *sources, **answers):
        clock.now = at(minute)
        sources = (*sources, *(Scripted(name, answer) for name, answer in answers.items()))
        return recorder_of(tmp_path, clock, *sources).poll(at(minute))

    return poll


def test_a_token_is_followed_for_six_hours_after_it_last_qualified(poll):
    assert list(by_token(poll(0, one={"c:a": row(3), "c:never": row(2)}).rows)) == ["c:a"]
    source = Scripted("one", {"c:a": row(2), "c:b": row()})
    for minute in (5, 355, 360):
        assert by_token(poll(minute, source).rows)["c:a"]["active"] is False
        assert "c:a" in source.followed
    assert list(by_token(poll(365, source).rows)) == ["c:b"]


def test_after_a_long_outage_a_held_token_is_priced_once_more(poll, tmp_path):
    poll(0, one={"c:a": row()})
    poll(600, one={"c:a": row(0, price=0.01)})
    (trade,) = ep.backtest(RULES, tmp_path / "snapshots").trades.iter_rows(named=True)
    assert (trade["quoted_exit_price"], trade["stale_fill"]) == (0.01, False)


@pytest.mark.parametrize("error", [DOWN, KeyError("https://secret")])
def test_a_failed_poll_is_a_gap(poll, tmp_path, error):
    poll(0, one={"c:a": row()})
    failed = poll(5, one=error)
    assert (failed.written, len(failed.rows), list(failed.failures)) == (False, 0, ["one"])
    assert "secret" not in failed.failures["one"]
    for minute in (10, 15):
        poll(minute, one={"c:a": row()})
    assert ep.backtest(RULES, tmp_path / "snapshots").coverage_pct == 75


def test_a_failed_source_neither_stops_another_nor_lets_its_tokens_be_sold_at_an_old_price(poll, tmp_path):
    other = {"d:b": row(4)}
    poll(0, one={"c:a": row(9)}, two=other)
    for minute in (5, 10):
        rows = by_token(poll(minute, one=DOWN, two=other).rows)
        assert (rows["c:a"]["missed"], rows["c:a"]["price_usd"], rows["d:b"]["missed"]) == (True, None, False)
    poll(15, one={"c:a": row(9, price=0.1)}, two=other)
    trade = ep.backtest(RULES, tmp_path / "snapshots").trades.row(0, named=True)
    assert (trade["symbol"], trade["quoted_exit_price"], trade["reason"]) == ("c:a", 0.1, "stop_loss")


def test_a_token_that_its_source_drops_is_counted(poll):
    poll(0, one={"c:a": row(), "c:b": row()})
    assert poll(5, one={"c:b": row()}).notes == ("Followed tokens that their source no longer lists: 1.",)


def test_sources_are_merged_without_mixing_two_views_of_the_market(poll):
    first = {"c:a": row(sellable=True, description="Long.")}
    later = {"c:a": row(price=2, change_5m_pct=100, sellable=False, tax_bps=300, holders=7, about="x" * 201)}
    (merged,) = poll(0, one=first, two=later, three={"c:a": {"smart": 40}, "c:z": {"smart": 1}}).rows.to_dicts()
    expected = {"price_usd": 1, "priced_by": "one", "change_5m_pct": None, "sellable": False, "tax_bps": 300}
    assert merged.items() >= {**expected, "holders": 7, "smart": 40, "about": None}.items()
    assert "description" not in merged


def test_an_answer_after_the_allowance_is_left_out(poll, clock):
    def slow():
        clock.sleep(91)
        return {"c:a": row()}

    assert "within 90 seconds" in poll(0, one=slow).failures["one"]


def test_a_boundary_that_is_long_past_is_not_polled(tmp_path, clock):
    clock.now = at(2)
    recorder = recorder_of(tmp_path, clock, Scripted("one", {"c:a": row()}))
    assert not recorder.poll(at(0)).written
    with pytest.raises(InputError, match="boundary"):
        recorder.poll(at(2))


def test_a_source_that_hangs_holds_up_no_other_and_is_not_asked_twice(tmp_path, clock):
    release = threading.Event()
    stuck = Scripted("stuck", lambda: release.wait() and {})
    recorder = recorder_of(tmp_path, clock, stuck, Scripted("quick", {"c:a": row()}))
    for minute, words in ((0, "no answer"), (5, "still busy")):
        clock.now = at(minute + 1.5) - 500
        polled = recorder.poll(at(minute))
        assert polled.written
        assert words in polled.failures["stuck"]
    release.set()


def test_a_stored_snapshot_is_given_back(poll):
    poll(0, one={"c:a": row()})
    again = poll(0, one={"c:a": row(price=2)})
    assert (again.written, again.rows["price_usd"].to_list()) == (False, [1])


def test_it_polls_on_each_boundary_and_once_never_backdates(tmp_path, clock):
    asked = []
    source = Scripted("one", lambda: asked.append(clock()) or {"c:a": row()})
    clock.now = at(2)
    recorder = recorder_of(tmp_path, clock, source)
    assert [poll.time for poll in islice(recorder.run(), 3)] == asked == [at(5), at(10), at(15)]
    clock.now = at(16)
    assert ([poll.time for poll in recorder.run(once=True)], clock()) == ([at(20)], at(16))


def test_a_field_cannot_change_its_type_in_a_later_hour(poll):
    poll(0, one={"c:a": row(mood=1)})
    later = poll(60, one={"c:a": row(mood="up")})
    assert "mood" not in later.rows
    assert "mood was left out" in later.notes[0]


def test_a_backtest_says_when_a_fields_history_starts(poll, tmp_path):
    for minute in range(50, 80, 5):
        poll(minute, one={"c:a": row(**{"smart": 50} if minute >= 65 else {})})
    run = ep.backtest(RULES | {"filters": {"smart": {"min": 40}}}, tmp_path / "snapshots")
    assert "smart has no value before 2026-09-14T01:05:00Z." in run.warnings


def test_every_setting_is_documented():
    page = (Path(__file__).parents[3] / "docs/recording.md").read_text()
    assert [name for name in RecordSettings.model_fields if f"`{name}`" not in page] == []
