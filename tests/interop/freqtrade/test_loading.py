import json
import subprocess
import sys
from pathlib import Path

import pytest

import edgeproof as ep
from edgeproof.strategies.freqtrade.config import read_config
from edgeproof.strategies.loading import load_strategy
from tests.interop.freqtrade.user_data import PAIRS, backtest, candles, config, entries, strategy


def save_parameters(name="Dip", **params):
    strategy()
    Path("strategies/Dip.json").write_text(json.dumps({"strategy_name": name, "params": params}))


def test_the_config_overrides_the_parameter_file_and_that_overrides_the_class():
    save_parameters(buy={"buy_rsi": 50, "gone": 1}, stoploss={"stoploss": -0.2}, roi={"60": 0.1, "0": 0.2})
    loaded = load_strategy(strategy("buy_params = {'buy_rsi': 31, 'length': 11}"), config(stoploss=-0.3))
    assert [loaded.params[name] for name in ("buy_rsi", "length", "stoploss")] == [50, 11, -0.3]
    assert list(loaded.params["minimal_roi"].items()) == [("0", 0.2), ("60", 0.1)]


def test_the_parameter_file_of_another_class_is_refused():
    save_parameters("Other", buy={"buy_rsi": 40})
    with pytest.raises(ep.InputError, match="parameters of 'Other'"):
        backtest()


def test_a_set_parameter_trades_as_that_default_does_and_leaves_the_next_run_alone():
    loaded, options = load_strategy(strategy(), config()), {"check_look_ahead": False}
    before, changed, after = (
        ep.backtest(loaded, candles(), params=each, **options) for each in ({}, {"buy_rsi": 44}, {})
    )
    assert entries(before) == entries(after) != entries(changed)
    assert entries(changed) == entries(backtest("buy_rsi = IntParameter(30, 45, default=44)"))
    assert set(before.trades["symbol"]) == set(PAIRS)
    assert set(before.trades["tag"]) == {"dip"}


@pytest.mark.parametrize(
    ("params", "message"),
    [
        ({"buy_rsi": 46}, "outside its declared range, 30 to 45"),
        ({"buy_rsi": 33.5}, "valid integer"),
        ({"buy_rs": 33}, "Did you mean 'buy_rsi'"),
        ({"sell_kind": "c"}, "choose from 'a', 'b'"),
        ({"sell_fixed": 2}, "unknown parameter"),
        ({"stoploss": 0.05}, "less than 0"),
        ({"max_open_trades": 0}, "from 1 up"),
        (
            {"trailing_stop": True, "trailing_stop_positive": 0.02, "trailing_stop_positive_offset": 0.01},
            "must be above",
        ),
    ],
)
def test_a_value_that_freqtrade_would_not_take_is_refused(params, message):
    body = """
        sell_kind = CategoricalParameter(["a", "b"], default="a")
        sell_fixed = IntParameter(1, 3, default=1, load=False)
    """
    with pytest.raises(ep.InputError, match=message):
        backtest(body, params=params)


def test_the_default_grid_is_the_declared_ranges():
    body = """
        sell_share = DecimalParameter(0.1, 0.3, default=0.2, decimals=1)
        sell_on = BooleanParameter(default=True)
        sell_fixed = IntParameter(1, 3, default=1, optimize=False)
        def bot_start(self, **kwargs):
            self.sell_late = RealParameter(0, 1, default=0.5)
    """
    grid = load_strategy(strategy(body)).default_grid()
    assert (len(late := grid.pop("sell_late")), late[0], late[-1]) == (201, 0, 1)
    assert grid == {
        "buy_rsi": list(range(30, 46)),
        "length": [10, 11, 12],
        "sell_share": [0.1, 0.2, 0.3],
        "sell_on": [True, False],
    }


def test_the_older_names_trade_as_the_newer_ones():
    Path("Old.py").write_text(
        """
import talib.abstract as ta
from freqtrade.strategy.interface import IStrategy

class Old(IStrategy):
    ticker_interval, startup_candle_count, minimal_roi, stoploss = "1h", 30, {"0": 0.03}, -0.05
    sell_profit_only = True

    def populate_indicators(self, dataframe, metadata):
        return dataframe.assign(rsi=ta.RSI(dataframe, timeperiod=12))

    def populate_buy_trend(self, dataframe, metadata):
        return dataframe.assign(buy=dataframe["rsi"] < 35, buy_tag="dip")

    def populate_sell_trend(self, dataframe, metadata):
        return dataframe.assign(sell=(dataframe["rsi"] > 60).astype(int))
"""
    )
    old = ep.backtest("Old.py", candles(), config=config())
    assert old.trades.equals(backtest("exit_profit_only = True").trades)
    assert not old.trades.equals(backtest().trades)


