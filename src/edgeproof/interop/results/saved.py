"""Opens the folder that `--out` or `save` wrote for a run."""

import math
import os
from collections.abc import Collection
from datetime import datetime
from pathlib import Path
from typing import Any

import polars as pl
from pydantic import BaseModel, ConfigDict, Field, ValidationError

from edgeproof.errors import InputError
from edgeproof.interop.results.tools.curve import equity_points
from edgeproof.market.clock import TIME_TYPE, parse_time, to_datetime
from edgeproof.market.tables.opening import open_table
from edgeproof.market.tables.text_files import ROW
from edgeproof.notices import Notice
from edgeproof.results.builder import equity_frame
from edgeproof.results.exposure import EXPOSURE_COLUMNS
from edgeproof.results.run import Benchmark, Recipe, Run, RunTable
from edgeproof.results.schema import OPTIONAL_TRADE_COLUMNS, TRADE_COLUMNS, decisions_frame
from edgeproof.results.warnings import coverage_warnings

_FORMAT_VERSION = 1
_TOO_MANY_FAILED = "This result is unreliable: too many of its model calls failed."
# What `run.json` holds that follows from the rest. Any other key is one of the kind's own figures.
_DERIVED = {
    *("edgeproof_version", "end", "final_equity", "return_pct", "max_drawdown_pct", "closed_trades", "win_rate_pct"),
    *("expectancy_usd", "profit_factor", "sharpe", "sortino", "costs_usd", "breakeven_cost_bps", "equity_curve"),
    "breakdown",
}


class _Named(BaseModel):
    name: str


class _SavedTable(BaseModel):
    note: str = ""
    rows: list[dict[str, Any]] = []


class _SavedRun(BaseModel):
    model_config = ConfigDict(extra="allow")

    format_version: int
    start: datetime
    cash: float | None = Field(gt=0, allow_inf_nan=False)
    simulated: bool
    complete: bool
    strategy: str = ""
    kind: str = ""
    market: str = ""
    currency: str | None = "USD"
    recipe: Recipe = Recipe({}, {}, None, {})
    time_in_position_pct: float | None = None
    coverage_pct: float | None = 100.0
    funnel: dict[str, int] = {}
    benchmark: _Named | None = None
    tables: dict[str, _SavedTable] = {}
    trades: list[Any] | None = []
    texts: list[str] = Field(default=[], alias="warnings")
    warning_codes: list[str | None] | None = None

    @property
    def figures(self) -> dict[str, Any]:
        return {key: value for key, value in (self.model_extra or {}).items() if key not in _DERIVED}

    @property
    def notices(self) -> tuple[Notice, ...]:
        codes = self.warning_codes or [None] * len(self.texts)
        saved = [Notice(code or "uncoded", text) for code, text in zip(codes, self.texts, strict=False)]
        if self.warning_codes is None:
            # The first release saved no codes, but its figures tell the worst.
            if isinstance(bill := self.figures.get("model"), dict) and not bill.get("reliable", True):
                saved.append(Notice("model_unreliable", _TOO_MANY_FAILED))
            saved += coverage_warnings(_known(self.coverage_pct))
        return tuple({str(notice): notice for notice in saved}.values())


def saved_folder(source: Any) -> Path | None:
    """The folder that `source` names, or whose `run.json` it names."""
    if not isinstance(source, str | os.PathLike):
        return None
    path = Path(source).expanduser()
    return path if path.is_dir() else path.parent if path.name == "run.json" else None


def load_run(folder: Path) -> Run:
    """All but its prices, candles, fills and plots, which are not saved."""
    saved = _document(folder)
    # The first release saved neither the benchmark nor the exposure.
    benchmark, exposure = (_if_there(folder / f"{name}.parquet") for name in ("benchmark", "exposure"))
    held = _exposure(exposure) if exposure else None
    decisions = _if_there(folder / "decisions.parquet")
    return Run(
        strategy=saved.strategy,
        kind=saved.kind,
        universe=saved.market,
        cash=_known(saved.cash),
        currency=saved.currency,
        start=to_datetime(parse_time(saved.start, "start")),
        equity=_equity(folder / "equity.parquet") if saved.cash else _frame(folder / "equity.parquet", ["time"]),
        trades=_trades(folder / "trades.parquet"),
        trades_known=saved.trades is not None,
        decisions=_frame(decisions) if decisions else decisions_frame(()),
        funnel=saved.funnel,
        time_in_position_pct=_known(saved.time_in_position_pct),
        coverage_pct=_known(saved.coverage_pct),
        warnings=saved.notices,
        simulated=saved.simulated,
        complete=saved.complete,
        recipe=saved.recipe,
        figures=saved.figures,
        tables={
            name: RunTable(pl.DataFrame(each.rows, infer_schema_length=None, strict=False), each.note)
            for name, each in saved.tables.items()
        },
        benchmark=Benchmark(saved.benchmark.name, _equity(benchmark)) if saved.benchmark and benchmark else None,
        measure_exposure=lambda: held,
    )


def _known(value: float | None) -> float:
    return math.nan if value is None else value


def _if_there(path: Path) -> Path | None:
    return path if path.is_file() else None


def _document(folder: Path) -> _SavedRun:
    path = folder / "run.json"
    mend = "Name a folder that `edgeproof backtest --out` wrote, or one file. Only `import` takes a folder of files."
    try:
        saved = _SavedRun.model_validate_json(path.read_bytes())
    except OSError as error:
        raise InputError(f"{path}: cannot open it ({error.strerror or error}). {mend}") from None
    except ValidationError as error:
        first = error.errors()[0]
        problem = ": ".join([*map(str, first["loc"]), first["msg"]])
        raise InputError(f"{path}: this is not a saved run ({problem}). {mend}") from None
    if saved.format_version != _FORMAT_VERSION:
        raise InputError(
            f"{path}: its format_version is {saved.format_version}, and this edgeproof reads {_FORMAT_VERSION}. "
            "Upgrade edgeproof, or run the backtest again."
        )
    return saved


def _frame(path: Path, required: Collection[str] = ()) -> pl.DataFrame:
    table = open_table(path)
    return table.load([*table.columns, *required]).frame.drop(ROW)


def _equity(path: Path) -> pl.DataFrame:
    return equity_frame(*equity_points(open_table(path)))


def _trades(path: Path) -> pl.DataFrame:
    frame, declared = _frame(path, TRADE_COLUMNS), TRADE_COLUMNS | OPTIONAL_TRADE_COLUMNS
    kinds = [(kind, declared[name]) for name, kind in frame.schema.items() if name in declared]
    if any(kind != wanted for kind, wanted in kinds if wanted in (TIME_TYPE, pl.Float64)):
        raise InputError(f"{path}: its columns have changed type since it was saved. Run the backtest again.")
    return frame


def _exposure(path: Path) -> pl.DataFrame:
    frame = _frame(path, EXPOSURE_COLUMNS).select(*EXPOSURE_COLUMNS)
    whole = pl.all_horizontal(pl.all().is_not_null(), pl.selectors.float().is_finite(), pl.col("start") < pl.col("end"))
    if frame.schema != EXPOSURE_COLUMNS or not frame.select(whole.all()).item():
        raise InputError(f"{path}: it has changed since it was saved. Run the backtest again.")
    return frame.sort("start", maintain_order=True)
