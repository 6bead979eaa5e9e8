from concurrent.futures import ThreadPoolExecutor

import pytest

from edgeproof.errors import ServiceError
from edgeproof.llm.bill import bill, bill_warnings, estimate
from edgeproof.llm.calls import Call
from tests.llm.asking import Verdict, ask
from tests.model_server import DISCONNECT, in_turn

# An answer's 20 tokens cost 2 cents, and the 50 allowed would cost 5.
PRICED = {"input_usd_per_million": 0, "output_usd_per_million": 1000, "max_output_tokens": 50}


def ask_together(model, count):
    with ThreadPoolExecutor(16) as pool:
        return [future.exception() for future in [pool.submit(ask, model, number) for number in range(count)]]


def test_the_cost_is_the_list_price_of_the_usage(model):
    assert ask(model()).cost_usd == pytest.approx((6 * 0.15 + 20 * 0.60) / 1e6)


@pytest.mark.parametrize(("limit", "calls"), [({"budget_usd": 0.2}, 8), ({"max_calls": 5}, 5), ({"budget_usd": 0}, 0)])
def test_concurrent_calls_never_pass_a_limit(model, model_server, limit, calls):
    model_server.delay = 0.01
    errors = ask_together(model(**PRICED, **limit), 32)
    assert len(model_server.requests) == errors.count(None) == calls
    assert all(isinstance(error, ServiceError) and "To resume" in str(error) for error in errors if error)


def test_a_stopped_run_resumes_and_pays_for_nothing_twice(model, model_server):
    runs = [model(**PRICED, budget_usd=0.1) for _ in range(3)]
    assert [ask_together(run, 8).count(None) for run in runs] == [3, 6, 8]
    assert len(model_server.requests) == 8
    figures = bill(runs[-1].calls)
    assert (figures["calls"], figures["new_calls"]) == (8, 2)
    assert (figures["cost_usd"], figures["paid_now_usd"]) == pytest.approx((0.16, 0.04))


def test_a_paid_model_has_a_default_budget_and_a_local_one_needs_none(model):
    assert ask_together(model(**PRICED), 60).count(None) == 48
    assert ask_together(model("ollama", budget_usd=0), 3) == [None] * 3


def test_a_lost_reply_counts_against_the_budget_in_full(model, model_server):
    model_server.script = in_turn(DISCONNECT)
    asked = model(**PRICED, budget_usd=0.12)
    assert ask_together(asked, 5).count(None) == 2
    assert "No reply came to 2" in list(bill_warnings(asked.calls))[-1]


def test_an_unknown_price_runs_with_a_warning_until_one_is_set(model):
    calls = [ask(model(name="openai/homemade", max_output_tokens=50))]
    assert (bill(calls)["cost_usd"], bill(calls)["paid_now_usd"]) == (None, None)
    assert "price is unknown" in next(bill_warnings(calls))
    assert ask(model(name="openai/homemade", offline=True, **PRICED)).cost_usd == pytest.approx(0.02)
    with pytest.raises(ServiceError, match="no known price"):
        ask(model(name="openai/homemade", budget_usd=0))


def test_an_estimate_calls_nothing_and_counts_what_is_left(model, model_server):
    ask(model(**PRICED))
    planned = model(estimate=True, **PRICED)
    assert [ask(planned, number).outcome for number in (0, 1, 2, 2)] == ["ok", *["estimated"] * 3]
    figures = estimate(planned.calls)
    assert (figures["calls"], figures["recorded"], figures["output_tokens"]) == (2, 1, 50)
    assert figures["cost_usd"] == pytest.approx(0.05)
    assert len(model_server.requests) == bill(planned.calls)["calls"] == 1


def test_an_estimate_allows_for_a_token_to_every_digit(model):
    candles = "2025-01-01 00:05,93576.1,93702.15,93489.03,93656.18,41.87\n" * 100
    assert model(estimate=True).call([{"role": "user", "content": candles}], Verdict).input_tokens > len(candles)


@pytest.mark.parametrize(("failures", "reliable"), [(0, True), (5, True), (6, False)])
def test_over_five_percent_of_failures_is_unreliable(failures, reliable):
    calls = [Call("refused" if number < failures else "ok", key="k", cost_usd=0.0) for number in range(100)]
    figures = bill(calls)
    assert (figures["refused"], figures["failure_rate_pct"], figures["reliable"]) == (failures, failures, reliable)
    assert bool(list(bill_warnings(calls))) != reliable
