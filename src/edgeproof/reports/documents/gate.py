"""A gate's result as plain data: what `--json` prints, and what a proposal keeps."""

from dataclasses import asdict, fields
from typing import Any

from edgeproof.reports.documents.comparison import verdict_document
from edgeproof.reports.documents.encoding import attributes, json_safe, with_codes
from edgeproof.reports.documents.run import equity_curve
from edgeproof.validation.gate.checks import GateFigures
from edgeproof.validation.gate.results import FixResult, GateResult
from edgeproof.validation.verdict.result import Comparison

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
        **attributes(run, "kind", "market", "simulated"),
        **_answer(result, None if result.leading is None else result.fixes[result.leading].whole_period),
        "policy": result.policy,
        "cash": run.cash,
        **attributes(result, "window_days", "window_edges", "best", "leading", "warnings"),
        "current": with_codes(current),
        "fixes": [with_codes(_fix(fix)) for fix in result.fixes],
    }
    return {key: json_safe(value) for key, value in with_codes(document).items()}


def _answer(judged: GateResult | FixResult, whole: Comparison | None) -> dict[str, Any]:
    return {
        **attributes(judged, "next_step", "answer"),
        "confirm_command": whole and whole.confirm_command,
        "whole_period": whole and verdict_document(whole),
    }


def _fix(fix: FixResult) -> dict[str, Any]:
    return {
        **attributes(fix, "name", "passed", "passed_checks"),
        **_answer(fix, fix.whole_period),
        "changes": {name: {"from": old, "to": new} for name, (old, new) in fix.changes.items()},
        **(asdict(fix.figures) if fix.figures else dict.fromkeys(field.name for field in fields(GateFigures))),
        "evidence": fix.evidence and with_codes(asdict(fix.evidence)),
        "checks": {name: asdict(check) for name, check in fix.checks.items()},
        "warnings": fix.run.warnings if fix.run else (),
        "equity_curve": fix.run and equity_curve(fix.run),
    }
