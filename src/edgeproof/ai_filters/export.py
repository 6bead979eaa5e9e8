"""From a backtest to a dataset: a chunk for each run, then one merged file."""

import hashlib
import json
import os
import time
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import polars as pl

from edgeproof.ai_filters.dataset import FORMAT_VERSION, DatasetRow, files_of, read_rows, slug, whole_rows
from edgeproof.ai_filters.payload import Payload, from_json, payload_of, to_json
from edgeproof.errors import InputError, NotEnoughDataError, StrictModel, unknown_name
from edgeproof.execution.entry_filter import Entry, EntryFilter
from edgeproof.notices import Notice
from edgeproof.results.run import Run

Folder = str | os.PathLike[str]

EXPORT_DIR = Path("data/ai/export")

_SUBSTANCE = ("symbol", "direction", "timestamp", "profit", "payload", "systemPrompt", "humanPrompt")


class ExportSettings(StrictModel):
    ai_export_dir: Path = EXPORT_DIR


class EntryLog:
    """An entry filter that keeps each entry's payload for `write_chunk`, and leaves the decision to `inner`."""

    def __init__(self, inner: EntryFilter | None = None) -> None:
        self.inner = inner
        self.terms = getattr(inner, "terms", {})
        self.vetoes = 0
        self._payloads: dict[tuple[str, int], str] = {}  # as text, which takes a fraction of the room

    def veto(self, entry: Entry) -> str | None:
        if self.inner and (reason := self.inner.veto(entry)) is not None:
            self.vetoes += 1
            return reason
        self._payloads[entry.symbol, entry.time] = to_json(payload_of(entry))
        return None

    def warnings(self) -> list[Notice]:
        return self.inner.warnings() if self.inner else []

    def payload(self, symbol: str, time: int) -> Payload:
        if (symbol, time) not in self._payloads:
            raise InputError("This log did not see the run's entries. Pass it to the backtest as `entry_gate`.")
        payload: Payload = from_json(self._payloads[symbol, time])
        return payload


@dataclass(frozen=True)
class Merged:
    path: Path
    strategy: str
    rows: int
    chunks: int
    duplicates: int
    runs: tuple[str, ...]
    warnings: tuple[Notice, ...]


def write_chunk(run: Run, log: EntryLog, folder: Folder = EXPORT_DIR) -> Path:
    """Writes a row for each closed trade. The same run again replaces its own chunk."""
    if "signal_time" not in run.trades.columns:
        raise InputError(f"{run.strategy} has no entries to filter. Only signal strategies and token filters export.")
    closed = run.trades.filter(pl.col("exit_time").is_not_null()).with_columns(pl.col(pl.Datetime).dt.epoch("ms"))
    recipe = run.recipe
    config = _digest([run.strategy, recipe.code_hash, recipe.params, recipe.settings])
    run_id = _digest([config, recipe.data_hashes, run.start, run.end, closed["pnl"].to_list()])
    labels = {"backtestRunId": run_id, "configId": config, "simulated": run.simulated, "filtered": log.vetoes > 0}
    rows = (
        _row(trade, log.payload(trade["symbol"], trade["signal_time"])) | labels
        for trade in closed.iter_rows(named=True)
    )
    return _write(Path(folder).expanduser() / f"ai-dataset-{slug(run.strategy)}-chunk-{run_id}.jsonl", rows)


