"""Backtests that run in the background, are cancelled, or are read as they go."""

import threading

import pytest
from polars.testing import assert_frame_equal

import edgeproof as ep

DATA = ep.simulate_candles(days=0.5)
PATIENCE = 30


@ep.strategy(every="5m")
def busy(market):
    return ep.long(take_profit_pct=0.3, stop_loss_pct=0.3)


def test_a_background_run_gives_the_same_result_from_another_thread():
    threads = set()
    job = ep.Backtest(busy, DATA, on_event=lambda event: threads.add(threading.current_thread())).start()
    assert_frame_equal(job.result(PATIENCE).trades, ep.backtest(busy, DATA).trades)
    assert job.done()
    assert job.so_far() is job.result() is job.run()
    assert threading.current_thread() not in threads


def test_a_run_can_be_read_and_cancelled_from_outside():
    reached, released, events = threading.Event(), threading.Event(), []

    def hold(event):
        events.append(event)
        if event.type == "closed":
            reached.set()
            released.wait(PATIENCE)

    job = ep.Backtest(busy, DATA, on_event=hold).start()
    assert reached.wait(PATIENCE)
    early, was_done = job.so_far(), job.done()
    job.cancel()
    released.set()
    run = job.result(PATIENCE)
    assert not any([was_done, early.complete, run.complete, events[-1].complete])
    assert (len(run.trades), run.end) == (1, early.end)
    assert "unfinished" in run.warnings[0]


def test_the_run_so_far_is_the_beginning_of_the_whole_run_at_every_event():
    parts = []
    job = ep.Backtest(busy, DATA[:90], on_event=lambda event: parts.append(job.so_far()))
    whole = job.run()
    assert_frame_equal(whole.trades, ep.backtest(busy, DATA[:90]).trades)
    for part in parts:
        assert_frame_equal(part.equity, whole.equity.head(len(part.equity)), check_exact=True)
        assert part.trades["pnl"].sum() == pytest.approx(part.final_equity - 1000)
        assert part.coverage_pct == 100


def test_a_report_can_be_written_in_the_middle(tmp_path):
    def write(event):
        if event.type == "opened":
            ep.save(job.so_far(), tmp_path)
            job.cancel()

    job = ep.Backtest(busy, DATA, on_event=write)
    job.run()
    assert "unfinished" in (tmp_path / "report.md").read_text(encoding="utf-8")


def test_a_run_cancelled_before_it_starts_is_empty():
    job = ep.Backtest(busy, DATA)
    job.cancel()
    run = job.result(PATIENCE)
    assert (run.complete, run.final_equity, run.max_drawdown_pct, len(run.trades)) == (False, 1000, 0, 0)
    assert run.statistics.closed_trades == 0


def test_the_result_raises_what_the_run_raised():
    job = ep.Backtest(ep.strategy(lambda market: 1 / 0), DATA).start()
    with pytest.raises(ep.StrategyError, match="ZeroDivisionError"):
        job.result(PATIENCE)


def test_an_error_in_the_listener_is_not_swallowed():
    with pytest.raises(ZeroDivisionError):
        ep.backtest(busy, DATA, on_event=lambda event: 1 / 0, on_error="continue")
