"""Filters as trials: each threshold goes into the ledger, and the seal holds for datasets too."""

from collections.abc import Iterator, Sequence

from edgeproof.ai_filters.dataset import DatasetRow
from edgeproof.ai_filters.judge import QUALITIES, Judge
from edgeproof.ai_filters.replay import Replayed
from edgeproof.errors import InputError
from edgeproof.market.clock import iso
from edgeproof.notices import Notice
from edgeproof.strategies.base import stopped_at_seal
from edgeproof.trials.ledger import Folder, TrialLedger
from edgeproof.trials.record import TrialRecord, digest

_ORIGIN = "ai-train"


def unsealed(rows: list[DatasetRow], seal: int | None) -> tuple[list[DatasetRow], list[Notice]]:
    """A trade that closed after the seal is sealed too, since its profit tells of those days."""
    if seal is None:
        return rows, []
    if not (kept := [row for row in rows if _end(row) <= seal]):
        raise InputError(
            f"Every one of these trades is sealed: this workspace keeps the data from {iso(seal)} on unseen. "
            "Choose earlier dates, or export a backtest that stops at the seal."
        )
    return kept, [stopped_at_seal(seal)] if len(kept) < len(rows) else []


def filters_tried(
    answered: Sequence[tuple[Judge, Replayed]], rows: Sequence[DatasetRow], home: Folder | None
) -> tuple[int, list[Notice]]:
    """Records these filters, and gives how many have been tried on these dates, with them."""
    # An estimate makes up the model's answers, and shows no result.
    if home is None or any(judge.model and judge.model.settings.estimate for judge, _ in answered):
        return len(answered), []
    records = [record for judge, replayed in answered for record in _records(judge, replayed, rows)]
    with TrialLedger(home) as ledger:
        ledger.record_all(records)
        found = ledger.counted(records[0].kind, records[0].start, records[0].end, records[0].simulated)
    # Other trials chose the trades, which gives no filter an advantage over a random one on the same trades.
    tried = max(sum(record.origin == _ORIGIN for record in found.records) // len(QUALITIES), len(answered))
    text = f"Other filters that were judged on these dates before: {tried - len(answered):,}. They count too."
    return tried, [*ledger.warnings, *([Notice("earlier_trials", text)] if tried > len(answered) else [])]


def _records(judge: Judge, replayed: Replayed, rows: Sequence[DatasetRow]) -> Iterator[TrialRecord]:
    # Its answers stand for its code, which may be a closure or a model that no hash covers.
    answers = [
        (row.id, row.time, row.profit, *samples[0][:2]) for row, samples in zip(rows, replayed.rulings, strict=True)
    ]
    identity = digest([judge.name.partition(" #")[0], judge.prompt, answers])
    for quality in QUALITIES:
        yield TrialRecord(
            key=digest([identity, quality]),
            origin=_ORIGIN,
            kind=rows[0].kind,
            strategy=rows[0].strategy,
            start=rows[0].time,
            end=max(map(_end, rows)),
            simulated=any(row.simulated for row in rows),
            params={"filter": judge.name, "min_quality": quality},
            symbols=tuple(sorted({row.symbol for row in rows})) if rows[0].kind == "signal" else (),
        )


def _end(row: DatasetRow) -> int:
    return max(row.exit_time or 0, row.time + 1)
