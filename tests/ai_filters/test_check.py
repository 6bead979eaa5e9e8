import json
from datetime import UTC, datetime

import numpy as np
import polars as pl
import pytest

import edgeproof as ep
from edgeproof.ai_filters.export import EntryLog, write_chunk
from edgeproof.ai_filters.rules import local_rules
from edgeproof.ai_filters.train import ai_train
from edgeproof.cli.init import STARTERS
from edgeproof.errors import InputError
from tests.ai_filters.rows import read, row
from tests.model_server import REFUSAL

SIGNALS = (STARTERS / "strategy.py", ep.simulate_candles(20))
TOKENS = (STARTERS / "rules.toml", ep.simulate_launches(1))


def export(strategy, data, inner=None, **options):
    log = EntryLog(inner)
    run = ep.backtest(strategy, data, entry_gate=log, **options)
    return run, write_chunk(run, log)


@pytest.mark.parametrize("market", [SIGNALS, TOKENS], ids=["signals", "tokens"])
def test_each_closed_trade_is_a_row_and_exporting_changes_nothing(market):
    run, path = export(*market)
    assert run.trades.equals(ep.backtest(*market).trades)
    closed, rows = run.trades.filter(pl.col("reason") != "open"), read(path)
    assert [(each["symbol"], each["profit"]) for each in rows] == closed.select("symbol", "pnl").rows() != []
    assert export(*market)[1] == path
    result = ai_train(path, recent=0)
    assert (result.simulated, result.score.p_value_basis, result.warnings) == (True, "return", ())
    assert 0 < result.score.approved < len(rows)


@pytest.mark.parametrize("market", [SIGNALS, TOKENS], ids=["signals", "tokens"])
def test_the_loop_and_the_replay_share_their_recordings(market, model, model_server):
    asked = model()
    _, path = export(*market, ep.AiFilter(asked), model=asked)
    calls = len(model_server.requests)
    assert ai_train(path, model=model(offline=True), recent=0).score.approved == len(read(path)) > 0
    assert len(model_server.requests) == calls


def test_a_payload_holds_nothing_from_after_its_signal():
    def payloads(data):
        seen = []
        ep.backtest(strategy, data, symbol="SIM", entry_gate=ep.AiFilter(gate=lambda each: seen.append(each) or False))
        return seen

    strategy, candles = SIGNALS[0], SIGNALS[1].to_frame()
    whole = payloads(candles)
    for at in (0, len(whole) // 2, len(whole) - 1):
        moment = datetime.fromtimestamp(whole[at]["signal"]["timestamp"] / 1000, UTC)
        factor = pl.when(pl.col("time") >= moment).then(1.3).otherwise(1)
        assert payloads(candles.with_columns(pl.exclude("time") * factor))[: at + 1] == whole[: at + 1]
    assert list(whole[-1]["indicators"]) == ["1h", "4h", "1d"]
    assert len(json.dumps(whole[-1])) < 2500
    assert local_rules(json.loads(json.dumps(whole[-1], sort_keys=True))) == local_rules(whole[-1])


def test_features_reach_the_payload():
    @ep.strategy(every="1d")
    def noted(market):
        return ep.long(take_profit_pct=1, stop_loss_pct=1, features={"rsi": np.float64(31.5), "gap": float("nan")})

    assert read(export(noted, SIGNALS[1])[1])[0]["payload"]["additionalIndicators"] == {"rsi": 31.5, "gap": None}


def test_a_veto_blocks_the_entry_and_marks_the_rows():
    async def longs(payload):
        return np.bool_(payload["signal"]["direction"] == "LONG")

    run, path = export(*SIGNALS, ep.AiFilter(gate=longs))
    assert set(run.trades["side"]) == {"long"}
    assert "already passed a filter" in ai_train(path).warnings[0]


def test_a_failed_check_blocks_the_entry_and_is_counted(model, model_server):
    model_server.script = lambda messages: REFUSAL
    for check in (ep.AiFilter(model()), ep.AiFilter(gate=lambda payload: 1 / 0)):
        run = ep.backtest(*SIGNALS, days=3, entry_gate=check)
        assert run.trades.is_empty()
        assert check.failures == check.checks > 0
        assert any("unreliable" in warning and "blocked an entry" in warning for warning in run.warnings)


def test_a_live_only_check_is_skipped_in_a_backtest():
    @ep.live_only
    def news(payload):
        return False

    run = ep.backtest(*SIGNALS, entry_gate=ep.AiFilter(gate=news))
    assert run.trades.equals(ep.backtest(*SIGNALS).trades)
    assert any("news is live-only" in warning for warning in run.warnings)
    assert ep.backtest(*SIGNALS, entry_gate=ep.AiFilter(gate=news, live=True)).trades.is_empty()


def test_options_that_would_be_ignored_are_refused(model):
    for options in ({"prompt": "a.md"}, {"model": model(), "gate": local_rules}, {"min_quality": 6}):
        with pytest.raises(InputError):
            ep.AiFilter(**options)


@pytest.mark.parametrize(
    ("direction", "indicators", "quality", "words"),
    [
        ("LONG", {}, 4, "For: reward 2x the risk."),
        ("LONG", {"maFast": [1, 165], "maSlow": [170, 160], "atr": [1]}, 5, "For: reward 2x the risk, fast average"),
        ("SHORT", {"maFast": [165], "maSlow": [160], "atr": [4]}, 3, "Against: fast average above the slow, stop"),
        ("LONG", {"maFast": "high", "atr": [None], "1h": 3}, 4, "For: reward"),
    ],
)
def test_the_built_in_rules_give_their_reasons(direction, indicators, quality, words):
    answer = local_rules(row(1, direction=direction)["payload"] | {"indicators": indicators})
    assert (answer["direction"], answer["quality"]) == (direction, quality)
    assert answer["reason"].startswith(words)


def test_the_built_in_rules_abstain_without_levels():
    assert local_rules({})["direction"] == "NONE"
