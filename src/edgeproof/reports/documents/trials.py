"""The ledger of trials and its seal, as plain data."""

from collections.abc import Mapping
from typing import Any

from edgeproof.market.clock import iso
from edgeproof.reports.documents.encoding import json_safe, with_codes
from edgeproof.trials.ledger import TrialLedger

FORMAT_VERSION = 1


def trials_document(ledger: TrialLedger, most: int) -> dict[str, Any]:
    """The totals cover every trial, and the list only the `most` newest."""
    totals = [_readable(row) for row in ledger.totals()]
    document = {
        "count": sum(row["count"] for row in totals),
        "sealed_from": _time(ledger.seal),
        "totals": totals,
        "trials": [_readable(row) for row in ledger.latest(most)],
    }
    return _finished(document, ledger)


def holdout_document(ledger: TrialLedger) -> dict[str, Any]:
    seal = ledger.seal
    history = [
        {"time": iso(time), "action": "opened" if start is None else "sealed", "sealed_from": _time(start)}
        for time, start in ledger.seal_history()
    ]
    document = {
        "sealed": seal is not None,
        "sealed_from": _time(seal),
        "trials_on_sealed_dates": 0 if seal is None else ledger.count(start=seal),
        "looks": 0 if seal is None else ledger.looks_since(seal),
        "history": history,
    }
    return _finished(document, ledger)


def _finished(document: Mapping[str, Any], ledger: TrialLedger) -> dict[str, Any]:
    return dict(json_safe(with_codes({"format_version": FORMAT_VERSION, **document, "warnings": ledger.warnings})))


def _readable(row: Mapping[str, Any]) -> dict[str, Any]:
    times = {name: iso(row[name]) for name in ("time", "start", "end") if name in row}
    return {**row, **times, "simulated": None if row["simulated"] is None else bool(row["simulated"])}


def _time(time: int | None) -> str | None:
    return None if time is None else iso(time)
