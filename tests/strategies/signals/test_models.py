import json
import re
from pathlib import Path

import polars as pl
import pytest
from pydantic import BaseModel

import edgeproof as ep
from edgeproof.strategies.signals.models.preview import preview_prompt
from tests.model_server import INVALID_JSON, REFUSAL, in_turn

CANDLES = ep.simulate_candles(0.25, symbol="SECRETCOIN", volatility_pct=200)
RULES = {"kind": "llm_signal", "every": "15m", "timeframes": {"1m": 3, "1h": 2}}
WAIT = {"position": "wait", "note": "", "priceOpen": 0, "priceTakeProfit": 0, "priceStopLoss": 0}
WAIT["minuteEstimatedTime"] = 0


def last_close(messages):
    return float(re.search(r"last closed at ([\d.]+\d)", messages[-1]["content"])[1])


def buying(target=1.02, stop=0.995, **fields):
    def script(messages):
        price = last_close(messages)
        levels = {"priceOpen": price, "priceTakeProfit": price * target, "priceStopLoss": price * stop}
        return {**WAIT, "position": "long", "note": "up", **levels, "minuteEstimatedTime": 30, **fields}

    return script


@pytest.fixture
def run(model_server):
    def backtest(script, rules=RULES, data=CANDLES, **settings):
        model_server.script = script
        settings = {"input_usd_per_million": 1, "output_usd_per_million": 2, **settings}
        with ep.Model("ollama/test", base_url=model_server.url("ollama"), recordings="answers", **settings) as model:
            return ep.backtest(rules, data, model=model)

    return backtest


def test_the_default_conversation_goes_from_the_longest_time_frame_to_the_question():
    messages, _ = preview_prompt({"kind": "llm_signal"}, ep.simulate_candles(1.1), "2025-01-02T00:05")
    assert [message["role"] for message in messages] == ["system", *["user", "assistant"] * 4, "user"]
    tables = [message["content"].splitlines() for message in messages[1:-1:2]]
    assert [(table[0].split()[4], len(table) - 2) for table in tables] == [
        ("1h", 24),
        ("15m", 24),
        ("5m", 24),
        ("1m", 30),
    ]
    assert [table[-1][:16] for table in tables] == [
        "2025-01-01 23:00",
        "2025-01-01 23:45",
        "2025-01-02 00:00",
        "2025-01-02 00:04",
    ]


def test_the_preview_is_what_the_backtest_sends(run, model_server):
    run(in_turn(WAIT))
    assert model_server.requests[0].messages == preview_prompt(RULES, CANDLES, "2025-01-01T02:00")[0]


@pytest.mark.parametrize(
    ("time", "words"), [("2025-01-01T01:00", "warming up"), ("2025-01-01T03:07", "03:15"), ("2026-01-01", "outside")]
)
def test_a_moment_with_no_prompt_says_why(time, words):
    with pytest.raises(ep.InputError, match=words):
        preview_prompt(RULES, CANDLES, time)


@pytest.mark.parametrize(
    ("script", "outcome"),
    [
        (in_turn({**WAIT, "priceOpen": -5}), "waited"),
        (buying(priceStopLoss=0), "invalid"),
        (buying(priceOpen=0), "invalid"),
        (buying(minuteEstimatedTime=0), "invalid"),
        (buying(target=1.009, stop=0.999), "rejected"),
        (buying(target=1.02, stop=0.989), "rejected"),
    ],
)
def test_each_answer_has_its_outcome(run, script, outcome):
    funnel = run(script).funnel
    assert funnel[outcome] == funnel["asked"] - funnel["warming_up"] == 17


@pytest.mark.parametrize("failure", [INVALID_JSON, REFUSAL])
def test_a_failed_call_is_counted_and_ten_in_a_row_stop_the_run(run, model_server, failure):
    with pytest.raises(ep.ServiceError, match="10 calls in a row"):
        run(in_turn(failure))
    assert len(model_server.requests) == 10
    assert run(in_turn(failure), max_failures_in_a_row=0).funnel["failed"] == 17


