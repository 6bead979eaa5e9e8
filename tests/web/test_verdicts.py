"""From candles to a confirmed verdict, through the API."""

import pytest

import edgeproof as ep
from edgeproof.agents.agent import LiveTerms
from edgeproof.agents.store import AgentStore
from edgeproof.strategies.loading import load_strategy
from tests.web.workbench import CANDLES, SEAL, STRATEGY, csv, put_strategy, trades, upload


@pytest.fixture
def run(stocked, home):
    put_strategy(home, "dip.py", STRATEGY)
    return lambda **asked: stocked.post("/api/backtests", json={"strategy": "dip.py"} | asked).json()


@pytest.fixture
def sealed(stocked):
    assert stocked.post("/api/holdout/seal", json={"start": SEAL}).json()["sealed"]
    return stocked


def sides(baseline, candidate):
    return {"baseline": baseline if isinstance(baseline, str) else baseline["id"], "candidate": candidate["id"]}


def test_a_strategy_file_runs_on_uploaded_candles_under_its_title(run, home):
    made = run(params={"fall_pct": 0.3}, name="Wider 48", symbols=["BTC/USDT"])
    expected = ep.backtest(home.folder / "strategies/dip.py", CANDLES, params={"fall_pct": 0.3})
    assert (made["strategy"], made["final_equity"]) == ("Wider 48", expected.final_equity)
    assert made["closed_trades"] > 0


def test_a_request_picks_a_strategy_from_the_listing_and_names_no_path(run, stocked, home):
    (outside := home.folder / "other.py").write_text(STRATEGY)
    put_strategy(home, "two.py", STRATEGY + STRATEGY.replace("def dip", "def dive"))
    assert stocked.get("/api/strategies").json()["strategies"] == ["dip.py", "two.py:dip", "two.py:dive", "example"]
    assert run(strategy="two.py:dive")["strategy"] == "dive"
    for name in ("../other.py", str(outside)):
        assert "unknown strategy" in run(strategy=name)["detail"].lower()


def test_a_strategy_file_that_cannot_be_loaded_says_why_and_others_are_still_offered(run, stocked, home):
    put_strategy(home, "broken.py", "def (")
    assert all(part in stocked.get("/backtest?strategy=broken.py").text for part in ("SyntaxError", "dip.py"))


def test_an_agent_finds_its_candles_pays_its_costs_before_any_worker_has_run_and_is_told_of_a_miss(run, stocked, home):
    strategy, costs = load_strategy(home.folder / "strategies/dip.py"), {"fee_bps": 50, "slippage_bps": 20}
    with AgentStore(home.folder) as store:
        for name, interval in (("hourly", "1h"), ("quick", "5m")):
            store.add(
                name, strategy, by="ann", live=LiveTerms(symbols=("BTC/USDT",), interval=interval, settings=costs)
            )
    assert run(strategy=None, agent="hourly")["final_equity"] == ep.backtest(strategy, CANDLES, **costs).final_equity
    miss = "no 5m candles of BTC/USDT. It has BTCUSDT 1h."
    assert miss in run(strategy=None, agent="quick")["detail"]
    assert all(part in stocked.get("/backtest?agent=quick").text for part in (miss, 'value="candles 1h BTCUSDT"'))


def test_a_comparison_is_the_librarys_and_counts_each_try_once(run, stocked, home):
    first, _, last = (run(params={"fall_pct": fall}) for fall in (0.5, 0.4, 0.3))
    verdict = stocked.post("/api/comparisons", json=sides(first, last)).json()
    [expected] = ep.compare(*(home.folder / "runs" / each["id"] for each in (first, last)), home=home.folder)
    [given] = verdict["candidates"]
    assert (given["answer"], given["p_value"], given["trials"]) == (expected.answer, expected.p_value, 2)
    assert (given["baseline"], given["name"]) == ("dip (fall_pct=0.5)", "dip (fall_pct=0.3)")
    assert stocked.get("/api/trials").json()["count"] == 3
    assert [each["id"] for each in stocked.get("/api/runs").json()["verdicts"]] == [verdict["id"]]


