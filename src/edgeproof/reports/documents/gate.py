"""A gate's result as plain data: what `--json` prints, and what a proposal keeps."""

from dataclasses import asdict, fields
from typing import Any

from edgeproof.reports.documents.encoding import attributes, json_safe, with_codes
from edgeproof.reports.documents.run import equity_curve
from edgeproof.validation.gate.checks import GateFigures
from edgeproof.validation.gate.judging import FixResult, GateResult

FORMAT_VERSION = 1


def gate_document(result: GateResult) -> dict[str, Any]:
    run = result.current_run
    current = {
        "name": run.strategy,
        **asdict(result.current),
        "warnings": run.warnings,
        "equity_curve": equity_curve(run),
    }
    document = {
        "format_version": FORMAT_VERSION,
        **attributes(run, "kind", "simulated"),
        "policy": result.policy,
        "cash": run.cash,
        **attributes(result, "window_days", "window_edges", "best"),
        "current": with_codes(current),
        "fixes": [with_codes(_fix(fix)) for fix in result.fixes],
    }
    return {key: json_safe(value) for key, value in document.items()}


def _fix(fix: FixResult) -> dict[str, Any]:
    return {
        **attributes(fix, "name", "passed", "passed_checks"),
        "changes": {name: {"from": old, "to": new} for name, (old, new) in fix.changes.items()},
        **(asdict(fix.figures) if fix.figures else dict.fromkeys(field.name for field in fields(GateFigures))),
        "evidence": fix.evidence and with_codes(asdict(fix.evidence)),
        "checks": {name: asdict(check) for name, check in fix.checks.items()},
        "warnings": fix.run.warnings if fix.run else (),
        "equity_curve": fix.run and equity_curve(fix.run),
    }