@pytest.mark.parametrize(
    ("body", "settings", "name"),
    [
        ("protections = property(lambda self: [{'method': 'CooldownPeriod'}])", {}, "protections"),
        ("def custom_entry_price(self, *args, **kwargs): return 1", {}, "custom_entry_price"),
        ("def adjust_order_price(self, *args, **kwargs): return 1", {}, "adjust_order_price"),
        ("use_custom_roi = True", {}, "custom_roi"),
        ("def more(self, frame, metadata): return self.freqai.start(frame, metadata, self)", {}, "FreqAI"),
        ("def custom_exit(self, pair, **kwargs): self.lock_pair(pair, None)", {}, "lock_pair"),
        ("def more(self, frame, metadata): return self.dp.orderbook('BTC/USDT', 1)", {}, "self.dp.orderbook"),
        ("def allowed(self, *_):\n try: return self.dp.ticker('BTC/USDT')\n except: return True", {}, "self.dp.ticker"),
        ("def bot_start(self): self.first = self.wallets and self.wallets.get_free('USDT')", {}, "self.wallets"),
        ("def more(self, frame, metadata): return frame.dropna()", {}, "changed the rows"),
        ("def more(self, frame, metadata): pass", {}, "return dataframe"),
        ("can_short = True", {}, "trading_mode"),
        ("pass", {"freqai": {"enabled": True}}, "FreqAI"),
        ("pass", {"pairlists": [{"method": "VolumePairList"}]}, "VolumePairList"),
        ("pass", {"position_stacking": True}, "position_stacking"),
        ("pass", {"timeframe_detail": "5m"}, "timeframe_detail"),
        ("pass", {"trading_mode": "futures", "margin_mode": "cross"}, "margin_mode cross"),
    ],
)
def test_what_is_not_supported_is_refused_by_name(body, settings, name):
    with pytest.raises(ep.InputError, match=name):
        backtest(body, settings=settings)


def test_the_strategy_sees_a_backtests_config_and_no_locks(capsys):
    body = """
        def confirm_trade_entry(self, current_time, **kwargs):
            from freqtrade.persistence import PairLocks
            print(self.config["dry_run"], *self.config["pairs"], PairLocks.is_global_lock(current_time))
    """
    backtest(body, settings={"dry_run": False})
    assert set(capsys.readouterr().out.splitlines()) == {"True ETH/USDT BTC/USDT False"}


def test_the_wallet_and_the_fee_come_from_the_config_unless_they_are_given():
    settings = {"dry_run_wallet": 5000, "fee": 0.002}
    used = [backtest(settings=settings, **given).recipe.settings for given in ({}, {"cash": 70, "fee_bps": 10})]
    assert [(each["cash"], each["fee_bps"]) for each in used] == [(5000, 20), (70, 10)]


def test_without_a_config_every_pair_gets_a_share_and_the_run_says_so():
    run = backtest(config=None)
    assert run.trades.sort("entry_time", "symbol").equals(
        backtest(settings={"max_open_trades": 2}).trades.sort("entry_time", "symbol")
    )
    assert "no_config" in [each.code for each in run.warnings]


def test_config_files_add_up_and_keep_no_secret():
    Path("private.json").write_text(
        """{"exchange": {"name": "okx", "key": "SECRET", "ccxt_config": {"headers": {"x": "SECRET"}}},
        "telegram": {"chat": "SECRET"}, "db_url": "SECRET", "mine": {"apiKey": "SECRET", "key": 3}, "fee": 0.003}"""
    )
    Path("main.json").write_text(
        """{ // a comment
        "add_config_files": ["private.json"], /* another */ "fee": 0.002,
        "exchange": {"pair_whitelist": ["BTC/USDT",]},
        }"""
    )
    exchange = {"name": "okx", "pair_whitelist": ["BTC/USDT"]}
    assert read_config("main.json") == {"exchange": exchange, "mine": {"key": 3}, "fee": 0.002}
    assert read_config(["main.json", "private.json"])["fee"] == 0.003


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('{\n"key": "SECRET" "fee": 1}', "line 2: this is not valid JSON"),
        ("[]", "not a JSON object"),
        ("[" * 100_000, "not valid JSON"),
        ('{"add_config_files": ["config.json"]}', "nests too deeply"),
        ('{"add_config_files": ["gone.json"]}', "gone.json: cannot read it"),
        ('{"exchange": {"pair_whitelist": "BTC/USDT"}}', "pair_whitelist"),
        ('{"fee": "0.1%"}', "'fee'"),
    ],
    ids=range(7),
)
def test_a_bad_config_is_refused(text, message):
    Path("config.json").write_text(text)
    with pytest.raises(ep.InputError, match=message) as caught:
        read_config("config.json")
    assert "SECRET" not in str(caught.value)


def test_without_the_extra_the_message_says_what_to_install():
    code = f"""
import sys, edgeproof as ep, edgeproof.cli
edgeproof.cli.app
assert "freqtrade" not in sys.modules
sys.modules["freqtrade"] = None
ep.backtest({strategy()!r}, [])
"""
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=False)
    assert done.stderr.endswith("In your clone of edgeproof, run: pip install '.[freqtrade]'\n")
