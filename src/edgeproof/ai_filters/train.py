"""Judges filters on past trades, without replaying the market. Nothing is fitted."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import product
from pathlib import Path
from typing import Any

import polars as pl

from edgeproof.ai_filters.dataset import DatasetRow, latest_dataset, parts_of, read_rows
from edgeproof.ai_filters.export import EXPORT_DIR, mixture_warnings
from edgeproof.ai_filters.judge import File, FunctionLike, Judge, checked_quality
from edgeproof.ai_filters.replay import refuse_old_rows, replay
from edgeproof.ai_filters.scores import Score
from edgeproof.ai_filters.trials import filters_tried, unsealed
from edgeproof.ai_filters.variant import Variant, assess
from edgeproof.errors import InputError, NotEnoughDataError
from edgeproof.llm.model import Model
from edgeproof.market.clock import NEVER, Moment, iso, parse_time, time_column
from edgeproof.notices import Notice
from edgeproof.trials.ledger import seal_of

MOST_PARALLEL = 256
MOST_SAMPLES = 100

_FIRST_BITCOIN = 1_230_768_000_000


@dataclass(frozen=True, eq=False, repr=False)
class FilterResult:
    """Each variant's result on the same rows. `score` and `verdict` are those of the first."""

    dataset: Path
    strategy: str
    simulated: bool
    dataset_rows: int
    trades: pl.DataFrame  # time, signal_id, symbol, direction, profit, stake: the rows that were judged
    variants: tuple[Variant, ...]
    warnings: tuple[Notice, ...]

    @property
    def score(self) -> Score:
        return self.variants[0].score

    @property
    def verdict(self) -> str:
        return self.variants[0].verdict

    def __repr__(self) -> str:
        return f"<FilterResult {self.strategy}, {len(self.trades):,} trades: {self.verdict}>"


def ai_train(
    dataset: File = EXPORT_DIR,
    *,
    model: Model | Sequence[Model] | None = None,
    prompt: File | Sequence[File] | None = None,
    adapter: FunctionLike | Sequence[FunctionLike] | None = None,
    gate: FunctionLike | Sequence[FunctionLike] | None = None,
    min_quality: int = 4,
    recent: int = 50,
    since: Moment | None = None,
    until: Moment | None = None,
    parallel: int = 4,
    repeat: int = 1,
    home: File | None = None,
    on_progress: Callable[[float], object] | None = None,
) -> FilterResult:
    """Puts the `recent` latest trades (0 for all) before a filter, and tests its approvals against chance.

    `dataset` is a file, or a folder whose latest merged file is meant. With no `model` or `gate`, the built-in rules
    answer. Lists compare side by side: each model with each prompt and adapter, then each gate. `since` is included and
    `until` is not. `repeat` asks a model that many times for each row, to show how often it changes its mind.

    `home` is a workspace. Each threshold of each filter is then a trial in its ledger, the filters that it already
    holds for these dates count too, and sealed trades are left out.
    """
    min_quality = checked_quality(min_quality)
    for name, value, most in (("parallel", parallel, MOST_PARALLEL), ("repeat", repeat, MOST_SAMPLES)):
        if not 1 <= value <= most:
            raise InputError(f"{name}: {value} is not allowed. Give a number from 1 to {most}.")
    if recent < 0:
        raise InputError(f"recent: {recent} is not allowed. Give a number of rows, or 0 for all.")
    judges, skipped = _judges(_many(model), _many(prompt), _many(adapter), _many(gate))
    path = Path(dataset).expanduser()
    path = latest_dataset(path) if path.is_dir() or path == EXPORT_DIR else path
    found, repeats = _read(path)
    rows, sealed = unsealed(_between(found, since, until), seal_of(home))
    rows = rows[-recent:]
    for judge in judges:
        refuse_old_rows(judge, rows)

    done = 0.0

    def on_row(count: float) -> None:
        nonlocal done
        done += count
        if on_progress:
            on_progress(100 * done / (len(rows) * len(judges)))

    trades = _trades(rows)
    answered = [(judge, replay(judge, rows, repeat, parallel, on_row)) for judge in judges]
    tried, counting = filters_tried(answered, rows, home)
    variants = tuple(assess(judge, rows, trades, replayed, min_quality, tried) for judge, replayed in answered)
    return FilterResult(
        dataset=path,
        strategy=", ".join(sorted({row.strategy for row in rows})),
        simulated=any(row.simulated for row in rows),
        dataset_rows=len(found),
        trades=trades,
        variants=variants,
        warnings=(
            *dict.fromkeys(_variant_warnings(variants)),
            *skipped,
            *repeats,
            *sealed,
            *counting,
            *_row_warnings(rows),
        ),
    )


