"""Comparisons as plain data."""

from collections.abc import Sequence
from dataclasses import asdict
from typing import Any, get_args

from edgeproof.notices import Notice
from edgeproof.reports.documents.encoding import attributes, json_safe, with_codes
from edgeproof.validation.comparison import Comparison
from edgeproof.validation.verdict.result import NextStep

FORMAT_VERSION = 1
_ANSWER = ("next_step", "answer", "confirm_command")


def comparison_document(results: Sequence[Comparison]) -> dict[str, Any]:
    """It leads with the answer for the candidate that got furthest."""
    best = min(results, key=lambda result: (get_args(NextStep).index(result.next_step), -result.gain_pct))
    document = {
        "format_version": FORMAT_VERSION,
        **attributes(best, *_ANSWER),
        "baseline": results[0].baseline,
        "simulated": any(result.simulated for result in results),
        "warnings": comparison_warnings(results),
        "candidates": [verdict_document(result) for result in results],
    }
    return with_codes(document)


def confirmation_document(result: Comparison) -> dict[str, Any]:
    return {"format_version": FORMAT_VERSION, **verdict_document(result)}


def verdict_document(result: Comparison) -> dict[str, Any]:
    """Every field of one verdict."""
    return dict(json_safe(with_codes(asdict(result))))


def answer_keys(result: Comparison | None) -> dict[str, Any]:
    """What every document that judges a change leads with. All are null where there is no verdict."""
    keys = {name: result and getattr(result, name) for name in _ANSWER}
    return {**keys, "comparison": result and verdict_document(result)}


def comparison_warnings(results: Sequence[Comparison]) -> list[Notice]:
    return list(dict.fromkeys(warning for result in results for warning in result.warnings))
