"""Recognises a result file, and reads it with what the user has said about it."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, fields, replace
from functools import cached_property
from numbers import Real
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from edgeproof.errors import EdgeproofError, InputError, unknown_name
from edgeproof.interop.results.matching import candles_for
from edgeproof.interop.results.opening import ResultFile, open_result
from edgeproof.interop.results.prices import GivenCandles
from edgeproof.interop.results.record import record_run
from edgeproof.interop.results.saved import load_run, saved_folder
from edgeproof.interop.results.statement import Statement
from edgeproof.interop.results.tools import (
    backtesting_py,
    binance,
    bybit,
    ccxt,
    curve,
    freqtrade,
    freqtrade_bot,
    hyperliquid,
    metatrader,
    plain,
    tradingview,
    vectorbt,
)
from edgeproof.market.candles.files import Data
from edgeproof.market.clock import Moment, iso, parse_time
from edgeproof.market.tables.file_options import FileOptions
from edgeproof.market.tables.opening import DataFile
from edgeproof.notices import Notice, abridged
from edgeproof.results.builder import with_warnings
from edgeproof.results.run import Run
from edgeproof.trials.ledger import Folder, TrialLedger
from edgeproof.trials.record import TrialRecord

# The first that knows a file reads it.
_TOOLS = (
    *(freqtrade, freqtrade_bot, metatrader, tradingview, backtesting_py, vectorbt),
    *(plain, hyperliquid, bybit, ccxt, binance, curve),
)
_KNOWN = """These can be read:
  freqtrade: a backtest's zip or JSON, or the bot's SQLite database
  TradingView: the list of trades, as CSV or XLSX
  MetaTrader 5: the tester's report, as HTML or XLSX
  backtesting.py and vectorbt: the table of trades
  Binance trade history, Bybit closed PnL, Hyperliquid trade history or fills, and ccxt's list of trades
  any table of trades, with the columns symbol, entry_time, exit_time and pnl
  any equity curve, with the columns time and equity"""
_ORIGIN = "import"


class UnrecognisedError(InputError):
    """A file is no result of a kind that can be read."""


@dataclass(frozen=True)
class Contents:
    """All that a source holds: statements, which have the fills, or else a run that was saved."""

    name: str
    all: Sequence[Statement] = ()
    wanted: str | None = None
    options: FileOptions = field(default_factory=FileOptions)
    saved: Run | None = None

    @property
    def chosen(self) -> Statement:
        """The only one, or the one that was asked for."""
        names = [each.name or "" for each in self.all]
        if not names:
            raise InputError(f"{self.name}: this is a saved run, which has no fills. Name the file that it came from.")
        if len(names) == 1 and not (self.wanted and names[0]):
            return replace(self.all[0], name=self.wanted or self.all[0].name)
        if not self.wanted:
            raise InputError(
                f"{self.name}: it holds {len(names):,} results: {abridged(names, 12)}. "
                f"Choose one with --strategy, or after the file's name, as in {Path(self.name).name}:{names[0]}."
            )
        if self.wanted not in names:
            raise InputError(f"{self.name}: {unknown_name('strategy', self.wanted, names)}")
        return self.all[names.index(self.wanted)]

    @property
    def others(self) -> list[Statement]:
        return [each for each in self.all if len(self.all) > 1 and each.name != self.wanted]


@dataclass(frozen=True, kw_only=True)
class ResultReader:
    """Reads any number of results. `read_run` describes its fields, which supply only what a file lacks."""

    data: "Data | None" = None
    symbol: str | None = None
    cash: float | None = None
    strategy: str | None = None
    start: Moment | None = None
    end: Moment | None = None
    timezone: str | None = None
    date_format: str | None = None
    skip_bad_rows: bool = False
    checked_prices: Sequence[str] = ()

    def __post_init__(self) -> None:
        if self.cash is not None and not (isinstance(self.cash, Real) and 0 < self.cash < np.inf):
            raise InputError(f"cash: {self.cash!r} is not allowed. Give a number above 0.")

    @cached_property
    def _prices(self) -> GivenCandles:
        return GivenCandles(self.data)

    def contents(self, source: Any, equity: Any = None, *, role: str = "the frame") -> Contents:
        """`equity` is the tool's own curve, to go with a table of trades. `role` names what is not a file."""
        if folder := saved_folder(source):
            return Contents(str(folder), saved=load_run(folder))
        source, wanted = _split(source)
        if type(source).__name__ == "_Stats":  # what `Backtest.run` gives in backtesting.py
            source, equity = source["_trades"], source["_equity_curve"][["Equity"]]
        file = self._open(source, role, wanted or self.strategy)
        found = next(filter(None, (tool.read(file) for tool in _TOOLS)), None)
        if not found:
            columns = f" Its columns are: {', '.join(file.tables[0].headings):.300}." if file.tables else ""
            raise UnrecognisedError(f"{file.name}: this is not a result that edgeproof knows.{columns} {_KNOWN}")
        if len(found) > 1:
            found = [replace(each, name=each.name or each.currency or "other") for each in found]
        if equity is not None:
            found = [self._with_curve(each, equity) for each in found]
        return Contents(file.name, list(map(self._completed, found)), file.strategy, file.options)

    def run(self, contents: Contents, home: Folder | None = None) -> Run:
        """The chosen result. With a workspace, it and every other in the file is a trial in the ledger."""
        if contents.saved:
            runs = [contents.saved]
        else:
            others = contents.others if home is not None else []
            runs = [self._run(each, contents) for each in (contents.chosen, *others)]
        return with_warnings(runs[0], *_record(runs, home))

    def runs_in(self, folder: DataFile, home: Folder | None) -> tuple[list[tuple[Path, Run]], list[Notice]]:
        """Every result under a folder, and a warning for each file that was passed over."""
        runs, warnings = [], []
        for path in _entries(Path(folder).expanduser()):
            try:
                contents = self.contents(replace(folder, path=path))
                made = [contents.saved] if contents.saved else [self._run(each, contents) for each in contents.all]
                runs += [(path, run) for run in made]
            except UnrecognisedError:
                warnings.append(Notice("file_unrecognised", f"{path} is not a result, and was passed over."))
            except EdgeproofError as error:
                warnings.append(Notice("file_not_imported", f"This file was not counted. {error}"))
        if not runs:
            faults = "".join(f"\n{each}" for each in warnings[:5])
            raise InputError(f"{folder}: there is no result in this folder. {_KNOWN}{faults}")
        return runs, warnings + _record([run for _, run in runs], home)

    def _open(self, source: Any, role: str, strategy: str | None) -> ResultFile:
        options = FileOptions(self.timezone, self.date_format, self.skip_bad_rows)
        return open_result(source, role, options, self._prices, strategy)

    def _with_curve(self, statement: Statement, equity: Any) -> Statement:
        """Backtesters stamp a value with the opening of its candle, and it was known at the close."""
        file = self._open(equity, "the equity", None)
        if not (found := curve.read(file)) or found[0].curve is None:
            raise InputError(f"{file.name}: this is not an equity curve. Give it the columns time and equity.")
        times, values = found[0].curve
        bar = int(np.diff(times).min()) if len(times) > 1 and statement.tool in ("backtesting.py", "vectorbt") else 0
        cash = found[0].cash
        if statement.trades is not None and (statement.fills["time"] < times[0] + bar).any():
            # A fill on the first candle has already moved the first value.
            whole = statement.trades.select(
                (pl.col("exit_time").is_not_null() | pl.col("marked")).fill_null(False).all()
            )
            cash = self.cash or (round(values[-1] - statement.trades["pnl"].sum(), 6) if whole.item() else None)
        return replace(
            statement,
            cash=statement.cash or cash,
            curve=(times + bar, values),
            start=int(times[0]),
            bar=bar or statement.bar,
            notes=tuple(note for note in statement.notes if note.code != "open_trades_left_out"),
        )

    def _completed(self, statement: Statement) -> Statement:
        notes = statement.notes
        if self.cash and statement.cash and self.cash != statement.cash and statement.trades is not None:
            text = f"The file states its starting cash, {statement.cash:,.10g}, so --cash was not used."
            notes += (Notice("cash_ignored", text),)
        if statement.trades is not None and statement.trades["symbol"].has_nulls():
            markets = list(self._prices.markets)
            symbol = pl.col("symbol").fill_null(
                pl.lit(self.symbol or (markets[0] if len(markets) == 1 else None), pl.String)
            )
            statement = replace(
                statement, trades=statement.trades.with_columns(symbol), fills=statement.fills.with_columns(symbol)
            )
        start, end = (
            moment and parse_time(moment, name) for name, moment in (("start", self.start), ("end", self.end))
        )
        return replace(
            statement,
            cash=statement.cash or (self.cash and float(self.cash)),
            start=statement.start or start or None,
            end=statement.end or end or None,
            notes=notes,
        )

    def _run(self, statement: Statement, contents: Contents) -> Run:
        name = contents.name
        candles, notes = candles_for(statement, self._prices, name, self.symbol)
        notes += contents.options.take_notes(name)
        return record_run(replace(statement, notes=(*notes, *statement.notes)), name, candles, self.checked_prices)


