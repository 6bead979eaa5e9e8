"""What a strategy gets as `self.dp`."""

from collections.abc import Callable, Mapping, Sequence
from datetime import datetime
from typing import Any, NoReturn

from edgeproof.errors import InputError
from edgeproof.market.candles.freqtrade import SeriesKey
from edgeproof.market.candles.series import VALUES, CandleColumns
from edgeproof.market.clock import HOUR, NEVER, interval_name, parse_interval, to_datetime
from edgeproof.strategies.freqtrade.config import Config, is_futures
from edgeproof.strategies.freqtrade.library import FUNDING, TRADED

_PRIVATE = ("_exchange", "_pairlists", "_config")  # strategies reach for these all the same
_ANALYZED_ROWS = 1_000  # as many as the bot keeps


def frame_of(columns: CandleColumns, kind: str = "") -> Any:
    import pandas

    date = pandas.DatetimeIndex(columns.time.view("datetime64[ms]"), tz="UTC")
    if kind == FUNDING:
        return pandas.DataFrame({"date": date, FUNDING: columns.open, "open": columns.open}, copy=True)
    return pandas.DataFrame({"date": date, **{name: getattr(columns, name) for name in VALUES}}, copy=True)


def _closed(columns: CandleColumns, time: int) -> int:
    return int(columns.close_time.searchsorted(time, side="right"))


class DataProvider:
    """It shows only the candles that have closed by `now`. `series` is read by `SeriesKey`."""

    def __init__(
        self,
        config: Config,
        timeframe: str,
        pairs: Sequence[str],
        series: Mapping[Any, CandleColumns],
        now: int = NEVER,
    ) -> None:
        self._pairs, self._series, self.now = pairs, series, now
        self._kind = TRADED[is_futures(config)]
        self._frames: dict[SeriesKey, Any] = {}
        self._refusal: InputError | None = None
        self.timeframe = timeframe
        self.analyzed: Mapping[str, Any] = {}  # only callbacks get these, as in freqtrade's backtests
        self.analyzed_until: Callable[[str], int] | None = None  # for each pair, where that is not `now`

    def refuse(self, what: str) -> NoReturn:
        self._refusal = InputError(f"The strategy uses {what}, which edgeproof does not support.")
        raise self._refusal

    def repeat_refusal(self) -> None:
        """Call this after the strategy's code, which may have caught the refusal and gone on."""
        if self._refusal:
            raise self._refusal

    @property
    def runmode(self) -> Any:
        from freqtrade.enums import RunMode

        return RunMode.BACKTEST

    def current_whitelist(self) -> list[str]:
        return list(self._pairs)

    @property
    def available_pairs(self) -> list[tuple[str, str, str]]:
        return [(pair, self.timeframe, self._kind) for pair in self._pairs]

    def get_pair_dataframe(self, pair: str, timeframe: str | None = None, candle_type: Any = "") -> Any:
        kind = str(getattr(candle_type, "value", candle_type) or self._kind)
        key = SeriesKey(pair, HOUR if kind == FUNDING else parse_interval(timeframe or self.timeframe), kind)
        columns = self._series[key]
        if key not in self._frames:
            self._frames[key] = frame_of(columns, kind)
        return self._frames[key].iloc[: _closed(columns, self.now)].copy()

    historic_ohlcv = get_pair_dataframe

    def get_analyzed_dataframe(self, pair: str, timeframe: str) -> tuple[Any, datetime]:
        if timeframe != self.timeframe or pair not in self.analyzed:
            import pandas

            return pandas.DataFrame(), to_datetime(0)
        stop = _closed(self._series[pair], self.analyzed_until(pair) if self.analyzed_until else self.now)
        return self.analyzed[pair].iloc[max(stop - _ANALYZED_ROWS, 0) : stop], to_datetime(self.now)

    def market(self, pair: str) -> dict[str, Any]:
        """Only what the pair's name says."""
        base, _, rest = pair.partition("/")
        quote, _, settle = rest.partition(":")
        market = _Market(symbol=pair, base=base, quote=quote, settle=settle or None, spot=not settle, active=True)
        market.provider = self
        return market

    def get_funding_rate_timeframe(self) -> str:
        return interval_name(HOUR)

    def send_msg(self, message: str, *, always_send: bool = False) -> None:
        """A backtest sends none."""

    def check_delisting(self, pair: str) -> None:
        """A backtest knows of none."""

    def __getattr__(self, name: str) -> NoReturn:
        from freqtrade.data import dataprovider

        if name in _PRIVATE or (name[0] != "_" and hasattr(dataprovider.DataProvider, name)):
            self.refuse(f"self.dp.{name}")
        raise AttributeError(f"self.dp has no attribute {name!r}")


class _Market(dict[str, Any]):
    provider: DataProvider

    def __missing__(self, key: str) -> NoReturn:
        self.provider.refuse(f"self.dp.market(...)[{key!r}]")

    def get(self, key: str, default: Any = None) -> Any:
        return self[key]