def test_no_trade_outlasts_the_limit_and_the_printed_price_means_now(run):
    result = run(buying(target=3, stop=0.1, minuteEstimatedTime=10_000), {**RULES, "max_minutes": 45})
    closed = result.trades.drop_nulls("exit_time")
    assert set((closed["exit_time"] - closed["entry_time"]).dt.total_minutes()) == {45}
    assert set(result.decisions["reason"]) == {"market"}


def test_rounding_the_shown_price_rejects_no_signal_that_just_meets_the_rules(run):
    funnel = run(buying(target=1.01, stop=0.995, minuteEstimatedTime=1)).funnel
    assert funnel["rejected"] == 0
    assert funnel["traded"] > 10


def test_failures_over_one_in_twenty_make_the_run_unreliable(run):
    result = run(in_turn(INVALID_JSON, WAIT))
    assert (result.figures["model"]["invalid"], result.figures["model"]["reliable"]) == (1, False)
    assert "unreliable" in result.warnings[0]


def test_the_bill_comes_off_the_return(run):
    result = run(buying())
    assert result.figures["model"]["cost_usd"] > 0
    assert result.figures["return_after_bill_pct"] == pytest.approx(
        result.return_pct - result.figures["model"]["cost_usd"] / 10
    )


def test_a_stopped_run_resumes_and_a_second_makes_no_call(run, model_server):
    with pytest.raises(ep.ServiceError):
        run(buying(), max_calls=3)
    first = run(buying())
    assert len(model_server.requests) == first.figures["model"]["calls"] > 3
    again = run(in_turn(WAIT), offline=True)
    assert len(model_server.requests) == first.figures["model"]["calls"]
    assert again.trades.equals(first.trades)


def test_the_cutoff_splits_the_return(run):
    result = run(buying(), model_cutoff="2025-01-01T04:00")
    split = result.figures["model_cutoff"]
    growth = (1 + split["before_return_pct"] / 100) * (1 + split["after_return_pct"] / 100)
    assert 100 * (growth - 1) == pytest.approx(result.return_pct)
    assert min(split["before_trades"], split["after_trades"]) > 0
    assert any("cut-off" in warning for warning in result.warnings)


def test_blind_prompts_are_the_same_for_another_coin_date_and_price_level(run, model_server):

    other = CANDLES.to_frame().with_columns(
        pl.col("open", "high", "low", "close", "volume") * 1024, pl.col("time").dt.offset_by("700d")
    )
    ours = run(buying(), blind=True)
    sent = len(model_server.requests)
    theirs = run(buying(), data=other, blind=True, offline=True)
    assert theirs.return_pct == pytest.approx(ours.return_pct)
    assert sent == len(model_server.requests)
    assert not re.search(r"SECRET|20\d\d-", "".join(request.text for request in model_server.requests))
    assert ours.return_pct == pytest.approx(run(buying()).return_pct, abs=1e-2)


class Opinion(BaseModel):
    buy: bool


def test_a_users_strategy_and_its_manage_are_blinded_too(run, model_server):
    def manage(market, position):
        market.ask(f"{position.symbol} {position.entry_time:%Y} {position.entry_price:.0f}", Opinion)
        return ep.move_stop(market.price * 0.999)

    @ep.strategy(every="1h", manage=manage)
    def own(market):
        market.ask(f"{market.symbol} {market.time:%Y} {market.price:.0f}", Opinion)
        return ep.long(take_profit=market.price * 1.5, stop_loss=market.price * 0.5)

    dear = {"SECRETCOIN": CANDLES.to_frame().with_columns(pl.col("open", "high", "low", "close") * 777)}
    blind = run(in_turn({"buy": True}), own, dear, blind=True)
    assert all(re.fullmatch(r"ASSET 19(69|70) (9\d|10\d)", request.text) for request in model_server.requests)
    assert blind.trades["pnl"].to_list() == pytest.approx(
        run(in_turn({"buy": True}), own, dear).trades["pnl"].to_list()
    )
    assert "stop_loss" in blind.trades["reason"]