def merge_chunks(
    folder: Folder = EXPORT_DIR, *, strategy: str | None = None, runs: Collection[str] = (), all_runs: bool = False
) -> Merged:
    """Merges the latest run's chunks, or else those of `runs`, or of all the runs of one strategy."""
    folder = Path(folder).expanduser()
    chunks = sorted((path for _, path in files_of(folder, "chunk", strategy)), key=lambda path: path.stat().st_mtime_ns)
    if not chunks:
        raise InputError(f"{folder} holds no chunks. Run `edgeproof backtest` with --ai first.")
    warnings: list[Notice] = []
    found = [row for path in chunks for row in read_rows(path, torn=warnings)]
    if not found:
        raise NotEnoughDataError(" ".join([f"The chunks in {folder} hold no closed trade.", *warnings]))
    if not chunks[-1].stat().st_size:
        text = f"The latest chunk, {chunks[-1].name}, holds no closed trade, so these rows are older."
        warnings.append(Notice("latest_chunk_empty", text))
    chosen = _chosen(found, runs, all_runs)
    rows = _without_duplicates(chosen)

    # Later than every earlier dataset, even if the clock says otherwise, since the latest is the default.
    stamp = max([time.time_ns() // 10**6, *(int(stamp) + 1 for stamp, _ in files_of(folder, "merged"))])
    path = _write(folder / f"ai-dataset-{slug(rows[0].strategy)}-merged-{stamp}.jsonl", whole_rows(rows))
    kept = {(row.strategy, row.run) for row in chosen}
    if others := [row for row in found if (row.strategy, row.run) not in kept]:
        text = f"Other runs are left out: {_listed(others)}. Choose with --strategy, --run or --all-runs."
        warnings.append(Notice("runs_left_out", text))
    return Merged(
        path=path,
        strategy=rows[0].strategy,
        rows=len(rows),
        chunks=len({row.path for row in chosen}),
        duplicates=len(chosen) - len(rows),
        runs=tuple(sorted({row.run for row in chosen} - {""})),
        warnings=(*warnings, *mixture_warnings(rows)),
    )


def mixture_warnings(rows: Sequence[DatasetRow]) -> Iterator[Notice]:
    if len({(row.strategy, row.run) for row in rows}) > 1:
        yield Notice("mixed_runs", f"The rows come from several runs: {_listed(rows)}.")
    if (configs := len({row.config for row in rows})) > 1:
        yield Notice(
            "mixed_configurations",
            f"The rows mix {configs:,} configurations, so one market move may count several times.",
        )
    if len({row.simulated for row in rows}) > 1:
        yield Notice("mixed_simulated_and_real", "The rows mix simulated and real data.")


def _row(trade: dict[str, Any], payload: Payload) -> dict[str, Any]:
    signal = payload["signal"]
    return {
        "formatVersion": FORMAT_VERSION,
        "signalId": signal["signalId"],
        "strategyName": signal["strategy"],
        "symbol": signal["symbol"],
        "direction": signal["direction"],
        "timestamp": signal["timestamp"],
        "profit": trade["pnl"],
        "payload": payload,
        "tradeResult": {
            "entryTimestamp": trade["entry_time"],
            "entryPrice": trade["entry_price"],
            "exitTimestamp": trade["exit_time"],
            "exitPrice": trade["exit_price"],
            "exitReason": trade["reason"],
            "qty": trade["quantity"],
            "stake": trade["stake_usd"],
            "netProfit": trade["pnl"],
        },
    }


def _chosen(rows: Sequence[DatasetRow], runs: Collection[str], all_runs: bool) -> list[DatasetRow]:
    """`rows` ends with the latest chunk."""
    known = {row.run for row in rows}
    if unknown := set(runs) - known:
        raise InputError(unknown_name("run", min(unknown), sorted(known - {""})))
    if not runs:
        last = rows[-1]
        return [row for row in rows if row.strategy == last.strategy and (all_runs or row.run == last.run)]
    chosen = [row for row in rows if row.run in runs]
    if len({row.strategy for row in chosen}) > 1:
        raise InputError(f"A dataset holds one strategy, but these are: {_listed(chosen)}. Add --strategy.")
    return chosen


def _without_duplicates(rows: Sequence[DatasetRow]) -> list[DatasetRow]:
    firsts: dict[str, DatasetRow] = {}
    for row in rows:
        if (first := firsts.setdefault(row.id, row)) is not row:
            one, other = whole_rows([first, row])
            if differing := [key for key in _SUBSTANCE if one.get(key) != other.get(key)]:
                raise InputError(
                    f"{first.place} and {row.place} both hold signal {row.id!r:.60}, but its `{differing[0]}` differs. "
                    "Delete the chunk that is out of date, or choose one run with --run."
                )
    return sorted(firsts.values(), key=DatasetRow.order)


def _listed(rows: Iterable[DatasetRow], most: int = 8) -> str:
    runs = list(dict.fromkeys(f"{row.strategy} {row.run}".strip() for row in rows))
    return ", ".join(runs[-most:]) + (f" and {len(runs) - most:,} more" if len(runs) > most else "")


def _digest(value: object) -> str:
    return hashlib.sha256(json.dumps(value, default=str).encode()).hexdigest()[:12]


def _write(path: Path, rows: Iterator[dict[str, Any]]) -> Path:
    """The file appears whole or not at all."""
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with TemporaryDirectory(prefix=".saving-", dir=path.parent) as draft:
            with Path(draft, path.name).open("w", encoding="utf-8", newline="\n") as file:
                file.writelines(f"{to_json(row)}\n" for row in rows)
            return Path(draft, path.name).replace(path)
    except OSError as error:
        raise InputError(f"Cannot write to {path.parent}: {error.strerror}. Choose another folder.") from error