def read_run(source: Any, *, equity: Any = None, home: Folder | None = None, **options: Any) -> Run:
    """Reads another tool's result, or a folder that `save` or `--out` wrote. The format is recognised from the file.

    Args:
        source: A path, a Polars or pandas frame, an equity Series, backtesting.py's statistics, or ccxt's list.
        equity: The tool's own equity curve, to go with a table of trades.
        home: A workspace. The result is then a trial in its ledger.
        options: `data` is candles, with which open positions are valued at each step. `symbol`, `cash`, `start` and
            `end` supply what the file lacks. `strategy` chooses one of several results, or names a lone one.
            `timezone`, `date_format` and `skip_bad_rows` say how to read the result, and do not apply to the candles.
            `checked_prices` lists the suspect candles that are real.
    """
    reader = reader_with(options)
    return reader.run(reader.contents(source, equity), home)


def reader_with(options: dict[str, Any]) -> ResultReader:
    known = [each.name for each in fields(ResultReader)]
    if unknown := sorted(options.keys() - known):
        raise InputError(unknown_name("option", unknown[0], known))
    return ResultReader(**options)


def _split(source: Any) -> tuple[Any, str | None]:
    """`results.zip:Name` chooses one of a file's results."""
    if not isinstance(source, str | os.PathLike) or Path(source).expanduser().exists():
        return source, None
    path, _, name = os.fspath(source).rpartition(":")
    if not Path(path).expanduser().is_file():
        return source, None
    return replace(source, path=path) if isinstance(source, DataFile) else path, name


def _entries(folder: Path) -> Iterator[Path]:
    """Its files and saved runs, without what freqtrade writes beside a result."""
    for parent, folders, files in os.walk(folder):
        if "run.json" in files:
            folders.clear()
            yield Path(parent)
            continue
        folders[:] = sorted(name for name in folders if not name.startswith("."))
        beside = (".meta.json", "_config.json", "_market_change.feather", ".pkl", ".py", ".png", "-wal", "-shm")
        yield from (Path(parent, name) for name in sorted(files) if name[0] not in ".~" and not name.endswith(beside))


def _record(runs: list[Run], home: Folder | None) -> list[Notice]:
    if home is None:
        return []
    with TrialLedger(home) as ledger:
        ledger.record_all([TrialRecord.of_run(run, _ORIGIN) for run in runs])
        seal = ledger.seal
    warnings = list(ledger.warnings)
    if seal is not None and any(parse_time(run.end, "end") > seal for run in runs):
        text = (
            f"An imported result goes past the seal at {iso(seal)}, so the sealed days that it covers have been seen."
        )
        warnings.append(Notice("imported_past_seal", text))
    return warnings
