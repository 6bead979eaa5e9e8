import pytest

import edgeproof as ep
from tests.interop.freqtrade.user_data import backtest, candles

SLOW = 'slow = self.dp.get_pair_dataframe("BTC/USDT", "4h"); slow["up"] = slow["close"] > slow["open"]'
NEXT = """
def more(self, frame, metadata):
    return frame.assign(next_close=frame["close"].shift(-1))
"""
LEAKS = {
    "a negative shift": 'def allowed(self, frame, metadata): return frame["close"].shift(-1) > frame["close"]',
    "the whole series": 'def allowed(self, frame, metadata): return frame["close"] < frame["close"].mean()',
    "an informative candle that is still open": f"""
def allowed(self, frame, metadata):
    {SLOW}
    return frame.merge(slow, on="date", how="left")["up"].ffill() == True
""",
    "bot_start": """
def bot_start(self, **kwargs):
    self.mean = self.dp.get_pair_dataframe("BTC/USDT", "1h")["close"].mean()
def allowed(self, frame, metadata):
    return self.dp.get_pair_dataframe("BTC/USDT", "1h")["close"].head(len(frame)) < self.mean
""",
    "a column that only a callback reads": f"""{NEXT}
def custom_exit(self, pair, current_rate, **kwargs):
    return self.falls(self.dp.get_analyzed_dataframe(pair, self.timeframe)[0].iloc[-1])
def falls(self, candle):
    return candle["next_close"] < candle["close"]
""",
}
HONEST = {
    "an unused column of the future": NEXT,
    "settings and notes that callbacks share": """
notes, least = {}, 0.5
def more(self, frame, metadata):
    self.notes.setdefault(metadata["pair"], {"entries": 0, "least": self.least, "length": self.length.value})
    return frame
def confirm_trade_entry(self, pair, rate, **kwargs):
    self.notes[pair]["entries"] += 1
    return rate > self.least * self.length.value / 1e9
""",
    "a merged informative pair": f"""
def more(self, frame, metadata):
    {SLOW}
    return merge_informative_pair(frame, slow, "1h", "4h")
def allowed(self, frame, metadata):
    return frame["up_4h"] == True
""",
    "the usual libraries": """
def more(self, frame, metadata):
    from technical import qtpylib, util
    for length in self.length.range:
        frame[f"mean_{length}"] = qtpylib.typical_price(frame).rolling(length).mean()
    return util.resampled_merge(frame, util.resample_to_interval(frame, 240))
def allowed(self, frame, metadata):
    return frame["resample_240_close"] < frame[f"mean_{self.length.value}"]
""",
    "what another pair left on the strategy": """
kept = {}
def more(self, frame, metadata):
    self.kept[metadata["pair"]] = frame.set_index("date")["rsi"]
    return frame
def allowed(self, frame, metadata):
    return frame["date"].map(self.kept["BTC/USDT"]) < 50
""",
}


@pytest.mark.parametrize("body", LEAKS.values(), ids=LEAKS)
def test_look_ahead_is_refused(body):
    with pytest.raises(ep.LookAheadError, match="has look-ahead") as refusal:
        backtest(body, check_look_ahead=True)
    assert "keeps something" not in str(refusal.value)


@pytest.mark.filterwarnings("ignore::DeprecationWarning")  # in technical
@pytest.mark.parametrize("body", HONEST.values(), ids=HONEST)
def test_an_honest_strategy_passes(body):
    run = backtest(body, check_look_ahead=True)
    assert len(run.trades)
    assert run.trades.equals(backtest(body).trades)
    assert "unchecked_signals" not in [each.code for each in run.warnings]


def test_notes_on_a_pair_that_is_listed_later_are_not_doubted():
    *first, (late, series) = candles().items()
    data = dict(first) | {late: series.to_frame().tail(300)}
    run = backtest(HONEST["settings and notes that callbacks share"], data, check_look_ahead=True)
    assert late in run.trades["symbol"]
    assert "unchecked_signals" not in [each.code for each in run.warnings]


@pytest.mark.parametrize(
    ("place", "kept", "read"),
    [
        ("self.kept", 'frame.set_index("date")', '.loc[current_time, "close"]'),
        ("self.kept", 'dict(zip(frame["date"], frame["close"]))', "[current_time]"),
        ("self.kept", 'float(frame["close"].quantile(0.4))', ""),
        ("self.kept", 'frame["close"].head(300).max() + 1', ""),
        ("Dip.kept", 'frame["close"].mean()', ""),
        ("KEPT", 'frame.set_index("date")', '.loc[current_time, "close"]'),
    ],
)
def test_a_callback_that_reads_what_was_kept_of_later_candles_is_doubted(place, kept, read):
    body = f"""
        kept = globals()["KEPT"] = {{}}
        def more(self, frame, metadata):
            {place}[metadata["pair"]] = {kept}
            return frame
        def confirm_trade_entry(self, pair, current_time, rate, **kwargs):
            return {place}[pair]{read} > rate
    """
    run = backtest(body, check_look_ahead=True)
    (doubt,) = [each for each in run.warnings if each.code == "unchecked_signals"]
    assert place.casefold().rpartition(".")[2] in doubt.casefold()
    assert run.trades.equals(backtest(body).trades)