def _many(given: object) -> list[Any]:
    return list(given) if isinstance(given, list | tuple) else [] if given is None else [given]


def _judges(
    models: list[Any], prompts: list[Any], adapters: list[Any], gates: list[Any]
) -> tuple[list[Judge], list[Notice]]:
    """Those that can be replayed, and a word on each of the others."""
    judges = []
    if models or prompts or adapters or not gates:
        choices = product(models or [None], prompts or [None], adapters or [None])
        judges += [Judge.of(model, prompt, adapter, None) for model, prompt, adapter in choices]
    judges += [Judge.of(None, None, None, gate) for gate in gates]
    names = Counter(judge.name for judge in judges)
    judges = [
        replace(each, name=f"{each.name} #{at}") if names[each.name] > 1 else each for at, each in enumerate(judges, 1)
    ]
    skipped = [
        Notice("filter_live_only", f"The filter {each.name} is live-only, so it was skipped.")
        for each in judges
        if each.is_live_only
    ]
    if len(skipped) == len(judges):
        raise NotEnoughDataError(f"{' '.join(skipped)} Nothing is left to judge on past trades.")
    return [judge for judge in judges if not judge.is_live_only], skipped


def _read(path: Path) -> tuple[list[DatasetRow], list[Notice]]:
    """In order of time. A trade counted twice would pass for twice the evidence."""
    rows = [row for part in parts_of(path) for row in read_rows(part)]
    if not rows:
        raise NotEnoughDataError(f"{path} holds no rows. Export a backtest that has closed trades.")
    distinct = {(row.id, row.time, row.symbol, row.direction, row.profit): row for row in rows}
    repeats = len(rows) - len(distinct)
    warnings = [Notice("repeated_rows", f"Repeated rows are left out: {repeats:,}.")] if repeats else []
    return sorted(distinct.values(), key=DatasetRow.order), warnings


def _between(rows: list[DatasetRow], since: Moment | None, until: Moment | None) -> list[DatasetRow]:
    first = 0 if since is None else parse_time(since, "since")
    stop = NEVER if until is None else parse_time(until, "until")
    if kept := [row for row in rows if first <= row.time < stop]:
        return kept
    raise NotEnoughDataError(
        f"No row is in those dates. The rows run from {iso(rows[0].time)} to {iso(rows[-1].time)}."
    )


def _trades(rows: Sequence[DatasetRow]) -> pl.DataFrame:
    return pl.DataFrame(
        [
            time_column("time", [row.time for row in rows]),
            pl.Series("signal_id", [row.id for row in rows], pl.String),
            pl.Series("symbol", [row.symbol for row in rows], pl.String),
            pl.Series("direction", [row.direction for row in rows], pl.String),
            pl.Series("profit", [row.profit for row in rows], pl.Float64),
            pl.Series("stake", [row.stake for row in rows], pl.Float64),
        ]
    )


def _variant_warnings(variants: Sequence[Variant]) -> Iterator[Notice]:
    counts = Counter(warning for variant in variants for warning in variant.warnings)
    for variant in variants:
        yield from (each if counts[each] == len(variants) else each.about(variant.name) for each in variant.warnings)
    if len({tuple(variant.answers["outcome"] == "ok") for variant in variants}) > 1:
        yield Notice(
            "variants_failed_differently",
            "The variants failed on different rows, so their figures are not over quite the same trades.",
        )


def _row_warnings(rows: Sequence[DatasetRow]) -> Iterator[Notice]:
    yield from mixture_warnings(rows)
    if twins := len(rows) - len({(row.time, row.symbol, row.direction) for row in rows}):
        yield Notice(
            "twin_rows", f"Rows that share their time, symbol and direction with another: {twins:,}. Each one counts."
        )
    if any(row.filtered for row in rows):
        yield Notice(
            "already_filtered", "These trades had already passed a filter. The entries that it vetoed are not here."
        )
    if not all(row.has_payload for row in rows):
        yield Notice(
            "rows_without_payload", "Old rows hold a finished prompt in place of a payload. It was sent as it stands."
        )
    if rows[0].time < _FIRST_BITCOIN:
        yield Notice(
            "implausible_timestamp",
            f"{rows[0].place} is dated {iso(rows[0].time)}. A `timestamp` is read as milliseconds.",
        )