def test_a_blind_strategy_may_read_another_symbol_add_and_move_its_target(run):
    seen = []

    def manage(market, position):
        market.ask("Keep it?", Opinion)
        if position.entries == 1:
            return ep.add(size=0.1, stop_loss=position.stop_loss * 1.01, take_profit=market.price * 1.2)
        return ep.move_target(market.price * 1.001)

    @ep.strategy(every="30m", manage=manage)
    def own(market):
        market.ask("Buy?", Opinion)
        other = market.candles("1m", 2, symbol="OTHER")
        seen.append((other.symbol, round(other.close[-1], 9), other.time[-1].astype(int)))
        return ep.long(size=0.1, leverage=2, stop_loss=market.price * 0.9, scale_out={market.price * 1.002: 0.5})

    dear = CANDLES.to_frame().with_columns(pl.col("open", "high", "low", "close") * 777)
    data = {"SECRETCOIN": dear, "OTHER": CANDLES.to_frame()}
    blind = run(in_turn({"buy": True}), own, data, blind=True)
    assert set(seen) == {("ASSET", 100, -60_000)}
    assert (blind.funnel["added"] > 0, "take_profit" in blind.trades["reason"]) == (True, True)
    assert blind.trades["pnl"].to_list() == pytest.approx(
        run(in_turn({"buy": True}), own, data).trades["pnl"].to_list()
    )


def test_a_blind_run_warns_a_strategy_that_goes_by_the_clock(run):
    @ep.strategy(every="1h")
    def at_three(market):
        if market.time.hour == 3:
            market.ask("Buy?", Opinion)

    def warned(result):
        return any("market.time" in warning for warning in result.warnings)

    assert warned(run(in_turn({"buy": True}), at_three, blind=True))
    assert not warned(run(in_turn({"buy": True}), at_three))
    assert not warned(run(buying(), blind=True))


def test_every_call_has_a_folder_and_each_trade_links_to_its_own(run):
    result = run(buying(note="```\n<script>x</script>\x1b[2J"))
    html = ep.save(result, "out").read_text()
    folders = sorted(Path("out/conversations").iterdir())
    assert len(folders) == result.figures["model"]["calls"]
    names = sorted(file.name for file in folders[0].iterdir())
    assert (names[0], names[-1], len(names)) == ("00_system_prompt.md", "06_llm_output.md", 7)
    for path in result.trades["conversation_file"]:
        assert f'href="./{path}"' in html
        assert f"](./{path})" in Path("out/report.md").read_text()
        assert "````text" in Path("out", path).read_text()
    assert "<script>x" not in html
    assert json.loads(Path("out/run.json").read_text())["kind"] == "llm_signal"


def test_asking_with_no_model_says_how_to_name_one():
    with pytest.raises(ep.InputError, match="--model"):
        ep.backtest(RULES, CANDLES)


@pytest.mark.parametrize(("provider", "path"), [("ollama", ""), ("openai", "/v1")])
def test_a_real_model_drives_a_backtest(real_model, provider, path):
    Path("prompt.md").write_text("Give a trading signal.")
    rules = {**RULES, "every": "3h", "timeframes": {"1h": 2}, "system_prompt": "prompt.md"}
    with ep.Model(f"{provider}/{real_model.name}", base_url=real_model.url + path, max_output_tokens=120) as model:
        result = ep.backtest(rules, CANDLES, model=model)
    figures = result.figures["model"]
    assert figures["calls"] == result.funnel["asked"] > 0
    assert figures["provider_error"] == figures["invalid"] == 0
    assert figures["output_tokens"] > 0


def test_saving_again_removes_the_earlier_runs_conversations(run):
    ep.save(run(buying()), "out")
    later = run(in_turn(WAIT), {**RULES, "every": "3h"})
    ep.save(later, "out")
    assert len(list(Path("out/conversations").iterdir())) == later.figures["model"]["calls"]


def test_the_recipe_names_the_entry_filter():
    strategy = ep.strategy(every="1h")(lambda market: ep.long(take_profit_pct=1, stop_loss_pct=1))
    settings = ep.backtest(strategy, CANDLES, entry_gate=ep.AiFilter(min_quality=2)).recipe.settings
    assert (settings["ai_filter"], settings["min_quality"]) == ("local rules", 2)