def test_a_result_is_compared_on_candles_that_came_after_it(newcomer):
    [run_id] = upload(newcomer, {"mine.csv": trades(24)}, "results", cash="1000").json()["runs"]
    asked = {"baseline": "cash", "candidate": run_id}
    assert "equity_at_exits" in newcomer.post("/api/comparisons", json=asked).json()["warning_codes"]
    upload(newcomer, {"BTCUSDT.csv": csv(CANDLES), "ETHUSDT.csv": csv(CANDLES.gather_every(4))})
    assert "equity_at_exits" not in newcomer.post("/api/comparisons", json=asked).json()["warning_codes"]
    assert newcomer.get("/api/trials").json()["count"] == 1
    assert "has not kept the rules" in newcomer.post("/api/confirmations", json=asked).json()["detail"]


def test_no_request_reaches_past_the_seal_or_lifts_it(run, sealed):
    assert run(end="2099-01-01")["end"][:10] <= SEAL
    assert "is sealed" in run(start=SEAL)["detail"]
    for start, why in (("2099-01-01", "already sealed"), ("1999-01-01", "all the data")):
        assert why in sealed.post("/api/holdout/seal", json={"start": start}).json()["detail"]
    assert sealed.get("/api/holdout").json()["sealed_from"][:10] == SEAL


def test_confirming_runs_the_code_as_it_was_on_the_sealed_dates_and_counts_its_looks(run, sealed, home):
    old, new = STRATEGY, STRATEGY.replace("size=0.5", "size=0.2")
    first = run()
    put_strategy(home, "dip.py", new)
    second = run()
    put_strategy(home, "dip.py", "raise SystemExit")
    verdict = sealed.post("/api/confirmations", json=sides(first, second)).json()
    for key, code in (("baseline_return_pct", old), ("return_pct", new)):
        put_strategy(home, "dip.py", code)
        assert verdict[key] == pytest.approx(
            ep.backtest(home.folder / "strategies/dip.py", CANDLES, start=SEAL).return_pct
        )
    looks = [sealed.post("/api/confirmations", json=sides(base, second)).json()["look"] for base in (first, "hold")]
    assert (verdict["look"], looks) == (1, [1, 2])


def test_runs_on_other_terms_are_not_confirmed_and_spend_no_look(run, sealed, home):
    upload(sealed, {"ETHUSDT_1h.csv": csv(CANDLES)})
    with AgentStore(home.folder) as store:
        live = LiveTerms(symbols=("BTC/USDT",), interval="1h", settings={"fee_bps": 50})
        store.add("dear", load_strategy(home.folder / "strategies/dip.py"), by="ann", live=live)
    fix = run(symbols=["BTCUSDT"], params={"fall_pct": 0.3})
    baselines = {
        "fee_bps": run(strategy=None, agent="dear"),
        "symbols": run(symbols=["ETHUSDT"]),
        "cash": run(symbols=["BTCUSDT"], cash=500.0),
    }
    for name, baseline in baselines.items():
        assert f"differ in {name}," in sealed.post("/api/confirmations", json=sides(baseline, fix)).json()["detail"]
    assert sealed.post("/api/confirmations", json=sides(run(symbols=["BTCUSDT"]), fix)).json()["look"] == 1


def test_confirming_needs_unseen_dates_and_comparing_needs_two_runs(run, stocked):
    only = run()
    assert "no unseen data" in stocked.post("/api/confirmations", json=sides("cash", only)).json()["detail"]
    assert stocked.post("/api/comparisons", json=sides(only, only)).status_code == 422
    assert stocked.post("/api/comparisons", json=sides("../new", only)).status_code == 404
    verdict = stocked.post("/api/comparisons", json=sides("hold", only)).json()
    assert "is a comparison" in stocked.post("/api/comparisons", json=sides(verdict, only)).json()["detail"]
