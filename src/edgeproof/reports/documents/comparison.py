"""Comparisons as plain data."""

from collections.abc import Sequence
from dataclasses import asdict
from typing import Any

from edgeproof.notices import Notice
from edgeproof.reports.documents.encoding import json_safe, with_codes
from edgeproof.validation.comparison import Comparison


def comparison_document(results: Sequence[Comparison]) -> dict[str, Any]:
    document = {
        "baseline": results[0].baseline,
        "simulated": any(result.simulated for result in results),
        "warnings": comparison_warnings(results),
        "candidates": [json_safe(with_codes(asdict(result))) for result in results],
    }
    return with_codes(document)


def comparison_warnings(results: Sequence[Comparison]) -> list[Notice]:
    return list(dict.fromkeys(warning for result in results for warning in result.warnings))
